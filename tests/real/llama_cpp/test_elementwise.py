import math

import numpy as np
import pytest

from tests.real.llama_cpp import elementwise
from tests.real.llama_cpp.tensors import assert_close, random, tensor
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
    "sgn": np.sign,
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
@pytest.mark.parametrize(("operation", "activation"), [("swiglu", "silu"), ("geglu", "gelu"), ("reglu", "relu")])
def test_gated(operation, activation):
    gate, x = (random(np.random.default_rng(seed), 5, 300) for seed in (3, 4))
    assert_close(elementwise.gated(operation, gate, x), UNARY[activation](gate.values) * x.values, 1e-5)


@pytest.mark.parametrize(
    ("operation", "shape"),
    cases([("add", (3, 1, 120))], [("multiply", (120,)), ("subtract", (2, 3, 5, 1)), ("divide", (1, 5, 40))]),
)
def test_binary(operation, shape):
    rng = np.random.default_rng(5)
    a, b = random(rng, 2, 3, 5, 120), random(rng, *shape)
    expected = getattr(np, operation)(a.values, np.tile(b.values, 120 // shape[-1]))
    np.testing.assert_allclose(elementwise.binary(operation, a, b).values, expected, rtol=1e-6)


@pytest.mark.parametrize("type", cases(["q8_0"], ["f16", "bf16", "q4_0", "q4_1", "q5_0", "q5_1"]))
def test_quantising_gives_the_bytes_that_gguf_does(type):
    x = random(np.random.default_rng(6), 2, 7, 96)
    np.testing.assert_array_equal(elementwise.convert(x, type).data, tensor(type, x.data).data)


@pytest.mark.exhaustive
@pytest.mark.parametrize("type", ["f16", "bf16", "q4_1", "q8_0"])
def test_widening(type):
    x = random(np.random.default_rng(7), 2, 7, 96, type=type)
    assert_close(elementwise.convert(x, "f32"), x.values, 1e-3 if type == "q4_1" else 0)
