"""Threadgroup 0 appends the new key to a device cache that every other threadgroup reads in the same dispatch, and
a mem_device barrier cannot order different threadgroups.
"""

import numpy as np

KIND = "data-race"
LINES = {16, 22}
GRID = (128, 1, 1)
THREADGROUP = (32, 1, 1)


def _inputs():
    rng = np.random.default_rng(6)
    queries = rng.standard_normal((4, 32)).astype(np.float16)
    new_key = rng.standard_normal(32).astype(np.float16)
    cache = np.zeros((8, 32), np.float16)
    cache[:5] = rng.standard_normal((5, 32))
    return queries, new_key, cache


def args():
    return [*_inputs(), np.zeros((4, 6), np.float32), np.uint32(5)]


def verify(args):
    queries, new_key, cache = _inputs()
    cache[5] = new_key
    np.testing.assert_array_equal(args[2], cache)
    want = queries.astype(np.float64) @ cache[:6].astype(np.float64).T / np.sqrt(32)
    np.testing.assert_allclose(args[3], want, rtol=1e-4, atol=1e-4)
