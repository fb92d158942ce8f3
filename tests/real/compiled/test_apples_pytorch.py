"""Apple's build of PyTorch's kernels, against PyTorch on the CPU and against our build of the same headers."""

import numpy as np
import pytest

from tests.real.compiled.comparing import assert_same_reflection
from tests.real.compiled.libraries import library
from tests.real.dispatching import ceiling, run
from tests.real.pytorch.test_pytorch import BINARY, UNARY, operator, raw, torch, uniform

pytestmark = [pytest.mark.exhaustive, pytest.mark.checks_itself]


@pytest.mark.parametrize("function", ["erf", "i0", "i1e", "sinc", "erfinv", "digamma", "bessel_j0_forward"])
def test_special_function(function):
    reference, low, high = UNARY[function]
    x, result, ours = uniform(low, high, 1001), torch.zeros(1001), torch.zeros(1001)
    source, name = operator("UNARY", f"c10::metal::{function}(a)", "float"), f"{function}_dense_float_float"
    run(library("pytorch"), name, raw(result), raw(x), 1001, grid=ceiling(1001, 4))
    run(source, "op_dense_float_float", raw(ours), raw(x), 1001, grid=ceiling(1001, 4))
    torch.testing.assert_close(result, getattr(torch.special, reference)(x.double()).float(), rtol=2e-5, atol=1e-5)
    assert_same_reflection(source, "op_dense_float_float", library("pytorch"), name, {})
    assert torch.equal(result, ours)


@pytest.mark.parametrize("function", ["igamma", "zeta", "xlogy"])
def test_function_of_two_arguments_with_broadcasting(function):
    reference, low, high = BINARY[function]
    a, b, (result, ours) = uniform(low, high, 3, 1, 40), uniform(low, high, 7, 40), torch.zeros(2, 3, 7, 40)
    strides = [[4 * step for step in reversed(each.expand_as(result).stride())] for each in (result, a, b)]
    source, name = operator("BINARY", f"c10::metal::{function}(a, b)", "float"), f"{function}_strided_float_float"
    run(library("pytorch"), name, *map(raw, (result, a, b)), [40, 7, 3], *strides, (3, 0, 0), grid=840)
    run(source, "op_strided_float_float", *map(raw, (ours, a, b)), [40, 7, 3], *strides, (3, 0, 0), grid=840)
    torch.testing.assert_close(result, reference(a.double(), b.double()).float(), rtol=1e-4, atol=1e-5)
    assert_same_reflection(source, "op_strided_float_float", library("pytorch"), name, {})
    assert torch.equal(result, ours)


def test_product():
    a, b, result = uniform(-1, 1, 20, 35), uniform(-1, 1, 35, 18), torch.zeros(20, 18)
    strides, sizes = np.uint64([each.stride() for each in (a, b, result)]), (20, 35, 18)
    run(
        library("pytorch"),
        "matmul_float",
        *map(raw, (a, b, result)),
        strides,
        sizes,
        grid=(32, 32),
        threadgroup=(16, 16),
    )
    torch.testing.assert_close(result, a @ b)


def test_tensors_in_an_argument_buffer():
    tensors, found = [np.float32([2, 4, 6]), np.float32([8, np.inf])], np.zeros(1, np.float32)
    metadata = {
        "numels": [3, 2, *[0] * 30],
        "threadgroup_to_tensor": [0, 1, *[0] * 30],
        "threadgroup_to_chunk": [0] * 32,
    }
    arguments = {"data": [*tensors, *[None] * 30]}, metadata, found, 0.5
    run(library("pytorch"), "ampNonFiniteCheckAndUnscale_float", *arguments, threadgroups=2, threadgroup=32)
    assert ([each.tolist() for each in tensors], found) == ([[1, 2, 3], [4, np.inf]], 1)
