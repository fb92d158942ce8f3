"""A seeded sample of random kernels agrees with the oracle. `python -m tests.random_kernels` runs more."""

from collections.abc import Iterator
from contextlib import closing

import pytest

from tests.random_kernels import oracle
from tests.random_kernels import syntax as s
from tests.random_kernels.comparison import NAN_BITS, Sandbox
from tests.random_kernels.configurations import GANG_WIDTHS, MODES, TARGETS, Configuration, rotated_configurations
from tests.random_kernels.generator import generate

SEEDS = range(130)

EVENTS = {
    *(f"divergent {what}" for what in ("if", "for", "while", "do", "&&", "||", "?:")),
    *(f"divergent choice of {space} pointer" for space in ("device", "thread", "threadgroup")),
    *("if", "for", "while", "do", "break", "continue", "early return", "fall-through"),
    *("barrier", "barrier in a loop", "barrier in a function", "barrier after a return"),
    *(f"simd_{name}" for name in ("sum", "min", "max", "and", "or", "xor", "ballot", "any", "all", "shuffle")),
    *("simd_prefix_inclusive_sum", "simd_prefix_exclusive_sum", "simd_broadcast_first", "simd_shuffle_xor"),
    *("quad_sum", "quad_shuffle", "lane function under divergence"),
    *("array", "struct", "vector", "dynamic index of a private array", "dynamic index of a private vector"),
    *("call", "noinline call", "recursion", "reference argument", "device atomic", "threadgroup atomic"),
    *(f"{bits}-bit element" for bits in (8, 16, 32, 64)),
    *("simdgroup_barrier", "stray read", "stray write", "atomic_exchange", "atomic_compare_exchange_weak"),
    *(f"simdgroup_{name}" for name in ("load", "store", "multiply", "multiply_accumulate")),
    *("texture_read", "texture_sample", "texture_write"),
    *("lambda", "template", "method", "divergent function pointer"),
    *("real float", "oversized shift", "race", "barrier beside a noinline call"),
}
RUNS = (
    "runs, runs at an offset, gaps, rows, run-time step, planes, split into rows, split and interleaved, "
    "split and transposed, backwards, image"
)
STYLES = {
    "read": "contiguous, constant offset, uniform offset, sum, strided, uniform stride, row, reversed, clamped, "
    "limited, quotient, remainder, uniform quotient, uniform remainder, xor, and, or, shift, narrowed, wrapping, "
    "uniform, gather, chosen, vector",
    "write": "constant offset, uniform offset, uniform stride, reversed, rotated, scattered, xor, split, by group, "
    "transposed, permuted, vector, several, one thread of a group, exchanged through device memory",
    "tile": "first, last, remainder, limited, own, reversed, rotated, halved",
    "bound": "plain, signed, unsigned, shifted, negative, scaled, wrapping",
    "pointer": "in an array, advanced in a loop, counts a loop",
    "loop": "strided by the grid or the group, tree reduction",
    "load": f"{RUNS}, overlapping, shared, any",
    "store": RUNS,
    "wrap": "remainder, mask, xor, narrowed, limited",
    "view": "cast, blocks, packed struct",
    "run": "constant length, uniform length, divergent length",
    "long row": "sparse, looked up, written",
    "stray": "before the start",
    "transfer": "read, fill, copy, update, load all and then store, through threadgroup memory",
    "matrix": "plain, not transposed, transposed, transposed at run time, constant stride, run-time stride, "
    "an array in a loop, a product as a factor, chosen by an index, copied, chosen, swapped, restored, staged, "
    "an element read, an element written, through threadgroup memory, carried through a loop, in some SIMD-groups, "
    "passed to a function",
    "vector": "operator, with a scalar, divided, function, bit function, converted, swizzled, chosen, same bits, "
    "across lanes, rotated, written through a swizzle, float arithmetic, half arithmetic, bfloat arithmetic, fma, dot",
    "small matrix": "times a vector, after a vector, transposed, a column",
    "atomic": "a thread's own, tickets",
    "real": "sum, product, product in a sum, two products in a sum, negated product, quotient, converted, chosen, "
    "through a call, from an integer, exact function, sign copied, library function, dot, across lanes, "
    "steers a branch",
    "real test": "compared, compared with zero, bits of zero, bits of a class, classified",
    "real to integer": "converted, bits, tested",
    "product": "used at once, used in a branch, used in a loop",
    "edge": "literal, variable, const variable, function constant, argument, converted, shifted, wrapping, negated, "
    "in a function, narrowed or widened, real",
    "address": "distance, compared as integers, compared as pointers, alignment tested, overlapping buffers",
    "round trip": "moved, tagged, in an array, through memory, through a call",
    "wide": "a bit, near a multiple of 2^40, near a host address",
    "union": "private, in a buffer",
    "ordered by": "a reduction, a shuffle, a vote",
    "ordered": "device memory",
    "race": "between SIMD-groups",
}


@pytest.fixture(scope="module")
def sandbox() -> Iterator[Sandbox]:
    with closing(Sandbox()) as sandbox:
        yield sandbox


@pytest.mark.parametrize("seed", SEEDS)
def test_kernel_agrees_with_the_oracle(seed: int, sandbox: Sandbox) -> None:
    program = generate(seed).program
    failures = [
        each for each in sandbox.compare(program, rotated_configurations(seed, program)) if each.kind != NAN_BITS
    ]
    assert not failures, f"to reduce it: python -m tests.random_kernels --rotate --shrink {seed}"


def test_a_longer_run_is_well_defined_and_has_every_feature() -> None:
    events, styles = set(), set()
    for seed in range(780):
        program, own_styles = generate(seed)
        events |= oracle.run(program, rotated_configurations(seed, program)[0].simd_width).events
        styles |= own_styles
    assert EVENTS - events == set()
    assert {f"{kind}: {name}" for kind, names in STYLES.items() for name in names.split(", ")} - styles == set()


def test_sample_has_every_configuration_and_shape_of_dispatch() -> None:
    programs = {seed: generate(seed).program for seed in SEEDS}
    widths = [*((width, None) for width in TARGETS), *((32, width) for width in GANG_WIDTHS)]
    assert {each for item in programs.items() for each in rotated_configurations(*item)} >= {
        *(Configuration(*pair, guards) for pair in widths for guards in (True, False)),
        *(Configuration(32, None, True, mode) for mode in MODES),
        Configuration(64, None, True, "checked"),
    }
    assert 0.35 < sum(map(s.sees_simd_width, programs.values())) / len(SEEDS) < 0.7

    def shape(dispatch: s.Dispatch) -> tuple[int, str]:
        dimensions = max((axis + 1 for axis in range(3) if dispatch.grid[axis] > 1), default=1)
        partial = any(threads % size for threads, size in zip(dispatch.grid, dispatch.threadgroup, strict=True))
        return dimensions, "threadgroups" if dispatch.by_threadgroups else "partial" if partial else "threads"

    assert {shape(program.dispatch) for program in programs.values()} == {
        (dimensions, kind) for dimensions in (1, 2, 3) for kind in ("threadgroups", "partial", "threads")
    }
