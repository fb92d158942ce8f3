"""A 14x14 patch leaves the end of a 15x15 array unset, and the sum reads it."""

import numpy as np

KIND = "uninitialized-read"
LINES = {8, 19}
GRID = (6, 1, 1)
THREADGROUP = (1, 1, 1)
SIDE = 14


def args():
    patches = np.random.default_rng(2).random((6, SIDE, SIDE), np.float32)
    return [patches, np.zeros(6, np.float32), np.int32(SIDE)]


def verify(args):
    np.testing.assert_allclose(args[1], ((args[0] - 0.5) ** 2).sum((1, 2)), rtol=1e-4)
