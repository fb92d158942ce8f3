"""Launches a profiled binary with `native/profiler.c` as its observer."""

import ctypes
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.observer import start_observer
from metalloid.backends.outcome import Outcome
from metalloid.dispatch.model import Dispatch
from metalloid.profile import state
from metalloid.profile.plan import ProfiledBinary, Space
from metalloid.targets.hardware import Hardware

TALLY = tuple(name for name, *_ in state.Tally._fields_)

_SOURCE = Path(__file__).with_name("native") / "profiler.c"
_LINE_SLOTS = range(1 << 10, 1 << 16)
_MOST_EXACT_LINE_SLOTS = 1 << 21


@dataclass(frozen=True)
class Trace:
    """What the kernel and the observer counted."""

    counters: NDArray[np.uint64]
    tallies: NDArray[np.uint64]
    """By probe, space, part of the sample and the fields of TALLY."""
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
    tallies = np.zeros((len(rows), len(Space), state.PARTS, len(TALLY)), np.uint64)
    counters, object_bytes = np.zeros(plan.counter_count, np.uint64), np.zeros((len(profiled.spaces), 2), np.uint64)
    slots = 1 << (4 * sum(each.readable for each in dispatch.bindings) // line_bytes).bit_length()
    slots = min(max(slots, _LINE_SLOTS.start), _MOST_EXACT_LINE_SLOTS if exact else _LINE_SLOTS.stop)
    arrays: dict[str, NDArray[np.generic]] = {
        "probes": np.array(rows, np.uint64),
        "tallies": tallies,
        "counters": counters,
        "spaces": np.array(profiled.spaces, np.uint8),
        "object_bytes": object_bytes,
        "lines": np.zeros(ctypes.sizeof(state.Line) * slots, np.uint8),
        "hot": np.zeros(ctypes.sizeof(state.Hot) * state.HOT_SLOTS, np.uint8),
    }
    profiler = state.Profiler(
        **{name: array.ctypes.data for name, array in arrays.items()},
        probe_count=len(rows),
        counter_count=plan.counter_count,
        board=profiled.board,
        line_slots=slots,
        group_count=dispatch.group_count,
        is_exact=exact,
        line_shift=line_bytes.bit_length() - 1,
        banks=hardware.banks,
        l1_lines=int(hardware.l1_bytes // line_bytes),
        l2_lines=int(hardware.l2_bytes // line_bytes),
        slc_lines=int(hardware.slc_bytes // line_bytes),
        groups_in_core=groups_in_core,
        groups_in_gpu=groups_in_core * hardware.cores,
        gangs_in_group=-(-math.prod(dispatch.threadgroup) // hardware.simd_width),
    )
    start_observer(_SOURCE, ctypes.addressof(profiler))
    outcome = dispatch.launch(launcher, ctypes.addressof(profiler))
    return Trace(counters, tallies, object_bytes, bool(profiler.is_sampled)), outcome
