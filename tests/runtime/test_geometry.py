import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import metalloid
from metalloid import DispatchError, FaultWarning, LimitError


def census(kernel, **sizes):
    """The number of threads that ran, and the grid and threadgroup that they saw."""
    threads, seen = np.zeros(1, np.uint32), np.zeros((2, 4), np.uint32)
    kernel(threads, seen, **sizes)
    return int(threads[0]), *(tuple(size) for size in seen[:, :3].tolist())


@pytest.mark.parametrize(
    ("sizes", "grid"),
    [
        ({"grid": (5, 7), "threadgroup": (4, 3)}, (5, 7, 1)),
        ({"grid": [5, 7, 2], "threadgroup": np.array([4, 3])}, (5, 7, 2)),
        ({"grid": np.int64(9), "threadgroup": (4, 3, 1)}, (9, 1, 1)),
        ({"threadgroups": (2, 3, 2), "threadgroup": (4, 3)}, (8, 9, 2)),
    ],
)
def test_sizes(kernel, sizes, grid):
    assert census(kernel("census"), **sizes) == (math.prod(grid), grid, (4, 3, 1))


@pytest.mark.parametrize("grid", [(1, 1, 1), (100_003, 1, 1), (3, 1000, 1), (5, 6, 7)])
def test_a_default_threadgroup_covers_the_grid(kernel, grid):
    threads, seen_grid, group = census(kernel("census"), grid=grid)
    assert (threads, seen_grid) == (math.prod(grid), grid)
    assert 32 <= math.prod(group) <= 256


def test_an_empty_grid_does_nothing(kernel):
    for sizes in {"grid": 0}, {"grid": (4, 0)}, {"threadgroups": 0, "threadgroup": 8}:
        assert census(kernel("census"), **sizes)[0] == 0


@pytest.mark.parametrize(
    ("sizes", "error", "message"),
    [
        ({}, DispatchError, "either grid=.* or threadgroups="),
        ({"grid": 1, "threadgroups": 1}, DispatchError, "not both"),
        ({"threadgroups": 2}, DispatchError, "needs threadgroup="),
        ({"grid": 8.0}, DispatchError, "grid= takes an integer.*//"),
        ({"threadgroups": (1, 2.5), "threadgroup": 1}, DispatchError, "threadgroups= takes an integer.*//"),
        ({"grid": (1, 2, 3, 4)}, DispatchError, "one to three"),
        ({"grid": ()}, DispatchError, "one to three"),
        ({"grid": "8"}, DispatchError, "one to three"),
        ({"grid": {8: 1}}, DispatchError, "one to three"),
        ({"grid": b"8"}, DispatchError, "one to three"),
        ({"grid": (8, -1)}, DispatchError, "grid= is 8x-1x1: each size must be 0 or more"),
        ({"grid": 8, "threadgroup": 0}, DispatchError, "threadgroup=.*1 or more"),
        ({"grid": 8, "threadgroup": (64, 32)}, LimitError, "2048 threads, but Apple M1 allows 1024"),
        ({"grid": 2**32}, LimitError, "32-bit"),
        ({"threadgroups": 2**30, "threadgroup": 8}, LimitError, "32-bit"),
        ({"grid": (2**31,) * 3}, LimitError, "fewer than"),
        ({"grid": 8, "timeout": -1}, DispatchError, "timeout="),
        ({"grid": 8, "timeout": math.nan}, DispatchError, "timeout="),
        ({"grid": 8, "timeout": "1"}, DispatchError, "timeout="),
        ({"grid": 8, "threadgroup_memory": [16]}, DispatchError, "takes 0 threadgroup arguments"),
    ],
)
def test_wrong_sizes(kernel, sizes, error, message):
    census(kernel("census"), grid=8)  # A plan for 8 must not serve for 8.0.
    with pytest.raises(error, match=message):
        census(kernel("census"), **sizes)


def test_old_gpus_have_no_partial_threadgroups(kernel):
    old = kernel("census", target="a9")
    with pytest.raises(LimitError, match="Apple A9 GPU has no partial threadgroups"):
        census(old, grid=10, threadgroup=4)
    assert census(old, grid=150) == (150, (150, 1, 1), (50, 1, 1))


def test_a_kernels_own_limit_and_the_targets_width(kernel):
    modest = kernel("modest", target="AMD Radeon Pro Vega 64")
    assert (modest.max_total_threads_per_threadgroup, modest.thread_execution_width) == (48, 64)
    widths = np.zeros(100, np.uint32)
    modest(widths, grid=100)
    assert_array_equal(widths, 64)
    with pytest.raises(LimitError, match=r"max_total_threads_per_threadgroup\]\] allows 48"):
        modest(widths, grid=100, threadgroup=64)


def test_a_required_threadgroup_is_the_default_and_the_only_one():
    fixed = metalloid.compile("""
        [[required_threads_per_threadgroup(4, 2, 1)]]
        kernel void k(device uint* out, uint i [[thread_index_in_threadgroup]]) { out[i] = i; }
    """).kernel("k")
    out = np.zeros(8, np.uint32)
    fixed(out, threadgroups=1)
    assert out.tolist() == list(range(8))
    with pytest.raises(LimitError, match="required_threads_per_threadgroup"):
        fixed(out, threadgroups=1, threadgroup=8)


@pytest.mark.parametrize("lengths", [(64, 16), [64, 16], np.array([64, 16]), {"second": 16, 1: 64}])
def test_threadgroup_memory_goes_by_index_or_name(kernel, lengths):
    values = np.arange(16, dtype=np.float32)
    kernel("reverse")(values, grid=16, threadgroup_memory=lengths)
    assert_array_equal(values, 2 * np.arange(16)[::-1] + 1)


def test_threadgroup_memory_that_is_left_out_has_no_bytes(kernel):
    with pytest.warns(FaultWarning, match="'second', which has no bytes: give its length in threadgroup_memory="):
        kernel("reverse")(np.zeros(16, np.float32), grid=16, threadgroup_memory=64)


@pytest.mark.parametrize(
    ("lengths", "error", "message"),
    [
        ((64, 20), LimitError, "20 bytes to threadgroup 3, 'second'.*pass 32"),
        ((32768 - 256, 16), LimitError, "32784 bytes .*256 declared in it.* has 32768"),
        ((-16, 16), DispatchError, "'first'.*0 or more"),
        ((64.0, 16), DispatchError, "integers"),
        ({"third": 16}, DispatchError, "no threadgroup parameter 'third'"),
    ],
)
def test_wrong_threadgroup_memory(kernel, lengths, error, message):
    with pytest.raises(error, match=message):
        kernel("reverse")(np.zeros(16, np.float32), grid=16, threadgroup_memory=lengths)


def test_static_threadgroup_memory_is_held_to_the_target(kernel):
    assert kernel("large_tile").static_threadgroup_memory_length == 20000
    with pytest.raises(LimitError, match=r"needs 20000 bytes.*Apple A8 GPU has 16352"):
        kernel("large_tile", target="a8")
