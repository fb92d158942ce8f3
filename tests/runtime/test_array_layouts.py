"""An array gives the kernel the values that it prints, or is refused with the cure."""

import ctypes
from functools import cache

import ml_dtypes
import numpy as np
import pytest

import metalloid
from metalloid import DispatchError, Region
from metalloid.runtime.binding.gpu_arrays import view_gpu_array
from metalloid.runtime.binding.packing import Misfit

SOURCE = """
#include <metal_stdlib>
using namespace metal;
struct Point { float x, y; };
struct Shifted { float scale; float2 shift; };
struct Body { float3 at; float3 speed; };
struct Segment { Point from, to; };
struct Mixed { float value; uint count; bool flag; };
struct Conv { int stride, p; };
struct Path { Point points[2]; };
union Either { float real; uint whole; };
kernel void k(device const TYPE* items, device float* out) { auto v = items[1]; *out = READ; }
kernel void one(constant TYPE& v, device float* out) { *out = READ; }
kernel void texel(texture2d<float> image, device float* out) { *out = image.read(uint2(0)).x; }
"""
READS = {
    "Point": "v.y", "Shifted": "v.shift.y", "Body": "v.speed.x", "Segment": "v.to.x", "Mixed": "v.count", "Conv": "v.p",
    "Path": "v.points[1].x", "Either": "v.whole", "float": "v", "float3": "v.z",
}  # fmt: skip
XY = [("x", "f4"), ("y", "f4")]
XYZ = [*XY, ("z", "f4")]
MIXED = [("value", "f4"), ("count", "i4"), ("flag", "?")]
MATRIX = np.arange(8, dtype=np.float32).reshape(2, 4)


@cache
def kernel(type, name="k"):
    return metalloid.compile(SOURCE, defines={"TYPE": type, "READ": READS[type]}).kernel(name)


def read(type, array, name="k"):
    out = np.zeros(1, np.float32)
    kernel(type, name)(array, out, grid=1)
    return out[0]


def c_structs(scalar):
    return (type("Point", (ctypes.Structure,), {"_fields_": [("x", scalar), ("y", scalar)]}) * 2)((1, 2), (3, 7))


class Exported:
    def __init__(self, array, device=1):
        self.__dlpack__, self.__dlpack_device__ = lambda **_: array.__dlpack__(), lambda: (device, 0)


class JaxArray(Exported):
    __module__ = "jaxlib._jax"


@pytest.mark.parametrize(
    ("type", "array"),
    [
        ("Point", np.array([(1, 2), (3, 7)], XY)),
        ("Point", np.rec.array([(1, 2), (3, 7)], [("u", "f4"), ("v", "f4")])),
        ("Point", memoryview(np.array([(1, 2), (3, 7)], XY))),
        ("Point", np.float32([[1, 2], [3, 7]])),
        ("Point", np.complex64([0, 3 + 7j])),
        ("Point", np.float32([1, 2, 3, 7]).view("V8")),
        ("Point", c_structs(ctypes.c_float)),
        ("Point", Region(np.array([(0, [1, 2, 3, 7])], [("n", "i4"), ("data", "f4", 4)]), 4)),
        ("Shifted", np.array([(1, 0, (2, 7))] * 2, [("scale", "f4"), ("pad", "i4"), ("shift", "f4", 2)])),
        ("Body", np.array([([0] * 4, [7, 0, 0, 0])] * 2, [("at", "f4", 4), ("speed", "f4", 4)])),
        ("Segment", np.array([(0, 0, 7, 0)] * 2, [*XY, ("x2", "f4"), ("y2", "f4")])),
        ("Mixed", np.array([(1, 7, True)] * 2, np.dtype(MIXED, align=True))),
        ("Point", np.float32([1, 2, 3, 7]).view(np.uint32)),
        ("Mixed", np.int32([0, 0, 0, 0, 7, 0]).view(np.float32)),
        ("Conv", np.array([(1, 7)] * 2, [("stride", "i4"), ("padding", "i4")])),
        ("Path", np.array([(0, 0)] * 3 + [(7, 0)], XY)),
        ("Either", np.array([0, 7], [("whole", "u4")])),
        ("float", np.array([(0, 7, 0)], XYZ)),
        ("float3", np.array([(0, 0, 7, 0)] * 2, [*XYZ, ("w", "f4")])),
    ],
)
def test_a_layout_that_is_the_kernels_own(type, array):
    assert read(type, array) == read(type, array) == 7


@pytest.mark.parametrize(
    ("type", "array", "message"),
    [
        ("Point", np.zeros(2, [("x", "f8"), ("y", "f8")]), "16 bytes and not 8"),
        ("Point", np.zeros(2, [("x", "f4"), ("y", "i4")]), r"another type, or no field, at byte 4 \('y'\)"),
        ("Point", np.zeros(2, XY[::-1]), "'y' is at byte 0 and not 4"),
        ("Point", np.zeros(2, XYZ)[["x", "y"]], "12 bytes and not 8"),
        ("Point", memoryview(np.zeros(2, XYZ)), "12 bytes and not 8"),
        ("Point", Region(np.zeros(3, XYZ), 12), "12 bytes and not 8"),
        ("Point", c_structs(ctypes.c_double), "16 bytes and not 8"),
        ("Point", np.zeros((2, 2)), "holds float64"),
        ("Conv", np.zeros((2, 2), np.int64), "holds int64"),
        ("Conv", np.float32(1), "holds float32"),
        ("Mixed", np.zeros(6, np.float16), "holds float16"),
        ("Mixed", np.zeros(2, MIXED), "9 bytes and not 12"),
        ("Shifted", np.zeros(2, [("scale", "f4"), ("shift", "f4", 2), ("pad", "f4")]), "byte 4 and not 8"),
        ("Shifted", np.zeros(2, [("a", "f4"), ("b", "f4", 2), ("c", "f4")]), "starts in padding"),
        ("Shifted", np.zeros(2, [*XYZ, ("pad", "f4")]), "its padding where"),
        ("Body", np.zeros(2, [("at", "f4", 3), ("speed", "f4", 3)]), "24 bytes and not 32"),
        ("Segment", np.zeros(2, [("to", XY), ("from", XY)]), "'to' is at byte 0"),
        ("Segment", np.zeros(2, [("from", XY), ("to", [("x", "f4"), ("y", "u4")])]), "'to.y'"),
        ("float", np.zeros(2, XYZ)[["x"]], "no field, at byte 4"),
        ("float", np.zeros(2, XY)[["y", "x"]], "another order"),
        ("float3", np.zeros(3, XYZ), "12 bytes and not 16"),
    ],
)
def test_another_layout_is_refused(type, array, message):
    with pytest.raises(DispatchError, match=message + r".*the parameter's \.dtype.*view\(np.uint8\)"):
        read(type, array)


def test_one_record_may_lack_the_padding_at_its_end_but_two_may_not():
    records = np.array([(1, 7, True)] * 2, MIXED)
    assert read("Mixed", records[:1], "one") == read("Mixed", records[:1], "one") == 7
    assert read("Mixed", records[0], "one") == 7
    with pytest.raises(DispatchError, match="9 bytes"):
        read("Mixed", records, "one")
    for wrong, message in ([("x", "f8"), ("y", "f8")], "byte 8"), ([("x", ">f4"), ("y", ">f4")], "byte order"):
        with pytest.raises(DispatchError, match=message):
            read("Point", np.zeros(1, wrong)[0], "one")


def test_pack_converts_records_by_name():
    records = np.array([((7, 8), (1, 2))] * 2, [("to", XY), ("from", [("x", "f8"), ("y", "f8")])])
    assert read("Segment", kernel("Segment").parameters[0].pack(records)) == 7


@pytest.mark.parametrize("array", [MATRIX.T, MATRIX[:, [0, 2, 3]], MATRIX.reshape(2, 2, 2).transpose(1, 0, 2)])
@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Exported, lambda array: Region(array, 0), metalloid.Texture])
def test_another_order_of_axes_is_refused(array, wrap):
    assert read("float", np.ascontiguousarray(array)) == array.flat[1]  # This also warms the fast path.
    with pytest.raises(DispatchError, match=r"not in C order.*ascontiguousarray"):
        read("float", wrap(array))
    with pytest.raises(Misfit, match="not in C order"):
        view_gpu_array(Exported(array, device=2))


def test_what_the_bytes_do_not_show_is_refused():
    masked = np.ma.masked_less(MATRIX, 2)
    with pytest.raises(DispatchError, match=r"mask.*filled"):
        read("float", masked)
    with pytest.raises(DispatchError, match=r"mask.*filled"):
        metalloid.kernels.reduce(list(masked))
    with pytest.raises(DispatchError, match="holds float8"):
        read("float", np.zeros(8, ml_dtypes.float8_e4m3fn))
    with pytest.raises(DispatchError, match="rgba8Unorm does not hold float32"):
        kernel("float", "texel")(MATRIX.copy(), textures=[metalloid.Texture(MATRIX, "rgba8Unorm")], grid=1)
    torch = pytest.importorskip("torch")
    with pytest.raises(DispatchError, match="resolve_neg"):
        read("float", torch.tensor([1 + 2j]).conj().imag, "one")


def test_an_immutable_array_is_only_read():
    values = np.float32([0, 7])
    assert read("float", JaxArray(values)) == 7
    for out in JaxArray(values), Region(JaxArray(values), 0):
        with pytest.raises(DispatchError, match=r"read-only.*np.array\(array\)"):
            kernel("float")(MATRIX, out, grid=1)
    assert view_gpu_array(Exported(values, device=2)).writeable
    assert not view_gpu_array(JaxArray(values, device=2)).writeable
