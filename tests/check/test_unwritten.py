"""What `metalloid.empty` remembers, and how it notices the host's writes."""

import numpy as np
import pytest

import metalloid
from metalloid.check.unwritten import marks_at


def marks_of(array):
    return marks_at(array.ctypes.data, array.nbytes)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_what_is_never_written_looks_wrong(dtype):
    array = metalloid.empty((3, 5), dtype)
    assert type(array) is np.ndarray and (array.shape, array.dtype) == ((3, 5), dtype)
    assert np.isnan(array).all() and marks_of(array).all()


def test_the_hosts_writes_are_noticed_through_views():
    array = metalloid.empty((4, 2))
    array[1], array[3, 1] = 0, np.nan
    assert marks_of(array[1:])[::4].tolist() == [0, 0, 255, 255, 255, 0]
    assert marks_of(array)[:8].all()


def test_each_field_of_a_struct_counts_by_itself():
    array = metalloid.empty(2, [("a", "f4"), ("b", "i4")])
    array["b"] = 0
    assert marks_of(array)[::4].tolist() == [255, 0, 255, 0]


@pytest.mark.parametrize("length", [5, 6, 7, 8, (1 << 22) + 9])
def test_bytes_that_happen_to_equal_the_pattern_count_as_written(length):
    array = metalloid.empty(length, np.uint8)
    array[::4] += 1
    array[-1] = metalloid.empty(length, np.uint8)[-1]
    assert not marks_of(array).any()


def test_a_byte_that_a_checked_kernel_wrote_says_nothing_of_its_neighbours():
    array = metalloid.empty(7, np.uint8)
    for index in 1, 5:
        marks_of(array)[index] = 0
        array[index] = 0
    assert marks_of(array).tolist() == [255, 0, 255, 255, 255, 0, 255]


def test_only_living_arrays_are_tracked():
    array = metalloid.empty(8)
    address, view = array.ctypes.data, array[4:]
    assert marks_at(address, 33) is None and marks_at(np.zeros(8).ctypes.data, 4) is None
    del array
    assert len(marks_at(address + 16, 16)) == 16
    del view
    assert marks_at(address, 4) is None
    assert metalloid.empty(0).size == 0 and metalloid.empty((), np.int8).shape == ()


def test_an_array_of_another_owner_can_be_marked_but_only_under_the_checker():
    double = metalloid.compile("kernel void double_it(device int* x) { *x *= 2; }").kernel("double_it")
    array = np.ones(1, np.int32)
    metalloid.mark_uninitialized(array)
    assert array[0] == 1
    with metalloid.checking() as report:
        metalloid.mark_uninitialized(array)
        double(array, grid=1)
    assert [finding.kind for finding in report.findings] == ["uninitialized-read"]
