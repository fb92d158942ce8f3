"""Indices that differ between lanes, but turn out to lie in one row, move the same words as any others."""

import numpy as np
import pytest

import metalloid

HEAD = "#include <metal_stdlib>\nusing namespace metal;\n"
PARTNERS = """
kernel void load(device const uint* x, device uint* y, constant uint2& d, uint i [[thread_position_in_grid]]) {
    if (i % 3) y[i] = x[((i + d.y) ^ d.x) + 1];
}
kernel void store(device const uint* x, device uint* y, constant uint2& d, uint i [[thread_position_in_grid]]) {
    if (i % 3) y[((i + d.y) ^ d.x) + 1] = x[i];
}
kernel void sort(device uint* x, constant uint& n, uint i [[thread_position_in_threadgroup]]) {
    threadgroup uint keys[128];
    keys[i] = x[i];
    for (uint run = 2; run <= n; run *= 2)
        for (uint gap = run / 2; gap; gap /= 2) {
            threadgroup_barrier(mem_flags::mem_threadgroup);
            if ((i ^ gap) > i) {
                uint low = keys[i], high = keys[i ^ gap];
                if ((low > high) == !(i & run)) keys[i] = high, keys[i ^ gap] = low;
            }
        }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    x[i] = keys[i];
}"""
NUMBERS = np.random.default_rng(0).integers(1, 1 << 32, 4000, np.uint32)


@pytest.fixture(scope="module")
def partners():
    return metalloid.compile(HEAD + PARTNERS)


@pytest.mark.parametrize("shift", [0, 5])
@pytest.mark.parametrize("distance", [0, 1, 6, 16, 31, 32, 77])
def test_xor_partners_in_a_buffer(partners, distance, shift):
    own = np.flatnonzero(np.arange(150) % 3)
    other, expected = ((own + shift) ^ distance) + 1, np.zeros((2, 300), np.uint32)
    expected[0, own], expected[1, other] = NUMBERS[other], NUMBERS[own]
    found, end = np.zeros_like(expected), other.max() + 1
    partners.kernel("load")(NUMBERS[:end], found[0], np.uint32([distance, shift]), grid=150, threadgroup=64)
    partners.kernel("store")(NUMBERS, found[1, :end], np.uint32([distance, shift]), grid=150, threadgroup=64)
    np.testing.assert_array_equal(found, expected)


def test_a_partner_past_the_end_is_a_fault(partners):
    y = np.zeros(65, np.uint32)
    with pytest.warns(metalloid.FaultWarning, match="element 64 of 'y'"):
        partners.kernel("store", device="cpu")(NUMBERS, y[:64], np.uint32([1, 0]), grid=64, threadgroup=64)
    assert y[64] == 0 and y[62] == 0 and y[61] == NUMBERS[61]


def test_xor_partners_in_threadgroup_memory(partners):
    x = NUMBERS[:128].copy()
    partners.kernel("sort")(x, 128, grid=128, threadgroup=128)
    np.testing.assert_array_equal(x, np.sort(NUMBERS[:128]))


def test_lanes_that_mostly_share_the_subscript_of_an_array():
    source = """
        kernel void k(device uint* x, constant uint& n, uint i [[thread_position_in_grid]]) {
            uint sorted[40];
            for (uint j = 0; j < n; ++j) {
                uint key = x[i * n + j], at = j;
                for (; at > 0 && sorted[at - 1] > key; --at) sorted[at] = sorted[at - 1];
                sorted[at] = key;
            }
            for (uint j = 0; j < n; ++j) x[i * n + j] = sorted[j];
        }"""
    x = NUMBERS.reshape(100, 40).copy()
    x[64:] = x[64]
    expected = np.sort(x)
    metalloid.compile(source).kernel("k")(x, 40, grid=100)
    np.testing.assert_array_equal(x, expected)
