"""With float elements and a head dimension of 256 the two threadgroup tiles need 40960 bytes, above the 32768-byte
limit.
"""

import numpy as np

KIND = "limit-exceeded"
LINES = set()
GRID = (128, 1, 1)
THREADGROUP = (128, 1, 1)


def args():
    rng = np.random.default_rng(16)
    queries = rng.standard_normal((8, 256)).astype(np.float32)
    keys = rng.standard_normal((32, 256)).astype(np.float32)
    return [queries, keys, np.zeros((8, 32), np.float32), np.uint32(32)]


def verify(args):
    queries, keys, scores = args[:3]
    np.testing.assert_allclose(scores, queries.astype(np.float64) @ keys.T, rtol=1e-4, atol=1e-3)
