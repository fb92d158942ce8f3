"""Operations along the rows of a tensor: norms, sums, sorting, rotary embedding, and look-up."""

import math

from tests.real.dispatching import ceiling, power_of_two, round_up
from tests.real.llama_cpp.host import MAX_THREADS, SIMD_WIDTH, arguments, constants, dispatch, macro
from tests.real.llama_cpp.tensors import QUANTISED_TYPES, output


def _packing(x):
    """The length of a row as the kernel counts it, and the suffix of the kernel's name."""
    return (x.ne[0] // 4, "_4") if x.ne[0] % 4 == 0 else (x.ne[0], "")


def norm(kind, x, *fused, epsilon):
    """`kind` is "norm" or "rms_norm". A gain, and then a bias, may be fused into it."""
    length, suffix = _packing(x)
    result = output(*x.data.shape)
    operands = (x, *fused)
    absent = [0] * (2 - len(fused))
    fields = {f"nef{axis}": [operand.ne[axis] for operand in operands] + absent for axis in (1, 2, 3)}
    fields |= {f"nbf{axis}": [operand.nb[axis] for operand in operands] + absent for axis in (1, 2, 3)}
    dispatch(
        "norm",
        f"{kind}{('', '_mul', '_mul_add')[len(fused)]}_f32{suffix}",
        arguments("norm", result, x, ne00_t=length, eps=epsilon, scale=1, **fields),
        *(*operands, *(x for _ in absent), result),
        constants=constants("NORM", {0: False}),
        groups=x.ne[1:],
        threads=min(round_up(length, SIMD_WIDTH), MAX_THREADS),
        memory=SIMD_WIDTH * 4,
    )
    return result


def reduce(operation, x):
    """`operation` is "sum_rows" or "mean"."""
    length, suffix = _packing(x)
    result = output(*x.data.shape[:-1], 1)
    dispatch(
        "reduce",
        f"sum_rows_f32_f32{suffix}",
        *(arguments("sum_rows", result, x, ne00=length), x, result),
        constants=constants("SUM_ROWS", {0: macro(f"OP_SUM_ROWS_NUM_{operation.upper()}")}),
        groups=x.ne[1:],
        threads=min(length, MAX_THREADS),
        memory=SIMD_WIDTH * (16 if suffix else 4),
    )
    return result


def cumulative_sum(x):
    threads = power_of_two(x.ne[0])
    blocks = ceiling(x.ne[0], threads)
    result, totals = output(*x.data.shape), output(*x.data.shape[:-1], blocks)
    fields = {f"net{axis}": totals.ne[axis] for axis in range(4)} | {f"nbt{axis}": totals.nb[axis] for axis in range(4)}
    every_block = {"groups": (blocks * x.ne[1], *x.ne[2:]), "threads": threads, "memory": SIMD_WIDTH * 4}

    args = arguments("cumsum_blk", None, x, outb=blocks > 1, **fields)
    dispatch("reduce", "cumsum_blk_f32", args, x, totals, result, **every_block)
    if blocks > 1:
        args = arguments("cumsum_blk", None, totals, **fields)
        dispatch("reduce", "cumsum_blk_f32", args, totals, totals, totals, **every_block | {"groups": x.ne[1:]})
        dispatch("reduce", "cumsum_add_f32", arguments("cumsum_add", None, x, **fields), totals, result, **every_block)
    return result


def argmax(x):
    """For a matrix with rows of up to 4096."""
    length, rows = x.ne[:2]
    result = output(rows, type="i32")
    threads = power_of_two(min(length, ceiling(256, rows)), least=SIMD_WIDTH)
    args = arguments("argmax", None, x, npart=1)
    dispatch("misc", "argmax_f32", args, x, result, groups=rows, threads=threads, memory=SIMD_WIDTH * 8)
    return result


def argsort(x, order):
    """`order` is "asc" or "desc"."""
    length, rows, *batches = x.ne
    run = power_of_two(length)
    result, spare = (output(*x.data.shape, type="i32") for _ in range(2))
    args, groups = arguments("argsort", result, x, top_k=run), (ceiling(length, run) * rows, *batches)
    dispatch("argsort", f"argsort_f32_i32_{order}", args, x, result, groups=groups, threads=run, memory=4 * run)
    while run < length:
        args = arguments("argsort_merge", result, x, top_k=length, len=run)
        groups = (ceiling(length, 2 * run) * rows, *batches)
        dispatch("argsort", f"argsort_merge_f32_i32_{order}", args, x, result, spare, groups=groups, threads=512)
        result, spare, run = spare, result, 2 * run
    return result


def rope(style, x, positions, rotated, base, **more):
    """For x of (position, head, feature). `style` is "norm", which pairs neighbours, "neox", "multi" or "vision"."""
    result = output(*x.data.shape, type=x.type)
    fields = {"n_ctx_orig": 4096, "freq_scale": 1, "attn_factor": 1, "beta_fast": 32, "beta_slow": 1, **more}
    dispatch(
        "rope",
        f"rope_{style}_{x.type}",
        *(arguments("rope", result, x, n_dims=rotated, freq_base=base, **fields), x, positions, x, result),
        constants=constants("ROPE", {0: False, 1: False}),
        groups=x.ne[1:],
        threads=min(x.ne[0], MAX_THREADS),
    )
    return result


def get_rows(table, indices):
    length = table.ne[0] // 16 if table.type in QUANTISED_TYPES else table.ne[0]
    threads = min(length, MAX_THREADS)
    result = output(math.prod(indices.ne), table.ne[0])
    dispatch(
        "quantize",
        f"get_rows_{table.type}",
        *(arguments("get_rows", result, table, indices, ne00t=length), table, indices, result),
        groups=(ceiling(length, threads) * indices.ne[0], *indices.ne[1:3]),
        threads=threads,
    )
    return result
