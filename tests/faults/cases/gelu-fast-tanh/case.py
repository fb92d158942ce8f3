"""Under Metal's default fast math, plain tanh gives NaN instead of 1 for the large arguments that GELU produces
from inputs above about 10.
"""

import numpy as np

KIND = "non-finite"
LINES = {8, 20}
GRID = (64, 1, 1)
THREADGROUP = (32, 1, 1)


def args():
    rng = np.random.default_rng(20)
    gate = (2 * rng.standard_normal(240)).astype(np.float32)
    gate[[17, 101, 202]] = [12.0, 15.5, 31.0]
    up = rng.standard_normal(240).astype(np.float32)
    return [gate, up, np.zeros(240, np.float32), np.uint32(60)]


def verify(args):
    x = args[0].astype(np.float64)
    want = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))) * args[1]
    np.testing.assert_allclose(args[2], want, rtol=1e-4, atol=1e-5)
