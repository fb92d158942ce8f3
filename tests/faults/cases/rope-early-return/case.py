"""Threads beyond the head dimension return while the rest of their threadgroup goes on to a threadgroup_barrier."""

import numpy as np

KIND = "divergent-barrier"
LINES = {15, 16, 19}
GRID = (384, 1, 1)
THREADGROUP = (128, 1, 1)


def _inputs():
    rng = np.random.default_rng(9)
    x = rng.standard_normal((3, 80)).astype(np.float32)
    angle = rng.uniform(0.3, 3.0, (3, 40))
    return x, np.stack([np.cos(angle), np.sin(angle)], axis=-1).astype(np.float32)


def args():
    return [*_inputs(), np.uint32(80)]


def verify(args):
    x, rotation = _inputs()
    lo, hi, c, s = x[:, :40], x[:, 40:], rotation[..., 0], rotation[..., 1]
    want = np.concatenate([lo * c - hi * s, hi * c + lo * s], axis=1)
    np.testing.assert_allclose(args[0], want, rtol=1e-5, atol=1e-5)
