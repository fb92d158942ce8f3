"""An absolute key position is narrowed to short, so positions from 32768 on wrap negative and index the wrong place
for the mask.
"""

import numpy as np

KIND = "index-overflow"
LINES = {21, 22}
GRID = (64, 1, 1)
THREADGROUP = (32, 1, 1)


def args():
    rng = np.random.default_rng(17)
    scores = rng.standard_normal(256).astype(np.float32)
    mask = rng.uniform(-8, 0, 33024).astype(np.float16)
    chunk = np.array([(32640, 0.125)], dtype=[("first_key", "<i4"), ("scale", "<f4")])
    return [scores, mask, np.zeros(256, np.float32), chunk]


def verify(args):
    scores, mask, out = args[:3]
    want = scores.astype(np.float64) * 0.125 + mask[32640 : 32640 + 256]
    np.testing.assert_allclose(out, want, rtol=1e-5, atol=1e-5)
