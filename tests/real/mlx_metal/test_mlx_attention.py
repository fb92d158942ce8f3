"""Soft-max, and attention for many queries and for few."""

import pytest

from tests.real.dispatching import ceiling, round_up
from tests.real.mlx_metal.host import assert_agrees, blank, dispatch, mx, random, strides, wide
from tests.real.sampling import cases


@pytest.mark.parametrize(
    ("template", "type", "length"),
    cases(
        [("softmax_single_row", "half", 1001)],
        [
            ("softmax_single_row", "float", 7),
            ("softmax_looped", "bfloat16_t", 9000),
            ("logsumexp", "float", 300),
            ("logsumexp_looped", "float", 5000),
        ],
    ),
)
def test_soft_max(template, type, length):
    x, header = 3 * random(5, length, type=type), template.partition("_")[0]
    expected = getattr(mx, header)(wide(x), axis=-1)
    result, threads = blank(expected.shape, type), min(round_up(ceiling(length, 4), 32), 1024)
    dispatch(header, template, (type, "float"), x, result, length, threadgroups=5, threadgroup=threads)
    assert_agrees(result, expected, type)


def problem(type, size, queries, keys, masking):
    """Two batches of four heads, which share two heads of keys. With a Boolean mask come sinks."""
    q = random(2, 4, queries, size, type=type)
    k, v = (random(2, 2, keys, size, type=type, seed=seed) for seed in (1, 2))
    mask, sinks = (random(queries, keys, type="bool"), random(4, type=type)) if masking == "bool" else (None, None)
    expected = mx.fast.scaled_dot_product_attention(
        *map(wide, (q, k, v)),
        scale=size**-0.5,
        mask="causal" if masking == "causal" else mask,
        sinks=None if sinks is None else wide(sinks),
    )
    constants = {"do_causal": masking == "causal", "has_mask": masking == "bool", "has_sinks": masking == "bool"}
    return q, k, v, mask, sinks, constants, expected


@pytest.mark.parametrize(
    ("type", "size", "queries", "keys", "masking"),
    cases([("half", 64, 45, 70, "causal")], [("float", 80, 64, 64, None), ("bfloat16_t", 128, 33, 50, "bool")]),
)
def test_steel_attention(type, size, queries, keys, masking):
    q, k, v, mask, sinks, constants, expected = problem(type, size, queries, keys, masking)
    result, bq, bk = blank(q.shape, type), 32, 32 if size < 128 else 16
    blocks = (ceiling(queries, bq), ceiling(keys, bk), queries // bq, keys // bk, queries % bq, keys % bk)
    parameters = (2, 4, size, queries, keys, 2, size**-0.5, *blocks, keys - queries)
    parameters += tuple(strides(each)[:3] for each in (q, k, v, result))
    dispatch(
        *("steel/attn/kernels/steel_attention", "attention", (type, bq, bk, size, size, 4, 1, "bool", "float")),
        *(q, k, v, result, parameters, ([0, 0, keys],), mask, sinks),
        constants=constants | {"align_Q": queries % bq == 0, "align_K": keys % bk == 0},
        threadgroups=(blocks[0], 4, 2),
        threadgroup=(32, 4),
    )
    assert_agrees(result, expected, type)


@pytest.mark.parametrize(
    ("type", "size", "masking"), cases([("bfloat16_t", 64, "bool")], [("float", 128, "causal"), ("half", 96, None)])
)
def test_attention_for_few_queries(type, size, masking):
    q, k, v, mask, sinks, constants, expected = problem(type, size, 3, 150, masking)
    result = blank(q.shape, type)
    dispatch(
        *("sdpa_vector", "sdpa_vector", (type, size, size)),
        *(q, k, v, result, 2, 150, *strides(k)[1:3], *strides(v)[1:3], size**-0.5, mask, None, 1, 150, 0, sinks, 4),
        constants=constants | {"bool_mask": masking == "bool"},
        threadgroups=(8, 3),
        threadgroup=1024,
    )
    assert_agrees(result, expected, type)


@pytest.mark.exhaustive
def test_attention_in_two_passes():
    size, blocks = 64, 32
    q, k, v, _, _, constants, expected = problem("float", size, 2, 1100, "causal")
    partial, result = blank((16, blocks, size), "float"), blank(q.shape, "float")
    sums, peaks = (blank((16, blocks), "float") for _ in range(2))
    dispatch(
        *("sdpa_vector", "sdpa_vector_2pass_1", ("float", size, size)),
        *(q, k, v, partial, sums, peaks, 1100, *strides(k)[1:3], *strides(v)[1:3], size**-0.5),
        constants=constants | {"blocks": blocks},
        threadgroups=(2, 2, blocks),
        threadgroup=(32, 2, 2),
    )
    dispatch(
        *("sdpa_vector", "sdpa_vector_2pass_2", ("float", size), partial, sums, peaks, result, blocks),
        threadgroups=(8, 2),
        threadgroup=1024,
    )
    assert_agrees(result, expected, "float")
