"""A thread reads back a texel it has just written to a read_write texture without calling fence() in between."""

import numpy as np

KIND = "texture-hazard"
LINES = {15, 17}
GRID = (24, 1, 1)
THREADGROUP = (8, 1, 1)


def _image():
    return np.random.default_rng(18).random((12, 20, 4), dtype=np.float32)


def args():
    return [np.float32(0.75)]


def textures():
    return [_image()]


def verify(args, textures):
    want = _image().astype(np.float64)
    for y in range(1, len(want)):
        want[y] += (want[y - 1] - want[y]) * 0.75
    np.testing.assert_allclose(textures[0], want, rtol=1e-5, atol=1e-5)
