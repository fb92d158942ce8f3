"""The kernels of 0.3.16, which has one source file, no function constants, and other designs for the main families."""

from functools import partial

import numpy as np
import pytest

from tests.real.dispatching import ceiling, round_up
from tests.real.llama_cpp import host
from tests.real.llama_cpp.products import TABLE_BYTES
from tests.real.llama_cpp.references import causal_mask, soft_max
from tests.real.llama_cpp.releases import OLD
from tests.real.llama_cpp.tensors import QUANTISED_TYPES, assert_close, output, random, tensor
from tests.real.sampling import cases

TYPES = [type for type in QUANTISED_TYPES if type not in ("tq2_0", "q1_0", "q2_0")]
arguments = partial(host.arguments, release=OLD)
dispatch = partial(host.dispatch, "ggml-metal", release=OLD)


@pytest.mark.parametrize("type", cases(["q2_K"], TYPES))
def test_matrix_vector(type):
    rng = np.random.default_rng(1)
    weights, inputs, result = random(rng, 24, 1280, type=type), random(rng, 2, 1280), output(2, 24)
    rows = 2 * host.macro(f"N_R0_{type.upper()}", OLD)
    dispatch(
        *(f"mul_mv_{type}_f32", arguments("mul_mv", result, weights, inputs, r2=1, r3=1), weights, inputs, result),
        groups=(24 // rows, 2),
        threads=(32, 2),
        memory=(TABLE_BYTES | {"mxfp4": 128}).get(type, 0),
    )
    assert_close(result, inputs.values @ weights.values.T, 1e-5)


@pytest.mark.parametrize("type", cases([], ["f16", "bf16", "q4_0", "q6_K", "iq2_xs"]))
def test_matrix_matrix(type):
    rng = np.random.default_rng(2)
    weights, inputs, result = random(rng, 72, 512, type=type), random(rng, 33, 512), output(33, 72)
    args = arguments("mul_mm", result, weights, inputs, r2=1, r3=1)
    dispatch(f"mul_mm_{type}_f32", args, weights, inputs, result, groups=(2, 2), threads=128, memory=8192)
    assert_close(result, inputs.values @ weights.values.T, 2e-3)


@pytest.mark.parametrize(
    ("type", "size", "queries"), cases([("f16", 64, 21)], [("q8_0", 128, 24), ("f16", 128, 2), ("q4_0", 64, 1)])
)
def test_flash_attention(type, size, queries):
    rng, keys = np.random.default_rng(3), 256
    q, (k, v) = random(rng, 1, 4, queries, size), (random(rng, 1, 2, keys, size, type=type) for _ in range(2))
    mask, result = causal_mask(rng, round_up(queries, 8), keys, "f16"), output(1, queries, 4, size)
    if queries < 20:
        name, groups, halves = "flash_attn_ext_vec", queries, round_up(size, 128) + 4 * (128 + 2 * size)
    else:
        name, groups, halves = "flash_attn_ext", ceiling(queries, 8), 8 * (2 * size + 4 * 144) + 4 * 512
    args = arguments("flash_attn_ext", result, q, k, v, mask, ne_12_2=2, ne_12_3=1, scale=size**-0.5)
    name, groups = f"{name}_{type}_h{size}", (groups, 4)
    dispatch(name, args, q, k, v, mask, q, result, groups=groups, threads=(32, 4), memory=2 * halves)
    scores = q.values @ k.values.repeat(2, axis=1).swapaxes(2, 3) * size**-0.5
    weights = soft_max(scores, tensor("f16", mask.data[:queries]), None, 0)
    assert_close(result, (weights @ v.values.repeat(2, axis=1)).swapaxes(1, 2), 3e-3)


@pytest.mark.exhaustive
def test_causal_mask_and_soft_max():
    x, masked, result = random(np.random.default_rng(4), 1, 2, 5, 300), output(1, 2, 5, 300), output(1, 2, 5, 300)
    dispatch("diag_mask_inf", x, masked, arguments("diag_mask_inf", None, x, n_past=200), groups=x.ne[:3], threads=1)
    args = arguments("soft_max", result, masked, scale=1, ne12=1, ne13=1)
    dispatch("soft_max_f32_4", masked, masked, masked, result, args, groups=x.ne[1:], threads=64, memory=128)
    assert_close(result, soft_max(np.where(np.tri(5, 300, 200), x.values, -np.inf), None, None, 0), 1e-5)


@pytest.mark.exhaustive
def test_rms_norm():
    x, result = random(np.random.default_rng(5), 3, 576), output(3, 576)
    args = arguments("rms_norm", result, x, ne00_4=144, eps=1e-5, nef1=1, nef2=1, nef3=1, nbf1=[x.nb[1], 0, 0])
    dispatch("rms_norm", args, x, x, x, result, groups=3, threads=128, memory=128)
    assert_close(result, x.values / np.sqrt((x.values**2).mean(axis=1, keepdims=True) + 1e-5), 1e-6)


@pytest.mark.exhaustive
def test_argsort():
    x, result = random(np.random.default_rng(6), 3, 200), output(3, 200, type="i32")
    args = arguments("argsort", None, ncols=200, ncols_pad=256)
    dispatch("argsort_f32_i32_asc", x, result, args, groups=(1, 3), threads=256, memory=1024)
    np.testing.assert_array_equal(result.data, x.values.argsort())
