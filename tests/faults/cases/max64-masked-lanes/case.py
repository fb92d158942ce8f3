"""Only four lanes enter the second reduction stage, yet its shuffle ladder pulls values from the 28 lanes that
skipped the branch.
"""

import numpy as np

KIND = "inactive-lane"
LINES = {11, 13, 40}
GRID = (384, 1, 1)
THREADGROUP = (128, 1, 1)


def args():
    src = -np.random.default_rng(11).integers(1, 2**40, (3, 200), dtype=np.int64)
    return [src, np.zeros(3, np.int64), np.uint32(200)]


def verify(args):
    np.testing.assert_array_equal(args[1], args[0].max(axis=1))
