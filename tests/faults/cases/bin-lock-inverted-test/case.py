"""A per-bin lock is entered by the threads that failed to take it."""

import numpy as np

KIND = "data-race"
LINES = {16}
GRID = (512, 1, 1)
THREADGROUP = (128, 1, 1)


def args():
    samples = (np.random.default_rng(1).integers(0, 8, 512) + 0.5).astype(np.float32) / 8
    return [np.int32(8), samples, np.zeros(8, np.int32), np.zeros(8, np.int32)]


def verify(args):
    np.testing.assert_array_equal(args[3], np.bincount((args[1] * 8).astype(int), minlength=8))
