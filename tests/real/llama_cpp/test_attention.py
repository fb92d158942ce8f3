import numpy as np
import pytest

from tests.real.llama_cpp import attention
from tests.real.llama_cpp.references import causal_mask, soft_max
from tests.real.llama_cpp.tensors import assert_close, random
from tests.real.sampling import cases


@pytest.mark.parametrize("shape", [(2, 3, 5, 64), (1, 1, 1, 4096), (1, 1, 2, 1001), (2, 6, 7, 33), (1, 1, 1, 1)])
@pytest.mark.parametrize("extras", [False, True])
def test_soft_max(shape, extras):
    rng = np.random.default_rng(shape)
    scores = random(rng, *shape)
    mask, sinks = (causal_mask(rng, *shape[2:], "f32"), random(rng, shape[1])) if extras else (None, None)
    result = attention.soft_max(scores, mask, sinks, scale=2.5, max_bias=8 * extras)
    np.testing.assert_allclose(result.values, soft_max(2.5 * scores.values, mask, sinks, 8), rtol=2e-5)


def check_attention(type, key_size, value_size, queries, keys, masked=True, extras=False):
    rng = np.random.default_rng([key_size, queries, keys])
    q = random(rng, 2, 6, queries, key_size)
    k, v = (random(rng, 2, 2, keys, size, type=type) for size in (key_size, value_size))
    mask = causal_mask(rng, queries, keys, "f16") if masked else None
    sinks, max_bias, softcap = (random(rng, 6), 8, 3) if extras else (None, 0, 0)
    scale = key_size**-0.5

    scores = scale * q.values @ k.values.repeat(3, axis=1).swapaxes(2, 3)
    weights = soft_max(softcap * np.tanh(scores / softcap) if softcap else scores, mask, sinks, max_bias)
    expected = (weights @ v.values.repeat(3, axis=1)).swapaxes(1, 2)
    result = attention.flash_attention(q, k, v, mask, sinks, scale, max_bias, softcap)
    assert_close(result, expected, 2e-2 if type == "bf16" else 3e-3)


@pytest.mark.parametrize(("queries", "keys"), [(35, 300), (21, 50)])
def test_flash_attention(queries, keys):
    check_attention("f16", 64, 64, queries, keys)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("type", "key_size", "value_size", "masked", "extras"),
    [
        ("f16", 128, 128, False, False),
        ("f16", 80, 80, True, True),
        ("f16", 192, 128, True, False),
        ("f32", 40, 40, True, False),
        ("bf16", 64, 64, True, False),
        ("q4_0", 64, 64, True, False),
        ("q8_0", 96, 96, True, True),
    ],
)
def test_flash_attention_variants(type, key_size, value_size, masked, extras):
    check_attention(type, key_size, value_size, 24, 192, masked, extras)


@pytest.mark.parametrize(
    ("type", "size", "keys", "extras"),
    cases(
        [("f16", 64, 150, False)],
        [("f16", 128, 2200, True), ("f32", 32, 64, False), ("q4_0", 64, 96, False), ("q8_0", 128, 45, True)],
    ),
)
def test_flash_attention_for_few_queries(type, size, keys, extras):
    check_attention(type, size, size, 3, keys, extras=extras)
