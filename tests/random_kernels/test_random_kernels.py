"""A seeded sample of random kernels agrees with the oracle. `python -m tests.random_kernels` runs more."""

from collections.abc import Iterator
from contextlib import closing

import pytest

from tests.random_kernels import oracle
from tests.random_kernels import syntax as s
from tests.random_kernels.comparison import (
    GANG_WIDTHS,
    TARGETS,
    Configuration,
    Sandbox,
    checked_configurations,
    configurations,
)
from tests.random_kernels.generator import generate

SEEDS = range(120)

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
}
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
}


def sampled_configuration(seed: int, program: s.Program) -> Configuration:
    """Many kernels in one configuration each find more, in the same time, than a few in all."""
    options = configurations(program)
    return options[seed % len(options)]


@pytest.fixture(scope="module")
def sandbox() -> Iterator[Sandbox]:
    with closing(Sandbox()) as sandbox:
        yield sandbox


@pytest.mark.parametrize("seed", SEEDS)
def test_kernel_agrees_with_the_oracle(seed: int, sandbox: Sandbox) -> None:
    program = generate(seed).program
    failures = sandbox.compare(program, [sampled_configuration(seed, program)])
    assert not failures, f"to reduce it: python -m tests.random_kernels --shrink {seed}"


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_checker_raises_no_false_alarm_and_changes_no_value(seed: int, sandbox: Sandbox) -> None:
    program = generate(seed).program
    failures = sandbox.compare(program, checked_configurations(program)[-1 + seed % 2 :][:1])
    assert not failures, f"to reduce it: python -m tests.random_kernels --checked --shrink {seed}"


def test_sample_runs_every_feature() -> None:
    events, styles = set(), set()
    for seed in SEEDS:
        program, own_styles = generate(seed)
        events |= oracle.run(program, sampled_configuration(seed, program).simd_width).events
        styles |= own_styles
    assert EVENTS - events == set()
    assert {f"{kind}: {name}" for kind, names in STYLES.items() for name in names.split(", ")} - styles == set()


def test_sample_has_every_configuration_and_shape_of_dispatch() -> None:
    programs = {seed: generate(seed).program for seed in SEEDS}
    widths = [*((width, None) for width in TARGETS), *((32, width) for width in GANG_WIDTHS)]
    assert {sampled_configuration(*item) for item in programs.items()} == {
        Configuration(*pair, guards) for pair in widths for guards in (True, False)
    }
    assert 0.35 < sum(map(s.sees_simd_width, programs.values())) / len(SEEDS) < 0.65

    def shape(dispatch: s.Dispatch) -> tuple[int, str]:
        dimensions = max((axis + 1 for axis in range(3) if dispatch.grid[axis] > 1), default=1)
        partial = any(threads % size for threads, size in zip(dispatch.grid, dispatch.threadgroup, strict=True))
        return dimensions, "threadgroups" if dispatch.by_threadgroups else "partial" if partial else "threads"

    assert {shape(program.dispatch) for program in programs.values()} == {
        (dimensions, kind) for dimensions in (1, 2, 3) for kind in ("threadgroups", "partial", "threads")
    }
