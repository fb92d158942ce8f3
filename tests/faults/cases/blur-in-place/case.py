"""A filter writes the texture whose neighbouring texels other threads are reading."""

import numpy as np

KIND = "texture-hazard"
LINES = {8, 9}
GRID = (40, 24, 1)
THREADGROUP = (16, 16, 1)


def args():
    return []


def textures():
    image = np.random.default_rng(4).random((24, 40, 4), np.float32)
    return [image, np.zeros_like(image)]


def verify(args, textures):
    image = textures[0]
    right = np.concatenate([image[:, 1:], image[:, -1:]], axis=1)
    np.testing.assert_allclose(textures[1], 0.5 * (image + right), rtol=1e-6)
