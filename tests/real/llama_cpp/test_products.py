import numpy as np
import pytest

from tests.real.llama_cpp import products
from tests.real.llama_cpp.tensors import QUANTISED_TYPES, assert_close, random
from tests.real.sampling import cases

EVERY_TYPE = ("f32", "f16", "bf16", *QUANTISED_TYPES)
# The kernels that use `simdgroup_matrix` round their factors to half, or to bfloat.
FLOAT, HALF, BFLOAT = 1e-5, 2e-3, 1e-2


def check(product, type, rows, depth, columns, tolerance, batches=(1, 1), shared_by=(1, 1), input_type="f32"):
    rng = np.random.default_rng(rows * depth + columns)
    weights = random(rng, *batches, rows, depth, type=type)
    inputs = random(rng, *np.multiply(batches, shared_by), columns, depth, type=input_type)
    shared = weights.values.repeat(shared_by[0], axis=0).repeat(shared_by[1], axis=1)
    assert_close(product(weights, inputs), inputs.values @ shared.swapaxes(2, 3), tolerance)


@pytest.mark.parametrize("type", ["q4_0", "q8_0"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(64, 1024, 1), (1, 32, 1), (13, 96, 3), (67, 4128, 1), (256, 2048, 2)]
)
def test_matrix_vector(type, rows, depth, columns):
    check(products.matrix_vector, type, rows, depth, columns, FLOAT)


@pytest.mark.parametrize("type", cases(["q4_K", "q6_K"], EVERY_TYPE))
def test_matrix_vector_in_batches(type):
    check(products.matrix_vector, type, 19, 1280, 2, FLOAT, batches=(2, 2), shared_by=(1, 3))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("type", "depth"), [("f16", 20), ("f32", 131), ("bf16", 67), ("iq2_xxs", 256), ("iq3_s", 512), ("iq1_m", 256)]
)
def test_matrix_vector_with_short_or_odd_rows(type, depth):
    check(products.matrix_vector, type, 37, depth, 2, FLOAT)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("type", "columns"), [("f16", 2), ("q4_0", 3), ("q5_1", 5), ("q8_0", 7), ("iq4_nl", 6), ("q4_K", 4), ("q6_K", 8)]
)
def test_matrix_few_vectors(type, columns):
    check(products.matrix_few_vectors, type, 21, 768, columns, HALF)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("type", "columns"), [("q8_0", 13), ("f16", 16), ("q6_K", 9), *((type, 5) for type in QUANTISED_TYPES)]
)
def test_matrix_tile(type, columns):
    check(products.matrix_tile, type, 43, 768, columns, HALF)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(128, 256, 64), (64, 32, 32)])
def test_matrix_matrix(rows, depth, columns):
    check(products.matrix_matrix, "q4_0", rows, depth, columns, HALF)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(77, 100, 45), (5, 68, 9)])
def test_ragged_matrix_matrix(rows, depth, columns):
    check(products.matrix_matrix, "f16", rows, depth, columns, HALF, batches=(2, 1), shared_by=(1, 2))


@pytest.mark.exhaustive
@pytest.mark.parametrize("type", EVERY_TYPE)
def test_matrix_matrix_of_every_type(type):
    check(products.matrix_matrix, type, 70, 512, 33, BFLOAT if type == "bf16" else HALF)
