"""The barrier before averaging a star's rays orders execution but not threadgroup memory."""

import numpy as np

KIND = "data-race"
LINES = {10, 14}
GRID = (768, 1, 1)
THREADGROUP = (256, 1, 1)


def args():
    return [np.random.default_rng(3).random((3, 256, 2), np.float32), np.zeros((3, 2), np.float32)]


def verify(args):
    np.testing.assert_allclose(args[1], args[0].mean(1), rtol=1e-4)
