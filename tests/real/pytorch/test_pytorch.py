"""Kernels over the `c10/metal` headers that come with PyTorch, against PyTorch on the CPU."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import metalloid
from tests.real.dispatching import ceiling, findings_of, run
from tests.real.sampling import cases

torch = pytest.importorskip("torch", reason="PyTorch has the headers, and computes the expected values")

OPTIONS = {"include_dirs": [Path(torch.__file__).parent / "include"], "fast_math": False}
DTYPES = {
    **{"float": torch.float32, "half": torch.float16, "bfloat": torch.bfloat16},
    **{"char": torch.int8, "short": torch.int16, "int": torch.int32, "long": torch.int64},
}
SCALAR_TYPE_CODES = {"short": 2, "long": 4, "half": 5, "float": 6, "bfloat": 15}

# Each with its name in `torch.special`, and the range that is tried.
UNARY = {
    **{
        name: (name, -4, 4)
        for name in ("erf", "erfc", "erfcx", "i0", "i0e", "i1", "i1e", "sinc", "spherical_bessel_j0")
    },
    **{"erfinv": ("erfinv", -0.99, 0.99), "log_gamma": ("gammaln", 0.1, 30), "digamma": ("digamma", 0.1, 30)},
    **{"entr": ("entr", 0, 3), "log1p": ("log1p", -0.9, 3)},
    **{f"bessel_{kind}_forward": (f"bessel_{kind}", 0.1, 20) for kind in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{kind}_forward": (f"modified_bessel_{kind}", 0.1, 12) for kind in ("i0", "i1", "k0", "k1")},
}
BINARY = {
    **{name: (getattr(torch, name), 0.5, 30) for name in ("igamma", "igammac", "logaddexp2", "hypot", "xlogy")},
    "zeta": (torch.special.zeta, 1.5, 6),
    "remainder": (torch.remainder, -9, 9),
}


def operator(kind, expression, type):
    """Has PyTorch's macros make all the kernels of an element-wise operator."""
    source = "".join(f"#include <c10/metal/{header}.h>\n" for header in ("indexing", "special_math", "igamma"))
    parameters = "T a" if kind == "UNARY" else "T a, T b"
    source += (
        f"struct op_functor {{ template <typename T> T operator()({parameters}) {{ return T({expression}); }} }};\n"
    )
    return metalloid.compile(source + f"REGISTER_{kind}_OP(op, {type}, {type});\n", **OPTIONS)


@cache
def library(type="float"):
    return metalloid.load(Path(__file__).with_name("kernels.metal"), defines={"VALUE": type}, **OPTIONS)


def uniform(low, high, *shape, type="float", seed=0):
    return torch.from_numpy(np.random.default_rng([seed, *shape]).uniform(low, high, shape)).to(DTYPES[type])


def raw(tensor):
    return tensor.view(torch.uint8).numpy()


@pytest.mark.parametrize(
    ("function", "type"),
    cases([("digamma", "float")], [*((name, "float") for name in UNARY), ("erf", "half"), ("i0e", "bfloat")]),
)
def test_special_function(function, type):
    reference, low, high = UNARY[function]
    x, result = uniform(low, high, 1001, type=type), torch.full([1001], torch.nan, dtype=DTYPES[type])
    kernels = operator("UNARY", f"c10::metal::{function}(a)", type)
    run(kernels, f"op_dense_{type}_{type}", raw(result), raw(x), 1001, grid=ceiling(1001, 4))
    expected = getattr(torch.special, reference)(x.double()).to(x.dtype)
    torch.testing.assert_close(result, expected, rtol=max(2e-5, torch.finfo(x.dtype).eps), atol=1e-5)


@pytest.mark.parametrize("function", cases(["igamma"], BINARY))
def test_function_of_two_arguments_with_broadcasting(function):
    reference, low, high = BINARY[function]
    a, b, result = uniform(low, high, 3, 1, 40), uniform(low, high, 7, 40), torch.full((3, 7, 40), torch.nan)
    strides = ([4 * step for step in reversed(each.expand_as(result).stride())] for each in (result, a, b))
    kernels = operator("BINARY", f"c10::metal::{function}(a, b)", "float")
    run(kernels, "op_strided_float_float", *map(raw, (result, a, b)), [40, 7, 3], *strides, (3, 0, 0), grid=840)
    torch.testing.assert_close(result, reference(a.double(), b.double()).float(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "family", cases([], ["chebyshev_polynomial_t", "chebyshev_polynomial_u", "hermite_polynomial_he"])
)
def test_polynomial_of_operands_that_are_cast_at_run_time(family):
    x, degree = uniform(-1.5, 1.5, 500, type="half"), uniform(0, 12, 500, type="long", seed=1)
    result, types = torch.full([500], torch.nan), (2, 8, SCALAR_TYPE_CODES["half"], SCALAR_TYPE_CODES["long"])
    kernels = operator("BINARY", f"c10::metal::{family}_forward(a, long(b))", "float")
    run(kernels, "op_dense_cast_float_float", *map(raw, (result, x, degree)), types, grid=500)
    expected = getattr(torch.special, family)(x.double(), degree).float()
    torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("type", cases([], ["short", "bfloat"]))
def test_result_that_is_cast_at_run_time(type):
    x, result = uniform(-9, 9, 500), torch.zeros(500, dtype=DTYPES[type])
    size_and_type = (result.element_size(), SCALAR_TYPE_CODES[type])
    run(operator("UNARY", "a * a", "float"), "op_dense_castout_float", raw(result), raw(x), size_and_type, grid=500)
    assert torch.equal(result, x.square().to(result.dtype))


@pytest.mark.parametrize(("type", "length"), cases([("long", 1024)], [("float", 224), ("half", 96), ("int", 32)]))
def test_reductions(type, length):
    x = uniform(-100, 100, 5, length, type=type)
    results, places = x.new_zeros(5, 3), torch.zeros(5, dtype=torch.int64)
    run(library(type), "reduce_rows", *map(raw, (x, results, places)), length, threadgroups=5, threadgroup=length)
    expected = torch.stack([x.double().sum(1).to(x.dtype), x.amax(1), x.amin(1)], 1)
    torch.testing.assert_close(results, expected, **{"rtol": 1e-5, "atol": 1e-3} if type == "float" else {})
    assert torch.equal(places, x.argmax(1))


@pytest.mark.checks_itself
def test_reductions_of_long_read_inactive_lanes():
    x, results, places = (torch.zeros(length, dtype=torch.int64) for length in (64, 3, 1))
    with findings_of() as found:
        run(library("long"), "reduce_rows", *map(raw, (x, results, places)), 64, threadgroups=1, threadgroup=64)
    assert found >= {("inactive-lane", "reduction_utils.h", line) for line in (117, 146, 158)}


@pytest.mark.exhaustive
def test_mean_and_variance():
    x, results = uniform(-1, 9, 5, 1000), torch.zeros(5, 2)
    run(library(), "mean_and_variance", raw(x), raw(results), 1000, threadgroups=5, threadgroup=64)
    torch.testing.assert_close(results, torch.stack([x.mean(1), x.var(1, correction=0)], 1))


@pytest.mark.parametrize("type", cases(["half"], DTYPES))
def test_atomic_additions(type):
    """The values are small integers, so that the order of the additions does not matter."""
    indices, x = uniform(0, 24, 2000, type="long"), uniform(-3, 3, 2000, type="long", seed=1).to(DTYPES[type])
    totals = x.new_zeros(24)
    run(library(type), "index_add", *map(raw, (totals, indices, x)), grid=2000, threadgroup=128)
    assert torch.equal(totals, x.new_zeros(24).index_add(0, indices, x))


def test_error_messages_from_a_kernel():
    indices = torch.tensor([0, 4, -1234, -5])
    errors = np.zeros(1, library().parameters("check_indices")[2].dtype)
    run(library(), "check_indices", raw(indices), 5, errors, grid=4)
    with pytest.raises(IndexError) as expected:
        torch.zeros(5)[indices]
    first = errors["msg"][0, 0]
    assert errors["count"].tolist() == [1]
    assert first["message"].tobytes().rstrip(b"\0").decode() == str(expected.value)
    assert first["func"].tobytes().rstrip(b"\0") == b"check_indices"


@pytest.mark.exhaustive
def test_philox_gives_normal_samples():
    samples = torch.zeros(100_000)
    run(library(), "normal", raw(samples), 42, grid=len(samples))
    # Kolmogorov's statistic, at a level of 0.1 %.
    distance = (torch.special.ndtr(samples.sort().values) - torch.linspace(0, 1, len(samples))).abs().max()
    assert distance < 1.95 / len(samples) ** 0.5
