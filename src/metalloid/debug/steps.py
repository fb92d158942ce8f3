"""Reads one thread's lines and variables from a log."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloid.backends import Dim3
from metalloid.debug.log import Log, lanes_of
from metalloid.debug.probes import ITERATION, JUMP, Probe, Scope, Variable
from metalloid.debug.replay import Replay, Seat
from metalloid.debug.state import Kind
from metalloid.debug.values import changes, decode, holds_tiles, show
from metalloid.ir.model import to_signed
from metalloid.ir.signature import Place

_JUMPS = re.compile(r"(return|break|continue|goto)\b")
_WRITES = (Kind.STORE, Kind.ATOMIC)


class Held:
    """The bytes of a variable: in one lane, or in all if it has a `simdgroup_matrix`."""

    def __init__(self, variable: Variable, lane: int, width: int) -> None:
        self.variable, self.lane = variable, lane
        self.lanes = {
            each: bytearray(variable.type.size) for each in (range(width) if holds_tiles(variable.type) else [lane])
        }

    def put(self, lane: int, offset: int, size: int, bits: int) -> None:
        if offset + size <= self.variable.type.size:
            self.lanes[lane][offset : offset + size] = bits.to_bytes(8, "little")[:size]

    def note(self, log: Log, probe: Probe, regular: int, start: int) -> None:
        for lane in self.lanes:
            for leaf, bits in zip(probe.leaves, log.words(probe.words, regular, start, lane), strict=True):
                self.put(lane, leaf.offset, leaf.size, bits)

    def frozen(self) -> _Frozen:
        return _Frozen(
            self.variable,
            bytes(self.lanes[self.lane]),
            [*map(bytes, self.lanes.values())] if len(self.lanes) > 1 else (),
        )


class _Frozen(NamedTuple):
    variable: Variable
    own: bytes
    lanes: Sequence[bytes]

    def value(self, replay: Replay) -> Any:
        """A reference to what the kernel cannot change is shown as that."""
        data = self.variable.type
        if self.variable.is_reference and data.name.endswith("&") and (target := data.element):
            number, offset = replay.resolve(int.from_bytes(self.own, "little"))
            if 0 < number <= len(replay.bound) and number not in replay.pages and offset >= 0:
                raw = replay.contents(number, False)[offset : offset + target.size].tobytes()
                if raw and len(raw) == target.size:
                    return decode(target, (), raw, 0, replay.follow)
        return decode(data, self.lanes, self.own, 0, replay.follow)


class _Variables(Mapping[str, Any]):
    """Decodes only what is asked for."""

    def __init__(self, replay: Replay, held: dict[str, _Frozen]) -> None:
        self._replay, self._held = replay, held

    def __getitem__(self, name: str) -> Any:
        return self._held[name].value(self._replay)

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def __repr__(self) -> str:
        return repr(dict(self))


class Step:
    """One visit of a thread to a line. A line that calls a function has one before the call, and may have one after."""

    def __init__(self, replay: Replay, seat: Seat, frame: _Frame, mask: int) -> None:
        assert frame.place
        self._replay, self._seat, self._place, self._mask = replay, seat, frame.place, mask
        self._assigned: dict[str, Any] = {}
        self._earlier = frame.step
        self._scope = frame.scope
        self._held: dict[Variable, _Frozen] = frame.step._held if frame.step else {}
        self._resumes = False
        """Whether it is the rest of a line, after a call."""
        self.file, self.line, self.function = frame.place.file, frame.place.line, frame.function
        self.caller = frame.caller
        """The step that called its function."""
        self.depth: int = self.caller.depth + 1 if self.caller else 0
        self.number = 0
        """Its position among the thread's steps."""
        self._visits: dict[str, int] = {}

    @cached_property
    def values(self) -> dict[str, Any]:
        """What the line assigned: variables by name, and elements of shared memory as in `out[5]`."""
        return {name: self._value(each) for name, each in self._assigned.items()}

    @property
    def variables(self) -> Mapping[str, Any]:
        """All that are in scope and have been assigned, as they are after the line."""
        assigned = {name: each for name, each in self._assigned.items() if isinstance(each, _Frozen)}
        return _Variables(self._replay, self._visible(self._held) | assigned)

    @property
    def variables_before(self) -> Mapping[str, Any]:
        return _Variables(self._replay, self._visible(self._earlier._held if self._earlier else {}))

    def _visible(self, held: dict[Variable, _Frozen]) -> dict[str, _Frozen]:
        """One in an inner block hides its namesake."""
        inside = (each for each in held if each.scope == self._scope[: len(each.scope)])
        return {each.name: held[each] for each in sorted(inside, key=lambda each: len(each.scope))}

    @property
    def source(self) -> str:
        return self._replay.source_line(self._place).strip()

    @property
    def thread(self) -> Dim3:
        return self._replay.position_of(self._seat)

    @property
    def lanes(self) -> list[int]:
        """Those of the SIMD-group that ran the line together."""
        return list(lanes_of(self._mask))

    def across(self, name: str, simdgroup_only: bool = False) -> dict[Dim3, Any]:
        """A variable that the line assigned, in each thread of the threadgroup that came to the line as often."""
        replay, own = self._replay, self._seat
        if name not in self._assigned:
            raise KeyError(name)
        log = replay.log(range(own.group, own.group + 1), own.gang if simdgroup_only else None)
        code = replay.code
        wanted = code.of_kinds(Kind.LINE, Kind.ENTER, Kind.LEAVE)
        wanted |= [bool(each.variable and each.variable.name == name) for each in code.probes]
        if not isinstance(held := self._assigned[name], _Frozen) or held.variable.is_in_memory:
            wanted |= code.of_kinds(*_WRITES)
        found = {}
        for seat in replay.seats(own.group):
            if not simdgroup_only or seat.gang == own.gang:
                visits = (
                    each
                    for each in walk(replay, log, seat, wanted)
                    if (each.file, each.line) == (self.file, self.line) and name in each._assigned
                )
                for step in islice(visits, self._visits[name], self._visits[name] + 1):
                    found[step.thread] = step._value(step._assigned[name])
        return found

    def _changes(self) -> list[tuple[str, Any]]:
        """Its values, for people to read."""
        before = self.variables_before
        return [each for name, value in self.values.items() for each in changes(name, before.get(name), value)]

    def _value(self, held: Any) -> Any:
        return held.value(self._replay) if isinstance(held, _Frozen) else held

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {show(value)}" for name, value in self.values.items())
        return f"<{self.file}:{self.line}{' ' * bool(values)}{values}>"


class _Frame:
    def __init__(self, function: str, caller: Step | None) -> None:
        self.function, self.caller = function, caller
        self.place: Place | None = None
        self.scope: Scope = ()
        self.changed: dict[str, Held] = {}
        """Its variables in memory that the functions which it calls have written."""
        self.step: Step | None = None


def walk(replay: Replay, log: Log, seat: Seat, wanted: NDArray[np.bool_] | None = None) -> Iterator[Step]:
    if wanted is None:
        wanted = replay.code.of_kinds(Kind.LINE, Kind.ENTER, Kind.LEAVE, Kind.ASSIGN, *_WRITES)
    visits: dict[tuple[str, int, str], int] = {}
    for number, step in enumerate(_Walk(replay, log, seat).run(wanted)):
        step.number = number
        for name in step._assigned:
            step._visits[name] = visits[step.file, step.line, name] = visits.get((step.file, step.line, name), -1) + 1
        yield step


class _Walk:
    def __init__(self, replay: Replay, log: Log, seat: Seat) -> None:
        self.replay, self.log, self.seat = replay, log, seat
        self.frames = [_Frame("", None)]
        self.step: Step | None = None
        self.held: dict[Variable, Held] = {}
        self.stored: dict[int, Held] = {}
        """Those in memory, by object."""

    def run(self, wanted: NDArray[np.bool_]) -> Iterator[Step]:
        probes = self.replay.code.probes
        for number, _, _, regular, mask, start in map(
            np.void.item, self.log.of_lane(self.seat.gang, self.seat.lane, wanted)
        ):
            probe, frame = probes[number], self.frames[-1]
            if probe.kind is Kind.LINE:
                assert probe.place
                is_same = self.step and (self.step.file, self.step.line) == (probe.place.file, probe.place.line)
                if (is_same and probe.name != ITERATION) or (probe.name == JUMP and not self.is_jump(probe.place)):
                    continue
                yield from self.close()
                frame.place, frame.scope = probe.place, probe.scope
                self.open(mask, resumes=False)
            elif probe.kind is Kind.ENTER:
                yield from self.close()
                self.frames.append(_Frame(probe.name, frame.step))
            elif probe.kind is Kind.LEAVE:
                yield from self.close()
                self.frames.pop()
                if changed := self.frames[-1].changed:
                    self.open(mask).update(changed)
                    changed.clear()
            elif probe.kind is Kind.ASSIGN:
                self.assign(probe, regular, start, mask)
            else:
                self.write(probe, regular, start, mask)
        yield from self.close()

    def is_jump(self, place: Place) -> bool:
        return bool(_JUMPS.match(self.replay.source_line(place), place.column - 1))

    def open(self, mask: int, resumes: bool = True) -> dict[str, Any]:
        """Gives what the step has assigned. Before any line, that goes nowhere."""
        frame = self.frames[-1]
        if not self.step and frame.place:
            self.step = frame.step = Step(self.replay, self.seat, frame, mask)
            self.step._resumes = resumes
        return self.step._assigned if self.step else {}

    def close(self) -> Iterator[Step]:
        step, self.step = self.step, None
        if step:
            variables = [each.variable for each in step._assigned.values() if isinstance(each, Held)]
            # What is written through a reference has the reference's name.
            hidden = {
                each.name
                for each in variables
                if each.function != step.function and any(v.is_reference for v in variables)
            }
            step._assigned = {
                name: each.frozen() if isinstance(each, Held) else each
                for name, each in step._assigned.items()
                if name not in hidden
            }
            frozen = (each for each in step._assigned.values() if isinstance(each, _Frozen))
            if own := {each.variable: each for each in frozen if each.variable.function == step.function}:
                step._held = step._held | own
            yield step

    def assign(self, probe: Probe, regular: int, start: int, mask: int) -> None:
        variable = probe.variable
        assert variable
        if variable not in self.held:
            self.held[variable] = Held(variable, self.seat.lane, self.log.width)
        self.held[variable].note(self.log, probe, regular, start)
        self.open(mask)[variable.name] = self.held[variable]

    def write(self, probe: Probe, regular: int, start: int, mask: int) -> None:
        replay, log = self.replay, self.log
        number, offset, bits, *wrote = log.words(probe.words, regular, start, self.seat.lane)
        if variable := replay.variable_of(number):
            if number not in self.stored:
                self.stored[number] = Held(variable, self.seat.lane, log.width)
            self.held[variable] = held = self.stored[number]
            for lane in (each for each in held.lanes if mask >> each & 1):
                _, offset, bits, *_ = log.words(probe.words, regular, start, lane)
                held.put(lane, offset, probe.size, bits)
            if variable.function != self.frames[-1].function:
                for owner in [each for each in self.frames if each.function == variable.function][-1:]:
                    owner.changed[variable.name] = held
            assigned = self.open(mask)
            if not isinstance(known := assigned.get(variable.name), Held) or known.variable.is_in_memory:
                assigned[variable.name] = held
        elif all(wrote) and replay.is_shown(number):
            self.open(mask).update(
                replay.memory_of(number).accessed(to_signed(offset, 64), probe.size, bits, probe.name)
            )


class Barrier(NamedTuple):
    """Threadgroup memory as the threads left a barrier. What nothing had written is zero."""

    file: str
    line: int
    memory: dict[str, NDArray[Any]]


def barriers(replay: Replay, log: Log) -> Iterator[Barrier]:
    memories = {number: np.zeros(replay.memories[number].size, np.uint8) for number in replay.shared}
    probes, place = replay.code.probes, None
    wanted = replay.code.of_kinds(Kind.BARRIER, Kind.LINE, *_WRITES)
    for number, _, _, regular, mask, start in map(np.void.item, log.records[wanted[log.records["probe"]]]):
        probe = probes[number]
        if probe.kind is Kind.LINE:
            place = probe.place if probe.name != JUMP else place
        elif probe.kind is Kind.BARRIER:
            assert place
            arrays = {
                replay.memories[each].name: replay.memories[each].array(data.copy()) for each, data in memories.items()
            }
            yield Barrier(place.file, place.line, arrays)
        else:
            for lane in lanes_of(mask):
                object_, offset, bits, *wrote = log.words(probe.words, regular, start, lane)
                if object_ in memories and all(wrote) and offset + probe.size <= len(memories[object_]):
                    memories[object_].data[offset : offset + probe.size] = bits.to_bytes(8, "little")[: probe.size]
