"""Finds races between dispatches that nothing orders."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from metalloid.check.engine.footprints import Footprint, Runs, Use
from metalloid.check.engine.memory_map import MemoryMap

_RACING = {frozenset((Use.WRITE, use)) for use in Use} | {
    frozenset(pair)
    for pair in ((Use.READ, Use.ATOMIC_STORE), (Use.READ, Use.ATOMIC_UPDATE), (Use.ATOMIC_STORE, Use.ATOMIC_UPDATE))
}
_SCOPES = {"device": "buffers", "texture": "textures"}
_COLUMNS = _NUMBER, _START, _END, _WRITES = range(4)
_SMALL_GAP = 1 << 14
"""Copying this many bytes more costs less than another copy."""

Range = tuple[int, int]
Choice = NDArray[np.bool_]


@dataclass(frozen=True)
class Side:
    """What one dispatch did to some memory."""

    footprint: Footprint
    context: Any
    """The dispatch's trace context. It keeps the memory alive, so that no later array gets its addresses."""

    @cached_property
    def extent(self) -> Range:
        return int(self.footprint.runs.starts[0]), int(self.footprint.runs.ends[-1])

    @property
    def scope(self) -> str:
        return _SCOPES[self.footprint.cluster.members[0].memory]

    def repeats(self, other: "Side") -> bool:
        own, others = self.footprint, other.footprint
        is_alike = (
            self.extent == other.extent and own.use == others.use and self.context.checked is other.context.checked
        )
        return is_alike and all(map(np.array_equal, vars(own.runs).values(), vars(others.runs).values()))

    def races_with(self, use: Use) -> bool:
        return frozenset((self.footprint.use, use)) in _RACING


class History:
    """The accesses of the dispatches that no barrier has yet ordered."""

    def __init__(self) -> None:
        self._table = np.empty((0, len(_COLUMNS)), np.int64)
        """A row for each side. An encoder may hold thousands of dispatches, so no loop in Python visits them all."""
        self._sides: dict[int, Side] = {}
        self._numbers = count()
        self.launch_reads: list[Range] = []
        """Where the next dispatch takes its size from."""

    def forget(self, scope: str | None) -> None:
        if self._sides:  # A plain run has none, and many barriers.
            self._remove(np.array([scope in (None, each.scope) for each in self._sides.values()], bool))

    def forget_range(self, start: int, end: int) -> None:
        for side in self._remove(self._meeting(start, end)) if self._sides else ():
            if len((runs := side.footprint.runs.without(start, end)).starts):
                self._insert(replace(side, footprint=replace(side.footprint, runs=runs)))

    def watch_writes(self, memory: MemoryMap) -> Callable[[Runs], bool]:
        """Called before a dispatch. The result tells, after it, whether bytes that were written before have changed."""
        outputs = [(each.address, each.address + each.length) for each in memory.bound.values() if each.may_be_written]
        shared = {extent for output in outputs for extent in self._written(*output)}
        before = {extent: _view(*extent).copy() for extent in shared}

        def has_changed(runs: Runs) -> bool:
            for (start, end), content in before.items():
                changes = start + np.flatnonzero(_view(start, end) != content)
                if (np.searchsorted(changes, runs.starts) != np.searchsorted(changes, runs.ends)).any():
                    return True
            return False

        return has_changed

    def add(self, sides: list[Side]) -> list[tuple[Side, Side]]:
        """Takes a dispatch that has run. Gives the earlier and the later side of each pair that races if they meet."""
        pairs, news = [], []
        for later in sides:
            near = self._chosen(self._meeting(*later.extent))
            pairs += [(earlier, later) for earlier in near if earlier.races_with(later.footprint.use)]
            if not any(map(later.repeats, near)):
                news.append(later)
        for side in news:
            self._insert(side)
        return pairs

    def take_launch_races(self) -> Iterator[tuple[Side, Runs]]:
        """The writes to the size of an indirect dispatch."""
        ranges, self.launch_reads = self.launch_reads, []
        for start, end in ranges:
            size = Runs(*np.array([[start], [end], [0]], np.int64))
            for side in self._chosen(self._meeting(start, end)):
                if side.races_with(Use.READ) and len((shared := side.footprint.runs.overlaps(size)[0]).starts):
                    yield side, shared

    def _insert(self, side: Side) -> None:
        number = next(self._numbers)
        self._sides[number] = side
        row = np.array([(number, *side.extent, side.footprint.use == Use.WRITE)], np.int64)
        self._table = np.concatenate((self._table, row))

    def _remove(self, choice: Choice) -> list[Side]:
        numbers, self._table = self._table[choice, _NUMBER].tolist(), self._table[~choice]
        return [self._sides.pop(number) for number in numbers]

    def _chosen(self, choice: Choice) -> list[Side]:
        return [self._sides[number] for number in self._table[choice, _NUMBER].tolist()]

    def _meeting(self, start: int, end: int) -> Choice:
        return (self._table[:, _START] < end) & (self._table[:, _END] > start)

    def _written(self, start: int, end: int) -> list[Range]:
        """Ranges between these addresses that cover all writes. Those that lie close are joined."""
        rows = self._table[self._meeting(start, end) & (self._table[:, _WRITES] > 0)]
        starts, ends = (np.sort(rows[:, column].clip(start, end)) for column in (_START, _END))
        gaps = np.flatnonzero(starts[1:] > ends[:-1] + _SMALL_GAP)
        return (
            list(zip(starts[[0, *(gaps + 1)]].tolist(), ends[[*gaps, -1]].tolist(), strict=True)) if len(rows) else []
        )


class Witness(Protocol):
    """Hears of the dispatches of a command buffer, to check the host's part in them."""

    def follows(self, dispatch: Any) -> bool:
        """Whether it needs the footprints."""

    def judge(self, context: Any) -> list[Any]:
        """Gives further findings, from the trace context."""


class _Thread(threading.local):
    history: History | None = None
    """That of its open `metalloid.concurrent` block."""
    witness: Witness | None = None


this_thread = _Thread()


def _view(start: int, end: int) -> NDArray[np.uint8]:
    return np.frombuffer(memoryview((ctypes.c_uint8 * (end - start)).from_address(start)), np.uint8)
