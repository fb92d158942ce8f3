"""A byte view that starts at offset 3 is filled through a uchar4 pointer, which needs 4-byte alignment."""

import numpy as np

KIND = "misaligned-access"
LINES = {19}
GRID = (26, 1, 1)
THREADGROUP = (26, 1, 1)


def _storage():
    return np.random.default_rng(13).integers(0, 100, 128, dtype=np.uint8)


def args():
    return [_storage(), np.array([3, 102], np.uint32), np.uint8(200)]


def verify(args):
    want = _storage()
    want[3:105] = 200
    np.testing.assert_array_equal(args[0], want)
