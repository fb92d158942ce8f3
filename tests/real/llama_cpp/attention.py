"""Soft-max and flash attention. Queries, keys and values are (batch, head, position, feature)."""

import math

import numpy as np

import metalloid
from tests.real.dispatching import ceiling, power_of_two, round_up
from tests.real.llama_cpp.host import SIMD_WIDTH, alibi_fields, arguments, constants, dispatch, macro
from tests.real.llama_cpp.tensors import QUANTISED_TYPES, output

_KEY_SPLITS = 32


def soft_max(scores, mask=None, sinks=None, scale=1.0, max_bias=0.0):
    length, *rows = scores.ne
    width = 4 if length % 4 == 0 else 1
    result = output(*scores.data.shape)
    args = arguments("soft_max", result, scores, mask, scale=scale, **alibi_fields(scores.ne[2], max_bias))
    dispatch(
        "softmax",
        f"soft_max_{mask.type if mask else 'f32'}" + "_4" * (width == 4),
        *(args, scores, mask or scores, sinks or scores, result),  # The kernel compares these pointers.
        groups=tuple(rows),
        threads=power_of_two(min(length // width, ceiling(256, math.prod(rows))), least=SIMD_WIDTH),
        memory=SIMD_WIDTH * 4,
    )
    return result


def flash_attention(q, k, v, mask=None, sinks=None, scale=1.0, max_bias=0.0, softcap=0.0):
    """Returns (batch, position, head, feature)."""
    _, queries, heads, batches = q.ne
    result = output(batches, queries, heads, v.ne[0])
    few_queries = queries < 20 and q.ne[0] % 32 == 0
    chunk = macro("OP_FLASH_ATTN_EXT_VEC_NCPSG" if few_queries else "OP_FLASH_ATTN_EXT_NCPSG")
    key_stride, value_stride = k.nb[1] // k.nb[0], v.nb[1] // v.nb[0]
    args = arguments(
        "flash_attn_ext_vec" if few_queries else "flash_attn_ext",
        *(result, q, k, v, mask),
        ne_12_2=k.ne[2],
        ne_12_3=k.ne[3],
        ns10=key_stride,
        ns20=value_stride,
        scale=scale / (softcap or 1),
        logit_softcap=softcap,
        **alibi_fields(heads, max_bias),
    )
    flags = (mask is not None, sinks is not None, max_bias != 0, softcap != 0, k.ne[1] % chunk != 0)
    settings = {**dict(enumerate(flags)), 20: key_stride, 21: value_stride}
    # The kernel for many queries reads each row of values up to a multiple of 64.
    buffers = (args, q, k, v.followed_by(2), mask or q, sinks or q, _padded_last_chunk(q, k, v, mask, chunk))
    if few_queries:
        _attend_by_rows(q, k, v, result, buffers, settings, chunk)
    else:
        _attend_by_tiles(q, k, v, mask, result, buffers, settings, chunk)
    return result


def _padded_last_chunk(q, k, v, mask, chunk):
    mask_bytes = 2 * math.prod(mask.ne[1:]) if mask else 0
    padded = metalloid.empty(chunk * ((k.nb[1] + v.nb[1]) * k.ne[2] * k.ne[3] + mask_bytes), np.uint8)
    if k.ne[1] % chunk:
        dispatch(
            "fa_aux",
            "flash_attn_ext_pad",
            arguments("flash_attn_ext_pad", None, q, k, v, mask, ne_12_2=k.ne[2], ne_12_3=k.ne[3]),
            *(k, v, mask or q, padded),
            constants=constants("FLASH_ATTN_EXT_PAD", {0: mask is not None, 25: chunk}),
            groups=(chunk, max(k.ne[2], (mask or k).ne[2]), max(k.ne[3], (mask or k).ne[3])),
            threads=SIMD_WIDTH,
        )
    return padded


def _classified_mask_tiles(q, mask, queries, chunk):
    groups = ceiling(mask.ne[0], chunk), ceiling(q.ne[1], queries), mask.ne[2] * mask.ne[3]
    classes = metalloid.empty(math.prod(groups), np.uint8)
    dispatch(
        "fa_aux",
        "flash_attn_ext_blk",
        *(arguments("flash_attn_ext_blk", None, q, None, None, mask), mask, classes),
        constants=constants("FLASH_ATTN_EXT_BLK", {24: queries, 25: chunk}),
        groups=groups,
        threads=SIMD_WIDTH,
    )
    return classes


def _attend_by_tiles(q, k, v, mask, result, buffers, settings, chunk):
    queries, simdgroups = macro("OP_FLASH_ATTN_EXT_NQPSG"), 8 if q.ne[0] >= 512 else 4
    halves = queries * (q.ne[0] + 2 * round_up(v.ne[0], 64) + 4 * chunk)
    halves += 16 * SIMD_WIDTH * simdgroups if k.type in QUANTISED_TYPES else 0
    ragged_mask = mask is not None and mask.ne[1] % 8 != 0
    dispatch(
        "fa_f16" if k.type == "bf16" else f"fa_{k.type}",
        f"flash_attn_ext_{k.type}_dk{k.ne[0]}_dv{v.ne[0]}",
        *(*buffers, _classified_mask_tiles(q, mask, queries, chunk) if mask else None, result),
        constants=constants("FLASH_ATTN_EXT", {**settings, 10: ragged_mask, 22: simdgroups}),
        groups=(ceiling(q.ne[1], queries), *q.ne[2:]),
        threads=(SIMD_WIDTH, simdgroups),
        memory=2 * halves,
    )


def _attend_by_rows(q, k, v, result, buffers, settings, chunk):
    simdgroups = power_of_two(ceiling(k.ne[1], 2 * _KEY_SPLITS * chunk), most=4)
    rows = math.prod(result.ne[1:])
    partial = output(rows * _KEY_SPLITS, v.ne[0] + 2)
    dispatch(
        "fa_vec_f16" if k.type == "bf16" else f"fa_vec_{k.type}",
        f"flash_attn_ext_vec_{k.type}_dk{k.ne[0]}_dv{v.ne[0]}",
        *(*buffers, partial, q),
        constants=constants("FLASH_ATTN_EXT_VEC", {**settings, 5: False, 6: False, 22: simdgroups, 23: _KEY_SPLITS}),
        groups=(q.ne[1], q.ne[2], q.ne[3] * _KEY_SPLITS),
        threads=(SIMD_WIDTH, simdgroups),
        memory=2 * simdgroups * (round_up(q.ne[0], 128) + 4 * chunk + 2 * round_up(v.ne[0], 128)),
    )
    dispatch(
        "fa_aux",
        "flash_attn_ext_vec_reduce",
        *(arguments("flash_attn_ext_vec_reduce", None, nrows=rows), partial, result),
        constants=constants("FLASH_ATTN_EXT_VEC_REDUCE", {0: v.ne[0], 1: _KEY_SPLITS}),
        groups=rows,
        threads=SIMD_WIDTH * _KEY_SPLITS,
    )
