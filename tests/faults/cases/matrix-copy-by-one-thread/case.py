"""One thread runs a SIMD-group matrix copy; on an M1 only the first 2 of 64 values arrive."""

import numpy as np

KIND = "inactive-lane"
LINES = {10, 11}
GRID = (64, 1, 1)
THREADGROUP = (64, 1, 1)


def args():
    return [np.arange(1, 65, dtype=np.float16), np.zeros(64, np.float16)]


def verify(args):
    np.testing.assert_array_equal(args[1], args[0])
