"""An 8x8 job is dispatched as one 64x16 threadgroup with no guard."""

import numpy as np

KIND = "out-of-bounds"
LINES = {10}
GRID = (64, 16, 1)
THREADGROUP = (64, 16, 1)
TARGET = "radeon-pro-vega-64"


def args():
    matrix = np.arange(64, dtype=np.float32).reshape(8, 8)
    return [matrix, np.arange(1, 9, dtype=np.float32), np.zeros((8, 8), np.float32), np.uint16(8)]


def verify(args):
    np.testing.assert_array_equal(args[2], args[0] + args[1])
