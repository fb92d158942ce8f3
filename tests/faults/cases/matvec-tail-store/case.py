"""Each SIMD-group stores four output rows unconditionally, so with 10 rows the last group writes two floats past
the end of y.
"""

import numpy as np

KIND = "out-of-bounds"
LINES = {30}
GRID = (96, 1, 1)
THREADGROUP = (32, 1, 1)


def args():
    rng = np.random.default_rng(1)
    w = rng.standard_normal((10, 256)).astype(np.float16)
    x = rng.standard_normal(256).astype(np.float32)
    return [w, x, np.zeros(10, np.float32), np.uint32(10), np.uint32(256)]


def verify(args):
    w, x, y = args[:3]
    np.testing.assert_allclose(y, w.astype(np.float64) @ x, rtol=1e-4, atol=1e-4)
