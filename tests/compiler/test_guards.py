"""On every path to memory, a read outside its object gives zero and a write there is dropped."""

import warnings

import numpy as np
import pytest

import metalloid

THREADS, LENGTH, MARGIN, CANARY = 70, 64, 256, 99
TYPES = {"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64}
STARTS = [0, 1, -1, -20, 50, 63, 64, 2**28, 2**30 - 3, 2**31 - 9, -(2**31), 2**32 - 5, 2**32, 2**37, -(2**37)]

# Each takes another way through the back end. The right side says the same in NumPy.
INDICES = {
    "start + i": lambda start, i, picks: start + i,
    "int(start) + int(i)": lambda start, i, picks: (start + i).astype(np.int32),
    "uint(start) + 3 * i": lambda start, i, picks: (start + 3 * i).astype(np.uint32),
    "start - i": lambda start, i, picks: start - i,
    "start + picks[i]": lambda start, i, picks: start + picks,
    "int(start) + picks[i]": lambda start, i, picks: (start + picks).astype(np.int32),
    "uint(start) + picks[i]": lambda start, i, picks: (start + picks).astype(np.uint32),
    "long(picks[i]) * start": lambda start, i, picks: picks * start,
}
SOURCE = """
kernel void k(device const {type}* in, device {type}* out, device {type}* seen, device const int* picks,
              constant long& start, uint i [[thread_position_in_grid]]) {{
    if (i % 7 == 3) return;
    {type} own[64];
    for (int k = 0; k < 64; ++k) own[k] = k + 1;
    {body}
}}
"""
BODY = """
    seen[(2 * {n}) * 70 + i] = in[{index}];
    seen[(2 * {n} + 1) * 70 + i] = own[{index}];
    out[{index}] = 7;
"""


def padded(array):
    whole = np.pad(array, MARGIN, constant_values=CANARY)
    return whole, whole[MARGIN:-MARGIN]


@pytest.mark.parametrize("indices", [list(INDICES)[:4], list(INDICES)[4:]], ids=["patterned", "loaded"])
@pytest.mark.parametrize("type_", TYPES)
def test_stray_accesses_touch_nothing(type_, indices):
    body = "".join(BODY.format(n=n, index=index) for n, index in enumerate(indices))
    kernel = metalloid.compile(SOURCE.format(type=type_, body=body)).kernel("k")
    i, picks = np.arange(THREADS), np.random.default_rng(0).permutation(THREADS) - 3
    is_active = i % 7 != 3
    for start in STARTS:
        _, source = padded(np.arange(1, LENGTH + 1, dtype=TYPES[type_]))
        whole, out = padded(np.zeros(LENGTH, TYPES[type_]))
        seen, expected = np.zeros((len(indices), 2, THREADS), TYPES[type_]), whole.copy()
        with warnings.catch_warnings(record=True, action="always") as caught:
            kernel(source, out, seen, picks.astype(np.int32), start, grid=THREADS, threadgroup=32)
        for row, index in zip(seen, indices, strict=True):
            at = INDICES[index](start, i, picks).astype(np.int64)
            is_inside = is_active & (at >= 0) & (at < LENGTH)
            np.testing.assert_array_equal(row, [np.where(is_inside, at + 1, 0)] * 2, f"{index} from {start}")
            expected[MARGIN + at[is_inside]] = 7
        np.testing.assert_array_equal(whole, expected)
        assert [each.category for each in caught] == [metalloid.FaultWarning]


def test_forged_and_dangling_pointers_touch_nothing():
    source = """
    __attribute__((noinline)) thread uint* escape(uint v) { uint local[4] = {v}; thread uint* p = local; return p; }
    kernel void k(device uint* out, device const ulong* addresses, uint i [[thread_position_in_grid]]) {
        device uint* forged = reinterpret_cast<device uint*>(addresses[i]);
        *forged = 5;
        escape(i)[addresses[i] >> 20] = 6;
        out[i] = i;
    }
    """
    victim, out = np.zeros(4, np.uint32), np.zeros(64, np.uint32)
    addresses = np.random.default_rng(0).integers(2**41, 2**64, 64, dtype=np.uint64)
    addresses[:3] = victim.ctypes.data, 0, 2**64 - 1
    with pytest.warns(metalloid.FaultWarning):
        metalloid.compile(source).kernel("k")(out, addresses, grid=64)
    assert not victim.any()
    np.testing.assert_array_equal(out, np.arange(64))
