"""The tree reduction's barrier sits inside a branch that only the lower threads take, while the others wait at a
later barrier.
"""

import numpy as np

KIND = "divergent-barrier"
LINES = {20, 22, 29}
GRID = (192, 1, 1)
THREADGROUP = (64, 1, 1)


def args():
    src = np.random.default_rng(10).standard_normal((3, 256)).astype(np.float32)
    return [src, np.zeros_like(src)]


def verify(args):
    x = args[0].astype(np.float64)
    want = x / np.linalg.norm(x, axis=1, keepdims=True)
    np.testing.assert_allclose(args[1], want, rtol=1e-4, atol=1e-6)
