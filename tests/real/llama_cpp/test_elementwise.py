import math

import numpy as np
import pytest

from tests.real.llama_cpp import elementwise
from tests.real.llama_cpp.host import arguments, dispatch_flat
from tests.real.llama_cpp.tensors import assert_close, output, random, tensor
from tests.real.sampling import cases

UNARY = {
    "gelu": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "gelu_erf": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.log1p(np.exp(x)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "relu": lambda x: np.maximum(x, 0),
    "hardswish": lambda x: x * np.clip((x + 3) / 6, 0, 1),
    "hardsigmoid": lambda x: np.clip((x + 3) / 6, 0, 1),
    "gelu_quick": lambda x: x / (1 + np.exp(-1.702 * x)),
    "step": lambda x: np.heaviside(x, 0),
    **{"sgn": np.sign, "neg": np.negative, "abs": np.abs, "sqr": np.square},
    **{name: getattr(np, name) for name in ("tanh", "sin", "cos", "exp", "expm1", "floor", "ceil", "round", "trunc")},
}


@pytest.mark.parametrize("operation", cases(["gelu"], UNARY))
def test_unary(operation):
    x = random(np.random.default_rng(1), 3, 7, 100)
    assert_close(elementwise.unary(operation, x), UNARY[operation](x.values), 1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("type", "length"), [("f32", 1001), ("f16", 1001), ("f16", 40)])
def test_unary_shapes(type, length):
    x = random(np.random.default_rng(2), 2, 3, 7, length, type=type)
    assert_close(elementwise.unary("silu", x), UNARY["silu"](x.values), 1e-3 if type == "f16" else 1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("operation", "activation"),
    [
        ("swiglu", "silu"),
        ("geglu", "gelu"),
        ("reglu", "relu"),
        ("geglu_erf", "gelu_erf"),
        ("geglu_quick", "gelu_quick"),
    ],
)
def test_gated(operation, activation):
    gate, x = (random(np.random.default_rng(seed), 5, 300) for seed in (3, 4))
    assert_close(elementwise.gated(operation, gate, x), UNARY[activation](gate.values) * x.values, 1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("operation", "fields", "reference"),
    [
        ("scale", {"scale": 3, "bias": -1}, lambda x: 3 * x - 1),
        ("clamp", {"min": 0.5, "max": 1}, lambda x: x.clip(0.5, 1)),
        ("leaky_relu", {"slope": 0.1}, lambda x: np.maximum(x, x / 10)),
        ("sqrt", {}, np.sqrt),
        ("log", {}, np.log),
    ],
)
def test_unary_with_parameters_or_a_domain(operation, fields, reference):
    x = random(np.random.default_rng(8), 7, 100)
    x = x if fields else tensor("f32", np.abs(x.values))
    assert_close(elementwise.unary(operation, x, **fields), reference(x.values), 1e-5)


@pytest.mark.exhaustive
def test_gated_with_limits():
    gate, x = (random(np.random.default_rng(seed), 5, 300) for seed in (3, 4))
    low, clipped = np.minimum(gate.values, 1), x.values.clip(-1, 1)
    assert_close(elementwise.gated("swiglu_clamp", gate, x, limit=1), UNARY["silu"](low) * clipped, 1e-5)
    expected = UNARY["gelu_quick"](low) * (1 + clipped)
    assert_close(elementwise.gated("swiglu_oai", gate, x, limit=1, alpha=1.702), expected, 1e-5)


@pytest.mark.exhaustive
def test_derivative_of_silu():
    rng = np.random.default_rng(9)
    gradient, x, result = random(rng, 700), random(rng, 700), output(700)
    dispatch_flat("unary", "silu_back_f32", arguments("silu_back", None, ne=700), gradient, x, result, count=700)
    slope = (UNARY["silu"](x.values + 1e-6) - UNARY["silu"](x.values - 1e-6)) / 2e-6
    assert_close(result, gradient.values * slope, 1e-5)


@pytest.mark.exhaustive
def test_snake():
    rng = np.random.default_rng(10)
    x, a, b, result = random(rng, 7, 50), random(rng, 7, 1), random(rng, 7, 1), output(7, 50)
    dispatch_flat("misc", "snake_f32", arguments("snake", None, T=50, C=7), x, a, b, result, count=350)
    assert_close(result, x.values + np.sin(a.values * x.values) ** 2 * b.values, 1e-5)


@pytest.mark.exhaustive
def test_optimiser_steps():
    rng = np.random.default_rng(11)
    x, gradient, mean = (random(rng, 700) for _ in range(3))
    square, args = tensor("f32", rng.random(700)), arguments("opt_step_adamw", None, np=700)
    m, v = 0.9 * mean.values + 0.1 * gradient.values, 0.99 * square.values + 0.01 * gradient.values**2
    expected = x.values * (1 - 0.1 * 0.2) - 0.1 * 2 * m / (np.sqrt(3 * v) + 1e-3)
    rates = tensor("f32", [0.1, 0.9, 0.99, 1e-3, 0.2, 2, 3])
    dispatch_flat("misc", "opt_step_adamw_f32", args, x, gradient, mean, square, rates, count=700)
    for actual, values in ((x, expected), (mean, m), (square, v)):
        assert_close(actual, values, 1e-5)
    dispatch_flat("misc", "opt_step_sgd_f32", args, x, gradient, tensor("f32", [0.1, 0.2]), count=700)
    assert_close(x, expected * (1 - 0.1 * 0.2) - 0.1 * gradient.values, 1e-5)


@pytest.mark.parametrize(
    ("operation", "shape"),
    cases([("add", (3, 1, 120))], [("multiply", (120,)), ("subtract", (2, 3, 5, 1)), ("divide", (1, 5, 40))]),
)
def test_binary(operation, shape):
    rng = np.random.default_rng(5)
    a, b = random(rng, 2, 3, 5, 120), random(rng, *shape)
    expected = getattr(np, operation)(a.values, np.tile(b.values, 120 // shape[-1]))
    np.testing.assert_allclose(elementwise.binary(operation, a, b).values, expected, rtol=1e-6)


@pytest.mark.parametrize("type", cases(["q8_0"], ["f16", "bf16", "q4_0", "q4_1", "q5_0", "q5_1", "tq2_0"]))
def test_quantising_gives_the_bytes_that_gguf_does(type):
    x = random(np.random.default_rng(6), 2, 7, 256)
    np.testing.assert_array_equal(elementwise.convert(x, type).data, tensor(type, x.data).data)


@pytest.mark.exhaustive
@pytest.mark.parametrize("type", ["f16", "bf16", "q4_1", "q8_0"])
def test_widening(type):
    x = random(np.random.default_rng(7), 2, 7, 96, type=type)
    assert_close(elementwise.convert(x, "f32"), x.values, 1e-3 if type == "q4_1" else 0)
