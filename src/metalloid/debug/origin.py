"""Where an element's value came from."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metalloid.backends import Dim3
from metalloid.debug.log import Log
from metalloid.debug.replay import Replay, Seat
from metalloid.debug.slices import Slice
from metalloid.debug.state import Kind
from metalloid.debug.steps import Held
from metalloid.debug.values import for_json, show
from metalloid.errors import TraceError
from metalloid.ir.model import to_signed
from metalloid.ir.signature import DataType, Place
from metalloid.wording import counted, printable, table

_MOST_LINES_SHOWN = 50
_MOST_RUNS_SHOWN = 8
_MOST_SOURCE = 100
_MOST_EARLIER_SHOWN = 3


class Link(NamedTuple):
    """A value on the way to an element. It is the last of the `times` that its line gave that variable one."""

    thread: Dim3
    file: str
    line: int
    source: str
    name: str
    value: Any
    action: str
    """"assigned", "read" or "written"."""
    times: int
    is_index: bool
    """Whether it only went into an address or a choice."""


class Origin:
    """The last write to an element. What lies behind it is worked out when it is first asked for."""

    def __init__(
        self, replay: Replay, number: int, index: int, group: int, find_earlier: Callable[[str, int], "Origin | None"]
    ) -> None:
        memory = replay.bound[number - 1]
        self._replay, self._find_earlier = replay, find_earlier
        self._question = replay, number, index * memory.dtype.itemsize, memory.dtype.itemsize, group
        self._slice = Slice(*self._question, steering=False)
        log, hits = self._slice.log, self._slice.hits
        if not hits.any():
            raise TraceError(f"{memory.name}[{index}] is not written when it is replayed: check the kernel for a race")
        at = int(hits.nonzero()[0][-1])
        self._seat = Seat(group, int(log.records[at]["gang"]), int(hits[at]).bit_length() - 1)
        place = _place(log, at)
        self.kernel, self.name, self.index = replay.before.name, memory.name, index
        self.thread = replay.position_of(self._seat)
        self.file, self.line, self.source = place.file, place.line, replay.source_line(place).strip()
        self.value = memory.element(replay.contents(number, True), index)

    @cached_property
    def inputs(self) -> dict[str, list[int]]:
        """The elements that the value was computed from, as they were before the dispatch."""
        return self._slice.inputs()

    @cached_property
    def indexed_by(self) -> dict[str, list[int]]:
        """The further elements that gave an index on the way, or chose between two values."""
        found = {
            name: np.setdiff1d(each, self.inputs.get(name, ()), True).tolist()
            for name, each in self._steered.inputs().items()
        }
        return {name: each for name, each in found.items() if each}

    @cached_property
    def earlier(self) -> dict[str, "Origin"]:
        """For each buffer among the inputs, the origin of the first of them, if an earlier dispatch wrote it."""
        found = ((name, self._find_earlier(name, indices[0])) for name, indices in self.inputs.items())
        return {name: origin for name, origin in found if origin}

    @cached_property
    def chain(self) -> list[Link]:
        """The values that led to it within the writer's threadgroup, from the last to the first."""
        log, direct, hits = self._steered.log, self._slice.hits, self._steered.hits
        numbers = log.records["probe"]
        positions = (
            (hits != 0) & log.code.of_kinds(Kind.ASSIGN, Kind.LOAD, Kind.STORE, Kind.ATOMIC)[numbers]
        ).nonzero()[0][::-1]
        lanes = np.unpackbits(hits[positions].view(np.uint8)).reshape(-1, 64).sum(1)
        _, firsts, groups = np.unique(numbers[positions], return_index=True, return_inverse=True)
        counts = np.bincount(groups, lanes)
        links: dict[tuple[str, int, str, str], Link] = {}
        for at, count in sorted(zip(positions[firsts].tolist(), counts.tolist(), strict=True), reverse=True):
            if link := self._link(log, at, int(direct[at] or hits[at]), int(count), not direct[at]):
                known = links.get(key := (link.file, link.line, link.name.partition("[")[0], link.action))
                links[key] = known._replace(times=known.times + link.times) if known else link
        return list(links.values())

    @cached_property
    def _steered(self) -> Slice:
        return Slice(*self._question, steering=True)

    def _link(self, log: Log, at: int, lanes: int, count: int, is_index: bool) -> Link | None:
        replay, records = self._replay, log.records
        lane = self._seat.lane if lanes >> self._seat.lane & 1 else lanes.bit_length() - 1
        probe, action = log.code.probes[records[at]["probe"]], "assigned"
        if variable := probe.variable:
            held = Held(variable, lane, log.width)
            for each in _run_around(log, at):
                number, _, _, regular, _, start = records[each].item()
                held.note(log, log.code.probes[number], regular, start)
            name, value = variable.name, held.frozen().value(replay)
            if len(fresh := {probe.leaves[each.output] for each in probe.edges}) == 1:
                name, value = _member_at(name, value, variable.type, fresh.pop().offset)
        else:
            number, offset, bits, *_ = log.words_at(at, lane)
            if replay.is_shown(number):
                action = "read" if probe.kind is Kind.LOAD else "written"
            elif probe.kind is Kind.LOAD or not replay.variable_of(number):
                return None
            name, value = next(replay.memory_of(number).accessed(to_signed(offset, 64), probe.size, bits, probe.name))
            if (
                probe.size == 8
                and (owner := replay.variable_of(number))
                and (owner.type.element or owner.type).kind == "pointer"
            ):
                value = replay.follow(bits)
        place, thread = _place(log, at), replay.position_of(Seat(self._seat.group, int(records[at]["gang"]), lane))
        return Link(
            thread, place.file, place.line, replay.source_line(place).strip(), name, value, action, count, is_index
        )

    def to_dict(self, depth: int = _MOST_EARLIER_SHOWN) -> dict[str, Any]:
        names = "kernel", "name", "index", "thread", "file", "line", "source", "value"
        return {
            **{name: for_json(getattr(self, name)) for name in names},
            "inputs": self.inputs,
            "indexed_by": self.indexed_by,
            "chain": [for_json(link._asdict()) for link in self.chain],
            "earlier": {name: each.to_dict(depth - 1) for name, each in self.earlier.items()} if depth else {},
        }

    def to_text(self, depth: int = _MOST_EARLIER_SHOWN) -> str:
        return "\n".join(self._lines(depth))

    def _summary(self) -> list[str]:
        element = f"{self.name}[{self.index}] = {show(self.value)}"
        lines = [f"{element} was written by thread {self.thread} at {self.file}:{self.line}"]
        lines.append(f"It was computed from {summarise(self.inputs) or 'no element of any buffer'}.")
        lines += [f"Its indices and choices came from {summarise(self.indexed_by)}."] * bool(self.indexed_by)
        return list(map(printable, lines))

    def _lines(self, depth: int) -> Iterator[str]:
        yield from self._summary()
        yield "On the way, from the last value to the first:"
        rows = self._rows()
        yield from table(rows[:_MOST_LINES_SHOWN], range(3))
        if (more := len(rows) - _MOST_LINES_SHOWN) > 0:
            yield f"  and {counted(more, 'more line')}, which JSON has"
        for name, origin in self.earlier.items() if depth else ():
            yield f"{name}[{self.inputs[name][0]}] came from an earlier dispatch, of {origin.kernel}:"
            yield from (f"    {line}" for line in origin._lines(depth - 1))

    def _rows(self) -> list[list[str]]:
        """One for each line: its name, its source, and its values."""
        lines: dict[tuple[str, int, str], list[Link]] = {}
        for link in self.chain:
            lines.setdefault((link.file, link.line, link.source), []).append(link)
        return [
            [line_name(file, line, self.file), shortened(source), self._values(links)]
            for (file, line, source), links in lines.items()
        ]

    def _values(self, links: list[Link]) -> str:
        first, *_ = links = sorted(links, key=lambda link: link.action == "read")
        values = [f"{link.name} = {show(link.value, 8)}" for link in links]
        reads = sum(link.action == "read" for link in links)
        parts = (
            ", ".join(values[: len(links) - reads]),
            "reads " * bool(reads) + ", ".join(values[len(links) - reads :]),
        )
        notes = ["index"] * all(link.is_index for link in links)
        notes += [f"thread {first.thread}"] * (first.thread != self.thread) + [f"last of {first.times}"] * (
            first.times > 1
        )
        return "; ".join(filter(None, parts)) + f"  ({', '.join(notes)})" * bool(notes)

    def __repr__(self) -> str:
        return self.to_text()


def _place(log: Log, at: int) -> Place:
    """Functions of the library that are really called have no lines, so the thread's last one stands in."""
    probes, records = log.code.probes, log.records
    place = (
        probes[records[at]["probe"]].place
        or probes[records[log.latest(Kind.LINE, at, records[at]["gang"])]["probe"]].place
    )
    return place or Place("", 0, 0)


def _member_at(name: str, value: Any, data: DataType, offset: int) -> tuple[str, Any]:
    for member in data.fields if isinstance(value, dict) else ():
        if 0 <= offset - member.offset < member.type.size:
            return _member_at(f"{name}.{member.name}", value[member.name], member.type, offset - member.offset)
    return name, value


def _run_around(log: Log, at: int) -> list[int]:
    """A large variable takes several records."""
    probes, numbers = log.code.probes, log.records["probe"]
    variable = probes[numbers[at]].variable
    while probes[numbers[at]].leaves[0].offset and probes[numbers[at - 1]].variable is variable:
        at -= 1
    run = [at]
    while (
        (at := at + 1) < len(numbers) and (probe := probes[numbers[at]]).variable is variable and probe.leaves[0].offset
    ):
        run.append(at)
    return run


def line_name(file: str, line: int, usual_file: str) -> str:
    """As `--line` takes it."""
    return f"{file.rpartition('/')[2]}:" * (file != usual_file) + str(line)


def shortened(source: str) -> str:
    source = re.sub(r"(?<=\S)  +", " ", source)
    return source if len(source) <= _MOST_SOURCE else f"{source[: _MOST_SOURCE - 1]}…"


def summarise(elements: dict[str, list[int]]) -> str:
    return ", ".join(f"{name}[{runs(indices)}]" for name, indices in elements.items())


def runs(indices: list[int]) -> str:
    """As Python's slices: `3, 8:16, 64:256:64`."""
    numbers, parts, at = np.array(indices), list[str](), 0
    while at < len(numbers) and len(parts) < _MOST_RUNS_SHOWN:
        steps = np.diff(numbers[at:])
        length = 1 + int(np.append(steps != steps[:1], True).argmax())
        if length > 2 or (length == 2 and steps[0] == 1):
            parts.append(f"{numbers[at]}:{numbers[at + length - 1] + 1}" + f":{steps[0]}" * int(steps[0] > 1))
        else:
            parts.append(str(numbers[at]))
            length = 1
        at += length
    return ", ".join(parts + [f"… {len(numbers):,} in all"] * (at < len(numbers)))
