"""Long products of tensors, which an NVIDIA GPU takes through threadgroup memory of its own."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import metalloid
from tests.cuda.products import library_for

TYPES = {"half": np.float16, "bfloat": ml_dtypes.bfloat16}


def factors(rows, columns, depth, turns=(0, 0), element="half"):
    """Both as they lie in memory, and their product."""
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 4, (rows, depth)), random.integers(-4, 4, (depth, columns))
    turned = (each.T if turn else each for each, turn in zip((a, b), turns, strict=True))
    return *(np.ascontiguousarray(each, TYPES[element]) for each in turned), a @ b


@pytest.mark.parametrize(
    ("m", "n", "groups", "turns", "element"),
    [
        (64, 64, 4, (0, 0), "half"),
        (128, 128, 4, (0, 1), "bfloat"),
        (128, 128, 4, (1, 0), "half"),
        (128, 256, 8, (0, 0), "bfloat"),
        (64, 32, 4, (0, 0), "half"),
        (32, 48, 4, (1, 0), "half"),
        (72, 16, 8, (1, 1), "half"),
        (16, 24, 3, (1, 0), "half"),
    ],
)
def test_whole_blocks_and_edges_of_any_depth(device, m, n, groups, turns, element):
    kernel = library_for(m, n, groups, turns, element).kernel("product", device=device)
    for rows, columns, depth in (m, n, 96), (m, n, 200), (m, n, 512), (m - 8, n - 8, 328), (3, 5, 264), (m, n, 387):
        a, b, expected = factors(rows, columns, depth, turns, element)
        c = np.ones((rows, columns), np.float32)
        kernel(a, b, c, grid=32 * groups, threadgroup=32 * groups)
        assert_array_equal(c, expected + 1, f"{rows} x {columns} x {depth}")


def test_a_factor_that_leaves_its_buffer_is_reported(device):
    kernel, c = library_for(64, 64, 4).kernel("overrun", device=device), np.zeros((64, 64), np.float32)
    a, b, expected = factors(64, 64, 512)
    kernel(a, b, c, 512, 4, grid=128, threadgroup=128)
    assert_array_equal(c, expected)
    with pytest.warns(metalloid.FaultWarning, match="'b'"):
        kernel(a, b[:-1], c, 512, 4, grid=128, threadgroup=128)


def test_a_product_that_some_simdgroups_skip_does_not_hang(device):
    kernel, c = library_for(64, 64, 4).kernel("overrun", device=device), np.zeros((64, 64), np.float32)
    a, b, expected = factors(64, 64, 512)
    kernel(a, b, c, 512, 3, grid=128, threadgroup=128, timeout=10)
    kernel(a, b, c, 512, 4, grid=128, threadgroup=128)
    assert_array_equal(c, expected)
