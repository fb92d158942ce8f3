"""Mixtures of experts, and the selections of sparse attention."""

import numpy as np
import pytest

from tests.real.dispatching import ceiling
from tests.real.llama_cpp import products
from tests.real.llama_cpp.host import arguments, constants, dispatch, dispatch_flat
from tests.real.llama_cpp.tensors import assert_close, output, random, tensor
from tests.real.sampling import cases


@pytest.mark.parametrize(
    ("way", "type"),
    cases([("matrix", "q8_0")], [(way, type) for way in ("vector", "matrix") for type in ("f16", "q4_K", "iq3_s")]),
)
def test_products_with_chosen_experts(way, type):
    rng = np.random.default_rng(1)
    weights, inputs = random(rng, 5, 70, 768, type=type), random(rng, 90, 1, 768)
    choices = tensor("i32", rng.random((90, 6)).argsort()[:, :2] - 1)
    every_product = np.einsum("erd,td->ter", weights.values, inputs.values[:, 0])
    expected = every_product[np.arange(90)[:, None], choices.data] * (choices.data >= 0)[..., None]
    assert_close(getattr(products, f"experts_by_{way}")(weights, inputs, choices), expected, 2e-3)


@pytest.mark.exhaustive
def test_routing():
    logits, weights, choices = random(np.random.default_rng(2), 9, 100), output(9, 6), output(9, 6, type="i32")
    dispatch(
        *("argsort", "topk_moe_f32", arguments("topk_moe", None, logits, nb1_ids=24, scale=2)),
        *(logits, weights, choices, None),
        constants=constants("TOPK_MOE", {0: True, 1: 100, 2: 6, 3: 0, 4: False}),
        groups=9,
        threads=32,
    )
    best = (-logits.values).argsort()[:, :6]
    np.testing.assert_array_equal(choices.data, best)
    odds = np.exp(np.take_along_axis(logits.values, best, 1))
    assert_close(weights, 2 * odds / odds.sum(axis=1, keepdims=True), 1e-5)


@pytest.mark.exhaustive
def test_bias_and_weighted_sum_of_experts():
    rng = np.random.default_rng(3)
    x, biases, weights = random(rng, 7, 3, 100), random(rng, 5, 100), random(rng, 7, 3, 1)
    choices, biased, result = tensor("i32", rng.integers(0, 5, (7, 3))), output(7, 3, 100), output(7, 100)
    args = arguments("add_id", biased, x, biases, choices)
    dispatch("binbcast", "add_id", args, x, biases, choices, biased, groups=(3, 7), threads=100)
    dispatch(
        *("argsort", "moe_reduce_f32", arguments("moe_reduce", None, x), biased, weights, result),
        constants=constants("MOE_REDUCE", {0: 3}),
        groups=(7, 2),
        threads=64,
    )
    assert_close(result, ((x.values + biases.values[choices.data]) * weights.values).sum(axis=1), 1e-6)


@pytest.mark.parametrize("distinct", cases([40], [10**6]))
def test_top_k_by_radix_selection(distinct):
    x, result = (
        tensor("f32", np.random.default_rng(4).integers(-distinct, distinct, (3, 3000))),
        output(3, 99, type="i32"),
    )
    args = arguments("top_k", None, x, top_k=99)
    dispatch("argsort", "top_k_f32_i32", args, x, result, groups=3, threads=256, memory=(1024, 4, 4))
    np.testing.assert_array_equal(np.sort(result.data), np.sort((-x.values).argsort(kind="stable")[:, :99]))


@pytest.mark.exhaustive
def test_mask_of_chosen_keys():
    rng = np.random.default_rng(5)
    mask, chosen = random(rng, 6, 80, type="f16"), tensor("i32", rng.random((6, 80)).argsort()[:, :9])
    result, flags = output(6, 80, type="f16"), constants("TOP_K_MASK", {0: False, 1: False, 2: False, 3: True})
    sizes = {"n_kv": 80, "m1": 6, "m2": 1, "m3": 1, "n_top": 9, "n_pick": 80, "n_elems": 480}
    args = arguments("top_k_mask", result, nbm1=160, nbk0=4, nbk1=36, **sizes)
    dispatch_flat("misc", "top_k_mask_fill_f16", args, result, count=120, constants=flags)
    dispatch(
        "misc", "top_k_mask_f16", args, mask, chosen, None, None, None, result, groups=6, threads=32, constants=flags
    )
    is_chosen = (chosen.data[:, :, None] == np.arange(80)).any(axis=1)
    np.testing.assert_array_equal(result.values, np.where(is_chosen, mask.values, -np.inf))


@pytest.mark.parametrize("type", cases([], ["f16", "q8_0"]))
def test_lightning_indexer(type):
    rng, queries, heads, keys = np.random.default_rng(6), 11, 12, 100
    q, k = random(rng, queries, heads, 128), random(rng, keys, 128, type=type)
    weights, mask, result = random(rng, queries, heads), random(rng, queries, keys, type="f16"), output(queries, keys)
    steps = {"nbq1": q.nb[1], "nbq2": q.nb[2], "nbk2": k.nb[1], "nbw1": weights.nb[1], "nbm1": mask.nb[1]}
    dispatch(
        *("fa_aux", f"lightning_indexer_{type}"),
        arguments("lightning_indexer", result, n_kv=keys, n_batch=queries, mask_ne3=1, **steps),
        *(q, k, weights, mask, result),
        constants=constants("LIGHTNING_INDEXER", {0: heads}),
        groups=(ceiling(keys, 64), ceiling(queries, 8)),
        threads=(32, 8),
    )
    scores = np.maximum(q.values @ k.values.T, 0) * weights.values[..., None]
    assert_close(result, scores.sum(axis=1) + mask.values, 2e-3)


@pytest.mark.exhaustive
def test_hyper_connections():
    rng, tokens, width = np.random.default_rng(7), 5, 100
    mixes, scale, base = random(rng, tokens, 24), random(rng, 3), random(rng, 24)
    streams, gains = random(rng, tokens, 4, width), random(rng, tokens, 4)
    mixing, merged, result = output(tokens, 4, 4), output(tokens, width), output(tokens, 4, width)

    def run(step, *buffers, groups, **fields):
        steps = {f"nb_{name}{axis}": x.nb[axis] for name, x in fields.pop("of").items() for axis in range(x.data.ndim)}
        args = arguments(f"dsv4_hc_{step}", None, n_tokens=tokens, **steps, **fields)
        flags = constants("DSV4_HC", {0: 4})
        dispatch("misc", f"dsv4_hc_{step}_f32", args, *buffers, groups=groups, threads=(32, 4), constants=flags)

    run(
        "comb",
        mixes,
        scale,
        base,
        mixing,
        groups=2,
        n_iter=5,
        eps=0,
        of={"m": mixes, "s": scale, "b": base, "d": mixing},
    )
    expected = np.exp(mixes.values * scale.values[2] + base.values)[:, 8:].reshape(tokens, 4, 4)
    for axis in (2, 1) * 5:
        expected /= expected.sum(axis=axis, keepdims=True)
    assert_close(mixing, expected, 1e-5)

    every_token = {"groups": (1, tokens), "n_embd": width}
    run("pre", streams, gains, merged, scale=1, of={"x": streams, "w": gains, "d": merged}, **every_token)
    assert_close(merged, np.einsum("tsw,ts->tw", streams.values, gains.values), 1e-5)
    tensors = {"x": merged, "r": streams, "p": gains, "c": mixing, "d": result}
    run("post", *tensors.values(), of=tensors, **every_token)
    spread = gains.values[..., None] * merged.values[:, None]
    assert_close(result, spread + np.einsum("tsd,tsw->tdw", expected, streams.values), 1e-5)
