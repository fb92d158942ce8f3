"""Launches a profiled binary with `native/profiler.c` as its observer."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.observer import OBSERVER_WORDS, start_observer
from metalloid.backends.outcome import Outcome
from metalloid.dispatch.model import Dispatch
from metalloid.profile.plan import ProfiledBinary, Space
from metalloid.targets.hardware import Hardware

TALLY = (
    *("visits", "threads", "seen", "lines", "used_bytes", "passes", "conflicts", "collisions", "hottest"),
    *("l1_misses", "l2_bytes", "l2_misses", "slc_misses"),
)

_SOURCE = Path(__file__).with_name("native") / "profiler.c"
_OWN_WORDS = 64
"""Room for what the observer keeps to itself, of which the first says whether it took a sample."""
_LINE_WORDS = 3
_HOT_WORDS = 2 << 12
_LINE_SLOTS = range(1 << 10, 1 << 16)
_MOST_EXACT_LINE_SLOTS = 1 << 21


@dataclass(frozen=True)
class Trace:
    """What the kernel and the observer counted."""

    counters: NDArray[np.uint64]
    tallies: NDArray[np.uint64]
    """By probe, space and the fields of TALLY."""
    object_bytes: NDArray[np.uint64]
    """Read and written, by the accesses whose object only the run could tell."""
    is_sampled: bool


def run_profiled(
    profiled: ProfiledBinary,
    launcher: Launcher,
    dispatch: Dispatch,
    hardware: Hardware,
    groups_in_core: int,
    exact: bool,
) -> tuple[Trace, Outcome | None]:
    plan, line_bytes = profiled.plan, hardware.line_bytes
    rows = [(each.use, each.size, len(Space) if each.space is None else each.space) for each in plan.probes]
    tallies = np.zeros((len(rows), len(Space), len(TALLY)), np.uint64)
    counters, object_bytes = np.zeros(plan.counter_count, np.uint64), np.zeros((len(profiled.spaces), 2), np.uint64)
    slots = 1 << (4 * sum(each.readable for each in dispatch.bindings) // line_bytes).bit_length()
    slots = min(max(slots, _LINE_SLOTS.start), _MOST_EXACT_LINE_SLOTS if exact else _LINE_SLOTS.stop)
    arrays = (
        *(np.array(rows, np.uint64), tallies, counters, np.array(profiled.spaces, np.uint8), object_bytes),
        *(np.zeros(_LINE_WORDS * slots, np.uint64), np.zeros(_HOT_WORDS, np.uint64)),
    )
    settings = (
        *[0] * OBSERVER_WORDS,
        *(array.ctypes.data for array in arrays),
        *(len(rows), plan.counter_count, profiled.board, slots, dispatch.group_count, exact),
        *(line_bytes.bit_length() - 1, hardware.banks),
        *(int(size // line_bytes) for size in (hardware.l1_bytes, hardware.l2_bytes, hardware.slc_bytes)),
        *(groups_in_core, groups_in_core * hardware.cores, -(-math.prod(dispatch.threadgroup) // hardware.simd_width)),
    )
    state = np.array([*settings, *[0] * _OWN_WORDS], np.uint64)
    start_observer(_SOURCE, state.ctypes.data)
    outcome = dispatch.launch(launcher, state.ctypes.data)
    return Trace(counters, tallies, object_bytes, bool(state[len(settings)])), outcome
