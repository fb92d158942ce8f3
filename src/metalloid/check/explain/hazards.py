"""Finds and explains races between dispatches that nothing orders."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import NDArray

from metalloid.check.dispatch import Dispatch, Sources, with_sources
from metalloid.check.engine.footprints import Footprint, Runs, Use
from metalloid.check.engine.memory_map import MemoryMap
from metalloid.check.engine.state import Memory
from metalloid.check.explain.memory_objects import MemoryObject
from metalloid.check.explain.trace_context import TraceContext
from metalloid.check.explain.words import grouped
from metalloid.check.finding import Finding, Related, places

_RACING = {frozenset((Use.WRITE, use)) for use in Use} | {
    frozenset(pair)
    for pair in ((Use.READ, Use.ATOMIC_STORE), (Use.READ, Use.ATOMIC_UPDATE), (Use.ATOMIC_STORE, Use.ATOMIC_UPDATE))
}
_SCOPES = {Memory.DEVICE: "buffers", Memory.TEXTURE: "textures"}
_SITE_BITS = 16
_COLUMNS = _NUMBER, _START, _END, _WRITES = range(4)
_SMALL_GAP = 1 << 14
"""Copying this many bytes more costs less than another copy."""

Range = tuple[int, int]
Choice = NDArray[np.bool_]


@dataclass(frozen=True)
class _Side:
    """What one dispatch did to some memory."""

    footprint: Footprint
    context: TraceContext
    sources: Sources
    owners: object
    """Keeps the memory alive, so that no later array gets its addresses."""

    @cached_property
    def extent(self) -> Range:
        return int(self.footprint.runs.starts[0]), int(self.footprint.runs.ends[-1])

    @property
    def kernel(self) -> str:
        return self.context.program.signature.name

    @property
    def scope(self) -> str:
        return _SCOPES[self.footprint.cluster.members[0].memory]

    def repeats(self, other: "_Side") -> bool:
        own, others = self.footprint, other.footprint
        is_alike = (
            self.extent == other.extent and own.use == others.use and self.context.checked is other.context.checked
        )
        return is_alike and all(map(np.array_equal, vars(own.runs).values(), vars(others.runs).values()))

    def locate(self, address: int) -> tuple[MemoryObject, str]:
        """The parameter that most likely leads to an address, and the part of it that lies there."""
        members = (each for each in self.footprint.cluster.members if 0 <= address - each.address < each.readable)
        writes = self.footprint.use not in (Use.READ, Use.ATOMIC_READ)
        bound = max(members, key=lambda each: (each.may_be_written or not writes, each.address))
        object_ = self.context.memory_object(bound.number)
        return object_, object_.part(address - bound.address)

    def remark(self, site: int, address: int) -> Dispatch:
        """A finding of this side alone, quoted from its own sources: two libraries may use one file name."""
        object_, part = self.locate(address)
        kind = "texture-hazard" if object_.memory == "texture" else "data-race"
        label = f"'{self.kernel}' {self.footprint.use.value} {part}"
        return with_sources([self.context.finding(kind, self.context.site(site), "", label=label)], "", self.sources)


class History:
    """The accesses of the dispatches that no barrier has yet ordered."""

    def __init__(self) -> None:
        self._table = np.empty((0, len(_COLUMNS)), np.int64)
        """A row for each side. An encoder may hold thousands of dispatches, so no loop in Python visits them all."""
        self._sides: dict[int, _Side] = {}
        self._numbers = count()

    def forget(self, scope: str | None) -> None:
        self._remove(np.array([scope in (None, each.scope) for each in self._sides.values()], bool))

    def forget_range(self, start: int, end: int) -> None:
        for side in self._remove(self._meeting(start, end)):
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

    def add(
        self, context: TraceContext, sources: Sources, owners: object, has_changed: Callable[[Runs], bool]
    ) -> Dispatch:
        """Takes a dispatch that has run, and gives its races with those before it."""
        sides = [_Side(footprint, context, sources, owners) for footprint in context.trace.footprints]
        races, news = [], []
        for later in sides:
            near = self._chosen(self._meeting(*later.extent))
            races += [race for earlier in near for race in _races(earlier, later, has_changed)]
            if not any(map(later.repeats, near)):
                news.append(later)
        for side in news:
            self._insert(side)
        return _one_for_each_cause(races)

    def races_with_launch(self, start: int, end: int, kernel: str) -> Dispatch:
        """Those of an indirect dispatch, whose size is read from this range."""
        size, races = Runs(*np.array([[start], [end], [0]], np.int64)), []
        for side in self._chosen(self._meeting(start, end)):
            shared = side.footprint.runs.overlaps(size)[0]
            if len(shared.starts) and frozenset((side.footprint.use, Use.READ)) in _RACING:
                address = int(shared.starts[0])
                half = side.remark(int(shared.sites[0]), address)
                race = replace(
                    _only(half),
                    message=f"data race on {side.locate(address)[0]} between '{side.kernel}' and the launch of "
                    f"'{kernel}'",
                    notes=(f"the indirect dispatch of '{kernel}' takes its size from there, and nothing orders them",),
                    hint=_cure(side.scope),
                    kernel=side.kernel,
                )
                races.append((race, bool(half.allowed)))
        return _one_for_each_cause(races)

    def _insert(self, side: _Side) -> None:
        number = next(self._numbers)
        self._sides[number] = side
        row = np.array([(number, *side.extent, side.footprint.use == Use.WRITE)], np.int64)
        self._table = np.concatenate((self._table, row))

    def _remove(self, choice: Choice) -> list[_Side]:
        numbers, self._table = self._table[choice, _NUMBER].tolist(), self._table[~choice]
        return [self._sides.pop(number) for number in numbers]

    def _chosen(self, choice: Choice) -> list[_Side]:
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


def _races(earlier: _Side, later: _Side, has_changed: Callable[[Runs], bool]) -> Iterator[tuple[Finding, bool]]:
    """Each, and whether a comment accepts it."""
    uses = frozenset((earlier.footprint.use, later.footprint.use))
    if uses not in _RACING:
        return
    shared, earlier_sites = later.footprint.runs.overlaps(earlier.footprint.runs)
    pairs = shared.sites << _SITE_BITS | earlier_sites
    for pair, first in zip(*np.unique(pairs, return_index=True), strict=True):
        runs, address = shared[pairs == pair], int(shared.starts[first])
        halves = later.remark(int(shared.sites[first]), address), earlier.remark(int(earlier_sites[first]), address)
        own, other = map(_only, halves)
        is_blind = uses == {Use.WRITE} and earlier.footprint.is_blind and later.footprint.is_blind
        is_harmless = is_blind and not has_changed(runs)
        object_ = later.locate(address)[0]
        kernels = " and ".join(dict.fromkeys((f"'{earlier.kernel}'", f"'{later.kernel}'")))
        remark = f"{other.label} in an earlier dispatch, and nothing orders the two"
        race = replace(
            own,
            severity="warning" if is_harmless else "error",
            message=f"{own.kind.replace('-', ' ')} on {object_} between concurrent dispatches of {kernels}",
            count=max(int((runs.ends - runs.starts).sum()) // object_.element_size, 1) if object_.element_size else 1,
            related=(
                *own.related,
                Related(other.file, other.line, other.column, remark, other.source_line),
                *other.related,
            ),
            notes=("the value is the same in either order, which is mostly harmless",) * is_harmless,
            hint=_cure(later.scope),
            kernel=later.kernel,
        )
        yield race, any(half.allowed for half in halves)


def _one_for_each_cause(races: Sequence[tuple[Finding, bool]]) -> Dispatch:
    """Races between two lines have one cause."""

    def cause(race: tuple[Finding, bool]) -> object:
        return race[0].message, tuple((place.file, place.line) for place in places(race[0]))

    chosen = [max(group, key=lambda race: race[0].severity == "error") for group in grouped(races, cause).values()]
    findings = tuple(race for race, is_allowed in chosen if not is_allowed)
    return Dispatch(findings, tuple(race for race, is_allowed in chosen if is_allowed))


def _only(half: Dispatch) -> Finding:
    return (*half.findings, *half.allowed)[0]


def _cure(scope: str) -> str:
    return f"put memoryBarrierWithScope:MTLBarrierScope{scope.title()} between the dispatches, or use a serial encoder"


def _view(start: int, end: int) -> NDArray[np.uint8]:
    return np.frombuffer(memoryview((ctypes.c_uint8 * (end - start)).from_address(start)), np.uint8)
