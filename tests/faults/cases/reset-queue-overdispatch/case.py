"""A 64-thread group resets a table of 21 structs without comparing the thread id with the table length."""

import numpy as np

KIND = "out-of-bounds"
LINES = {24}
GRID = (64, 1, 1)
THREADGROUP = (64, 1, 1)


def args():
    queue = np.random.default_rng(3).integers(5, 500, (21, 3), dtype=np.uint32)
    return [queue, np.array([21, 2], np.uint32)]


def verify(args):
    np.testing.assert_array_equal(args[0], np.tile([0, 1, 2], (21, 1)))
