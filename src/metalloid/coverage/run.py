"""Launches a kernel whose statements are marked, with `native/coverage.c` as its observer."""

from pathlib import Path

import numpy as np

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.observer import Launch, start_observer

_SOURCE = Path(__file__).with_name("coverage.c")
_OBSERVER_WORDS = 7


def run_covered(launcher: Launcher, launch: Launch, marks: int) -> tuple[dict[int, int], bool]:
    """The threads at each mark that any reached, and whether the time ran out."""
    state = np.zeros(_OBSERVER_WORDS + marks, np.uint64)
    start_observer(_SOURCE, state.ctypes.data)
    outcome = launcher(*launch, state.ctypes.data)
    counts = state[_OBSERVER_WORDS:]
    (reached,) = counts.nonzero()
    is_late = outcome is not None and outcome.stop is not None and outcome.stop.reason == "timeout"
    return dict(zip(reached.tolist(), counts[reached].tolist(), strict=True)), is_late
