"""One checked dispatch, and the words for the threads and places in it."""

import ctypes
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from metalloid.backends.cpu.observer import Launch
from metalloid.check.engine.memory_map import MemoryMap
from metalloid.check.engine.run import Trace
from metalloid.check.engine.state import UNKNOWN_GROUP, Memory, Record, RecordType
from metalloid.check.explain.memory_objects import MemoryObject
from metalloid.check.finding import Finding, Related, Severity
from metalloid.check.probes import CheckedBinary, Probe
from metalloid.ir.program import Program, Site
from metalloid.ir.signature import Parameter

Line = tuple[str, int]
Remark = tuple[Site | None, str]
"""A further place of a finding. It is left out if the place is unknown."""

_MOST_CALLERS = 8
_IMAGE = struct.Struct("=8x6IQ")
"""The start of an `Image`: see `include/functions/texture/image.h`."""
_TEMPORARIES = ("agg", "ref", "tmp", "retval", "coerce")
"""What Clang calls the variables that it makes itself."""


@dataclass(frozen=True)
class TraceContext:
    program: Program
    checked: CheckedBinary
    launch: Launch
    memory: MemoryMap
    trace: Trace
    unwritten: Mapping[int, int]
    """The bytes of each output that nothing had written before the dispatch."""

    def records(self, *types: RecordType) -> list[Record]:
        return [each for each in self.trace.records if each.type in types]

    def probed(self, *subjects: str) -> list[tuple[Probe, Record]]:
        pairs = ((self.checked.probes[each.site], each) for each in self.records(RecordType.PROBED))
        return [pair for pair in pairs if pair[0].subject in subjects]

    def site(self, number: int) -> Site | None:
        return self.checked.binary.sites[number] if number else None

    def line(self, access: Record) -> Line:
        return line_of(self.site(access.site))

    def memory_object(self, number: int) -> MemoryObject:
        if bound := self.memory.bound.get(number):
            parameter = bound.parameter
            if bound.memory == Memory.TEXTURE:
                return MemoryObject(parameter.name, "texture", bound.length, image=self._image(parameter))
            element_size = 0 if parameter.is_reference else parameter.data.size or 1
            return MemoryObject(parameter.name, parameter.address_space, bound.length, element_size, parameter)
        if variable := self.checked.variables.get(number):
            element_size = variable.element_size if variable.element_size < variable.size else 0
            name = "" if variable.name in _TEMPORARIES and not variable.site else variable.name
            return MemoryObject(name, variable.memory, variable.size, element_size, site=variable.site)
        return MemoryObject("", "")

    def _image(self, texture: Parameter) -> tuple[int, int, int] | None:
        description = self.launch.objects[3 * self.program.signature.parameters.index(texture)]
        width, height, *planes, _, format = _IMAGE.unpack(ctypes.string_at(description, _IMAGE.size))
        return (width, height, format >> 4 & 31) if planes == [1, 1, 1] else None

    @property
    def width(self) -> int:
        return self.checked.binary.variant.width

    @property
    def rank(self) -> int:
        """How many axes the grid uses."""
        return max((axis + 1 for axis, threads in enumerate(self.launch.grid) if threads > 1), default=1)

    def extent(self, size: Sequence[int]) -> str:
        return "x".join(map(str, size[: self.rank]))

    def _point(self, point: Sequence[int]) -> str:
        return str(point[0]) if self.rank == 1 else f"({', '.join(map(str, point[: self.rank]))})"

    def group(self, number: int) -> str:
        return f"threadgroup {self._point(_unravel(number, self.launch.groups))}"

    def position(self, group: int, index: int) -> list[int]:
        """A thread's, in the grid."""
        grid, full = self.launch.grid, self.launch.threadgroup
        corner = [each * size for each, size in zip(_unravel(group, self.launch.groups), full, strict=True)]
        size = [min(size, threads - start) for size, threads, start in zip(full, grid, corner, strict=True)]
        return [start + step for start, step in zip(corner, _unravel(index, size), strict=True)]

    def thread(self, group: int, index: int, with_group: bool = False) -> str:
        """By its position in the grid."""
        if group == UNKNOWN_GROUP:
            return "a thread of another threadgroup"
        name = f"thread {self._point(self.position(group, index))}"
        return f"{name} of {self.group(group)}" if with_group and math.prod(self.launch.groups) > 1 else name

    def culprit(self, record: Record) -> str:
        return self.thread(record.group, record.thread)

    def finding(
        self,
        kind: str,
        site: Site | None,
        message: str,
        *,
        severity: Severity = "error",
        count: int = 1,
        label: str = "",
        others: Iterable[Remark] = (),
        notes: Iterable[str] = (),
        hint: str = "",
    ) -> Finding:
        place = site.place if site else self.program.signature.place
        related = _calls(site)
        for other, text in others:
            if other:
                related += [Related(other.place.file, other.place.line, other.place.column, text), *_calls(other)]
        unique = tuple(dict.fromkeys(related))
        texts = tuple(filter(None, notes))
        return Finding(kind, severity, place.file, place.line, place.column, message, count, unique, label, texts, hint)


def _calls(site: Site | None) -> list[Related]:
    callers = site.callers[:_MOST_CALLERS] if site else ()
    return [Related(each.file, each.line, each.column, "called from here") for each in callers]


def _unravel(number: int, size: Sequence[int]) -> list[int]:
    return [number % size[0], number // size[0] % size[1], number // (size[0] * size[1])]


def line_of(site: Site | None) -> Line:
    """Events on one line mostly have one cause."""
    return (site.place.file, site.place.line) if site else ("", 0)
