"""Operations on each element: activations, arithmetic with broadcasting, and conversions."""

import math

from tests.real.dispatching import ceiling, power_of_two
from tests.real.llama_cpp.host import arguments, constants, dispatch, macro
from tests.real.llama_cpp.tensors import QUANTISED_TYPES, block_size, output

_THREADS = 256


def unary(operation, x, **fields):
    width = 4 if x.ne[0] % 4 == 0 else 1
    length, is_flat = x.ne[0] // width, x.data.size < 32768
    threads = min(_THREADS, x.data.size // width if is_flat else length)
    result = output(*x.data.shape, type=x.type)
    dispatch(
        "unary",
        f"unary_{x.type}_{x.type}" + "_4" * (width == 4),
        *(arguments("unary", result, x, ne00=length, ne0=length, **fields), x, result),
        constants=constants("UNARY", {0: macro(f"OP_UNARY_NUM_{operation.upper()}"), 1: is_flat}),
        groups=ceiling(x.data.size // width, threads) if is_flat else (ceiling(length, threads) * x.ne[1], *x.ne[2:]),
        threads=threads,
    )
    return result


def gated(operation, gate, x, **fields):
    threads = min(_THREADS, x.ne[0])
    result = output(*x.data.shape)
    groups = (ceiling(x.ne[0], threads), math.prod(x.ne[1:]))
    args = arguments("glu", result, gate, x, **fields)
    dispatch("unary", f"{operation}_f32", args, gate, x, result, groups=groups, threads=threads)
    return result


def binary(operation, a, b):
    """`b` is repeated to the shape of `a`."""
    width = 4 if a.ne[0] % 4 == b.ne[0] % 4 == 0 else 1
    length, by_one_row = a.ne[0] // width, math.prod(b.ne[1:]) == 1 and a.data.size < 65536
    threads = min(_THREADS, length) if by_one_row else power_of_two(ceiling(length, 2), most=_THREADS)
    code = ("add", "subtract", "multiply", "divide").index(operation)
    result = output(*a.data.shape, type=a.type)
    dispatch(
        "binbcast",
        f"bin_fuse_{a.type}_{b.type}_{a.type}" + "_4" * (width == 4),
        *(arguments("bin", result, a, b, ne00=length, ne10=b.ne[0] // width, ne0=length), a, b, result),
        constants=constants("BIN", {0: code, 1: 1, 2: by_one_row, 3: a.ne[0] != b.ne[0]}),
        groups=(ceiling(length, threads), math.prod(a.ne[1:])) if by_one_row else a.ne[1:],
        threads=threads,
    )
    return result


def convert(x, type):
    """For rows that need at most 256 threads."""
    steps = x.ne[0] // (16 if x.type in QUANTISED_TYPES else block_size(type)[0])
    is_quantised = x.type in QUANTISED_TYPES or type in QUANTISED_TYPES
    rows = 1 if is_quantised else min(x.ne[1], _THREADS // steps)
    result = output(*x.values.shape, type=type)
    dispatch(
        "quantize",
        f"cpy_{x.type}_{type}",
        *(arguments("cpy", result, x, nk0=steps, ne0=x.ne[0]), x, result),
        groups=(ceiling(x.ne[1], rows), *x.ne[2:]),
        threads=(steps, rows),
    )
    return result
