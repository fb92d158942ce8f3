"""One threadgroup array carries the partial maxima and then the partial sums, with no barrier between reading the
first and writing the second.
"""

import numpy as np

KIND = "data-race"
LINES = {29, 38}
GRID = (384, 1, 1)
THREADGROUP = (128, 1, 1)


def args():
    logits = (2 * np.random.default_rng(4).standard_normal((3, 300))).astype(np.float32)
    return [logits, np.zeros_like(logits), np.uint32(300)]


def verify(args):
    x = args[0].astype(np.float64)
    want = x - np.log(np.exp(x).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(args[1], want, rtol=1e-4, atol=1e-4)
