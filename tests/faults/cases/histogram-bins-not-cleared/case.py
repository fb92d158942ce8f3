"""Threadgroup histogram bins are incremented atomically on the assumption that threadgroup memory starts at zero."""

import numpy as np

KIND = "uninitialized-read"
LINES = {17, 22, 23}
GRID = (512, 1, 1)
THREADGROUP = (128, 1, 1)
THREADGROUP_MEMORY = [256]


def args():
    pixels = np.random.default_rng(8).integers(0, 256, 3000, dtype=np.uint8)
    return [pixels, np.zeros(64, np.uint32), np.uint32(3000)]


def verify(args):
    np.testing.assert_array_equal(args[1], np.bincount(args[0] >> 2, minlength=64))
