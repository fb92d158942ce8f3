import array
import ctypes
import mmap
import re

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import metalloid
from metalloid import DispatchError, FaultWarning, Region

SCALARS = {
    "b": True, "c": -128, "us": 65535, "i": -(2**31), "ul": 2**63 - 1, "h": 0.1, "bf": 3.14159,
    "v": (1, 2, 3), "m": [(1, 2, 3), (4, 5, 6)], "list": [7, 8, 9],
}  # fmt: skip


def floats(*values):
    return np.array(values, np.float32)


def read_only(values):
    values.flags.writeable = False
    return values


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


class OldDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = lambda: values.__dlpack__(), values.__dlpack_device__


class OnGpu:
    __dlpack__ = None

    def __dlpack_device__(self):
        return 2, 0


@pytest.fixture
def run_scalars(kernel):
    def run(**changes):
        reals, integers = np.zeros(6, np.float32), np.zeros(7, np.int64)
        kernel("scalars")(reals, integers, buffers=SCALARS | changes, grid=1)
        return reals.tolist(), integers.tolist()

    return run


@pytest.mark.parametrize(
    "wrap",
    [
        lambda values: values,
        memoryview,
        OnlyDlpack,
        OldDlpack,
        lambda values: values.view(np.uint8),
        lambda values: values.view(np.recarray),
        lambda values: values.reshape(1, 4).T,
        np.ma.array,
        lambda values: (ctypes.c_float * 4).from_buffer(values),
        lambda values: Region(values, 0),
    ],
)
def test_arrays_are_bound_without_a_copy(kernel, wrap):
    result = np.zeros(4, np.float32)
    kernel("scale")(wrap(floats(1, 2, 3, 4)), wrap(result), 2, grid=4)
    assert result.tolist() == [2, 4, 6, 8]


def test_buffers_of_the_standard_library(kernel):
    for result in bytearray(8), array.array("f", [0, 0]), mmap.mmap(-1, 8):
        kernel("scale")(floats(1, 2).tobytes(), result, 3, grid=2)
        assert np.frombuffer(result, np.float32).tolist() == [3, 6]


def test_arrays_may_alias_and_be_unaligned(kernel):
    values = np.zeros(4 * 40 + 1, np.uint8)[1:].view(np.float32)
    values[:] = range(40)
    kernel("scale")(values, values, 2, grid=40)
    assert_array_equal(values, 2 * np.arange(40))


def test_read_only_arrays_serve_as_inputs(kernel):
    for source in read_only(floats(5)), OnlyDlpack(read_only(floats(5))), read_only(floats(5)):
        result = floats(0)
        kernel("scale")(source, result, 2, grid=1)
        assert result[0] == 10


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.zeros(4), r"holds float64, not float: .*astype\(np.float32\)"),
        (np.zeros(4, np.int32), "holds int32"),
        (np.zeros(8, np.float32)[::2], "not one dense block.*ascontiguousarray"),
        (np.zeros(4, np.float32)[::-1], "not one dense block"),
        (np.zeros(4, ">f4"), "byte order"),
        (np.zeros(4, [("x", ">f4")]), "byte order"),
        (np.zeros(4, object), "Python objects"),
        (read_only(np.zeros(4, np.float32)), "read-only"),
        (OnlyDlpack(read_only(np.zeros(4, np.float32))), "read-only"),
        (Region(bytes(16), 0), "read-only"),
        (bytes(16), "read-only"),
        ([0.0] * 4, "may write it.*pass an array"),
        (1.5, "may write it.*pass an array"),
        (np.float32(0), "may write it"),
        ("out.npy", "a str .* cannot be bound"),
        (OnGpu(), "move it to the CPU"),
    ],
)
def test_a_wrong_array_names_the_parameter_and_the_cure(kernel, result, message):
    kernel("scale")(floats(1, 2, 3, 4), floats(0, 0, 0, 0), 2, grid=4)  # Warms the fast path.
    with pytest.raises(DispatchError, match=r"scale: buffer 1, 'result' \(device float\*\): .*" + message):
        kernel("scale")(floats(1, 2, 3, 4), result, 2, grid=4)


def test_elements_that_fit(kernel):
    result = np.zeros(4, np.float32)
    bfloats = np.array([1, -2.5], ml_dtypes.bfloat16)
    for bits in bfloats, bfloats.view(np.uint16):
        anything = np.frombuffer(bytes(range(8)), np.float64)
        kernel("elements")(np.uint32([0, 7]), bits, np.complex64([0, 3 + 4j]), anything, result, grid=1)
        assert result.tolist() == [7, -2.5, 4, 1]
    with pytest.raises(DispatchError, match=r"'ints'.*holds int64, not int"):
        kernel("elements")(np.int64([0, 7]), bfloats, None, None, result, grid=1)
    with pytest.raises(DispatchError, match=r"'bfloats'.*holds float16.*ml_dtypes"):
        kernel("elements")(None, np.float16([0, 1]), None, None, result, grid=1)
    with pytest.raises(DispatchError, match=r"'anything'.*pass bytes"):
        kernel("elements")(None, None, None, 5, result, grid=1)


def test_lists_fill_what_a_pointer_leads_to(kernel):
    result = np.zeros(4, np.float32)
    kernel("elements")(range(5, 9), (1, 2), [(1, 2), (3, 4)], b"ab", result, grid=1)
    assert result.tolist() == [6, 2, 4, ord("b")]


def test_buffers_go_by_index_or_name(kernel):
    result = np.zeros(1, np.int32)
    kernel("shuffled")(1, 2, result, grid=1)
    assert result[0] == 12
    kernel("shuffled")(3, buffers={7: result, "second": 4}, grid=1)
    assert result[0] == 34


@pytest.mark.parametrize(
    ("arguments", "buffers", "message"),
    [
        ((1, 2), None, "buffer 7, 'result'.*missing"),
        ((1, 2, None, 4), None, r"takes 3 buffer arguments \(first, second, result\), but was given 4"),
        ((1, 2, None), {"first": 1}, "'first'.*twice"),
        ((1, 2), {"reslut": None}, "did you mean 'result'"),
        ((1, 2), {2: None}, r"no buffer parameter 2; it has 1 \(first\), 4 \(second\), 7 \(result\)"),
        ((), [1, 2, None], "buffers= takes a dict"),
    ],
)
def test_miscounted_arguments(kernel, arguments, buffers, message):
    with pytest.raises(DispatchError, match=message):
        kernel("shuffled")(*arguments, buffers=buffers, grid=1)


def test_none_is_a_null_buffer(kernel):
    result = floats(0)
    kernel("optional")(None, result, grid=1)
    assert result[0] == -1
    kernel("optional")(floats(8), result, grid=1)
    assert result[0] == 8


def test_numbers_are_packed_to_the_declared_type(run_scalars):
    reals, integers = run_scalars()
    assert integers == [1, -128, 65535, -(2**31), 2**63 - 1, 7, 9]
    assert reals == [float(np.float16(0.1)), 3.140625, 1, 3, 3, 4]


def test_bfloat_is_rounded_once_and_to_even(run_scalars):
    for given, nearest in (1 + 2**-8, 1), (1 + 3 * 2**-8, 1 + 2**-6), (1 + 2**-8 + 2**-40, 1 + 2**-7):
        assert run_scalars(bf=given)[0][1] == nearest
        assert run_scalars(bf=-given)[0][1] == -nearest


def test_numpy_scalars_and_bytes_go_in_as_they_are(run_scalars):
    for _ in range(2):
        reals, integers = run_scalars(
            b=np.True_, c=np.uint8(255), us=b"\1\2", i=np.int64(-5), h=np.float64(0.5), bf=ml_dtypes.bfloat16(2)
        )
        assert integers[:4] == [1, -1, 0x0201, -5]
        assert reals[:2] == [0.5, 2]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("us", -1, "-1 does not fit ushort, which holds 0 to 65535"),
        ("us", 65536, "does not fit ushort"),
        ("c", 128, "-128 to 127"),
        ("ul", 10**5000, "does not fit ulong"),
        ("i", 2.0, "takes an integer, not the float 2.0: use int()"),
        ("i", np.int64(2**40), "does not fit int"),
        ("i", np.float32(2), "pass a Python number"),
        ("i", (1, 2), "takes one number"),
        ("b", 2, "True or False"),
        ("h", 70000, "does not fit half"),
        ("h", np.float32(1), "pass a Python number"),
        ("h", np.int16(1), "pass a Python number"),
        ("h", 1j, "takes one number"),
        ("bf", 3.4e38, "does not fit bfloat"),
        ("v", 1, "tuple or list of 3 values"),
        ("v", (1, 2), "tuple or list of 3 values"),
        ("v", (1, 2, 1e39), "'v[2]'"),
        ("m", (1, 2, 3, 4, 5, 6), "2 columns"),
        ("list", [1, "2"], "'list[1]'"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_does_not_fit(run_scalars, name, value, message):
    with pytest.raises(DispatchError, match=f"'{name}") as caught:
        run_scalars(**{name: value})
    assert message in str(caught.value)


def test_structs_have_metals_layout(kernel):
    records = kernel("records")
    dtype = records.parameters[0].dtype
    assert [dtype.fields[name][1] for name in dtype.names] == [0, 16, 32, 44, 64, 72, 80, 128]
    assert dtype.itemsize == 144

    given = {
        "first": -3, "padded": (1, 2, 3), "packed": floats(4, 5, 6), "inners": [{"tag": 9}, (1, (7, 8))], "big": 2**40,
        "counts": [10, 11], "matrix": np.arange(9).reshape(3, 3), "last": True,
    }  # fmt: skip
    seen, out = np.zeros(10, np.float32), np.zeros(2, dtype)
    records(given, seen, out, grid=1)
    assert seen.tolist() == [-3, 3, 6, 8, 2**40, 11, 0, 7, 1, 144]
    assert out[1]["inners"]["tag"].tolist() == [9, 1]
    assert out[1]["padded"].tolist() == [1, 2, 3]
    assert_array_equal(out[1]["matrix"][:, :3], given["matrix"])

    for again in out[1], records.parameters[2].pack([given, {}]):
        seen_again = np.zeros_like(seen)
        records(again, seen_again, out.copy(), grid=1)
        assert_array_equal(seen_again, seen)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"bigg": 1}, "Record has no field 'bigg'; did you mean 'big'?"),
        ({"inners": [{}, {"tag": 256}]}, "'in.inners[1].tag'"),
        ({"counts": [1, 2, 3, 4]}, "up to 3 values"),
        (5, "takes a dict"),
    ],
)
def test_a_wrong_struct(kernel, value, message):
    with pytest.raises(DispatchError, match=re.escape(message)):
        kernel("records")(value, None, None, grid=1)


def test_a_region_may_be_read_past_but_not_written_past(kernel):
    heap = np.arange(10, dtype=np.float32)
    with pytest.warns(FaultWarning, match="writes out of bounds: element 2 of 'result', which has 2") as caught:
        kernel("scale")(Region(heap, 4, 4), Region(heap, 24, 8), 10, grid=3)
    assert heap.tolist() == [0, 1, 2, 3, 4, 5, 10, 20, 8, 9]
    assert "reads" not in str(caught[0].message)


@pytest.mark.parametrize("arguments", [(-4,), (20,), (1.0,), (8, 12), (0, -1)])
def test_a_region_lies_within_its_array(arguments):
    with pytest.raises(DispatchError, match="the array has 16 bytes"):
        Region(np.zeros(4, np.float32), *arguments)


def test_empty_makes_an_array():
    made = metalloid.empty((2, 3), np.int16)
    assert (type(made), made.shape, made.dtype) == (np.ndarray, (2, 3), np.int16)
