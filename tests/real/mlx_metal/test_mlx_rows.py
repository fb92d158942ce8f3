"""Reductions, scans and sorting."""

import pytest

from tests.real.dispatching import ceiling, round_up
from tests.real.mlx_metal.host import assert_agrees, blank, dispatch, mx, random, wide
from tests.real.sampling import cases

REDUCE = "atomic reduction/ops reduce"
REDUCTIONS = {"Sum": mx.sum, "Prod": mx.prod, "Min": mx.min, "Max": mx.max, "And": mx.all, "Or": mx.any}
SCANS = {"CumSum": mx.cumsum, "CumMax": mx.cummax, "CumMin": mx.cummin, "CumLogaddexp": mx.logcumsumexp}


def threads_for(length):
    """Each thread takes four values."""
    return min(round_up(ceiling(length, 4), 32), 1024)


@pytest.mark.parametrize(
    ("operation", "type"),
    cases([("Sum", "float")], [("Max", "half"), ("Sum", "int64_t"), ("Sum", "complex64_t"), ("Min", "uint8_t")]),
)
def test_reduce_all(operation, type):
    x, result = random(9001, type=type), blank(1, type)
    parameters = (type, type, f"{operation}<{type}>")
    dispatch(REDUCE, "all_reduce", parameters, x, result, x.size, x.size, threadgroups=1, threadgroup=1024)
    assert_agrees(result, REDUCTIONS[operation](wide(x), keepdims=True), type)


@pytest.mark.parametrize(
    ("operation", "type"), cases([], [("Sum", "float"), ("Min", "bfloat16_t"), ("Max", "int64_t")])
)
def test_reduce_rows(operation, type):
    x, result = random(35, 700, type=type), blank(35, type)
    parameters = (type, type, f"{operation}<{type}>")
    dispatch(REDUCE, "row_reduce_simple", parameters, x, result, 700, 35, threadgroups=(1, 9), threadgroup=128)
    assert_agrees(result, REDUCTIONS[operation](wide(x), axis=1), type)


@pytest.mark.parametrize(
    ("template", "shape", "operation", "type"),
    cases(
        [],
        [
            ("row_reduce_small", (2, 50, 3), "And", "bool"),
            ("row_reduce_small", (3, 50, 5), "Prod", "float"),
            ("row_reduce_looped", (3, 7, 300), "Sum", "int32_t"),
        ],
    ),
)
def test_reduce_outer_and_inner_axes(template, shape, operation, type):
    (outer, kept, inner), x = shape, random(*shape, type=type)
    result = blank(kept, type)
    threads = threads_for(inner)
    geometry = {"grid": kept} if "small" in template else {"threadgroups": (1, kept), "threadgroup": threads}
    dispatch(
        *(REDUCE, template, (type, type, f"{operation}<{type}>", "int", 1)),
        *(x, result, inner, outer, [kept], [inner], 1, [outer], [kept * inner], 1),
        **geometry,
    )
    assert_agrees(result, REDUCTIONS[operation](x, axis=(0, 2)), type)


@pytest.mark.parametrize(
    ("template", "operation", "type"),
    cases(
        [("col_reduce_looped", "Max", "int32_t")],
        [("col_reduce_looped", "Sum", "float"), ("col_reduce_small", "Sum", "float")],
    ),
)
def test_reduce_columns(template, operation, type):
    is_looped, rows, columns = "looped" in template, 75, 70
    x, result = random(3, rows, columns, type=type), blank((3, columns), type)
    dispatch(
        *(REDUCE, template, (type, type, f"{operation}<{type}>", "int", 1, *(32, 32) * is_looped)),
        *(x, result, rows, columns, [3], [rows * columns], 1, [rows], [columns], 1, 1, *[0] * is_looped),
        threadgroups=(ceiling(columns, 32) if is_looped else 1, 3),
        threadgroup=256 if is_looped else (ceiling(columns, 4), 8),
    )
    assert_agrees(result, REDUCTIONS[operation](x, axis=1), type)


@pytest.mark.parametrize(
    ("operation", "type", "length", "inclusive", "reverse"),
    cases(
        [("CumSum", "float", 5001, True, False)],
        [
            ("CumSum", "int64_t", 300, False, True),
            ("CumSum", "complex64_t", 130, True, True),
            ("CumMax", "half", 77, True, False),
            ("CumLogaddexp", "float", 1000, True, False),
        ],
    ),
)
def test_scan_rows(operation, type, length, inclusive, reverse):
    x, result = random(3, length, type=type), blank((3, length), type)
    parameters = (type, type, f"{operation}<{type}>", 4, inclusive, reverse)
    dispatch(
        "scan", "contiguous_scan", parameters, x, result, length, threadgroups=(1, 3), threadgroup=threads_for(length)
    )
    assert_agrees(result, SCANS[operation](wide(x), axis=1, inclusive=inclusive, reverse=reverse), type)


@pytest.mark.parametrize(
    ("operation", "type", "reverse"), cases([], [("CumSum", "float", False), ("CumMin", "int16_t", True)])
)
def test_scan_columns(operation, type, reverse):
    x, result = random(2, 75, 45, type=type), blank((2, 75, 45), type)
    parameters = (type, type, f"{operation}<{type}>", 4, True, reverse)
    dispatch("scan", "strided_scan", parameters, x, result, 75, 45, 2, x.size, threadgroups=(1, 4), threadgroup=256)
    assert_agrees(result, SCANS[operation](x, axis=1, reverse=reverse), type)


@pytest.mark.parametrize(
    ("type", "length", "threads", "gives_indices"),
    cases(
        [("half", 500, 128, True)],
        [("float", 2048, 512, False), ("int64_t", 99, 32, True), ("bfloat16_t", 1, 32, False)],
    ),
)
def test_sort(type, length, threads, gives_indices):
    x, result_type = random(3, length, type=type), "uint32_t" if gives_indices else type
    result = blank(x.shape, result_type)
    dispatch(
        *("sort", "block_sort", (type, result_type, gives_indices, threads, 4)),
        *(x, result, length, 1, 1, length, length),
        threadgroups=(1, 3),
        threadgroup=threads,
    )
    assert_agrees(result, (mx.argsort if gives_indices else mx.sort)(x, axis=1), "exact")


@pytest.mark.exhaustive
def test_sort_in_several_blocks():
    length, blocks, parameters = 9000, 5, ("float", "uint32_t", True, 512, 4)
    x, cuts = random(2, length), blank((2, blocks + 1), "uint32_t")
    runs, spare = ((blank(x.shape, "float"), blank(x.shape, "uint32_t")) for _ in range(2))
    every_block = {"threadgroups": (blocks, 2), "threadgroup": 512}
    dispatch("sort", "mb_block_sort", parameters, x, *runs, length, 1, 1, [2], [length], **every_block)
    for merged in (2, 4, 8):
        sizes = (length, merged, blocks)
        dispatch("sort", "mb_block_partition", parameters, cuts, *runs, *sizes, threadgroups=(1, 2), threadgroup=6)
        dispatch("sort", "mb_block_merge", parameters, cuts, *runs, *spare, *sizes, **every_block)
        runs, spare = spare, runs
    assert_agrees(runs[0], mx.sort(x, axis=1), "exact")
    assert_agrees(runs[1], mx.argsort(x, axis=1), "exact")
