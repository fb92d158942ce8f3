"""Finds grids that are too small for their output. One may be padded or filled in pieces, so that takes evidence."""

import math
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from metalloid.api.commands import Dispatch
from metalloid.api.host_memory import view_bytes
from metalloid.api.validation.accesses import Access, Storage, minus, span, union, verdict
from metalloid.check.dispatch import Verdict
from metalloid.check.engine.footprints import Runs, Use
from metalloid.check.explain.trace_context import TraceContext
from metalloid.dispatch.gathering import Gathering
from metalloid.dispatch.model import Binding
from metalloid.runtime.parameters import members_of

_COUNTS = {"int": "i", "uint": "I", "long": "q", "ulong": "Q", "short": "h", "ushort": "H"}
_MOST_COUNTS, _LONGEST_STRUCT = 12, 256
_MOST_SUSPECTS = 64


class _Suspect(NamedTuple):
    storage: Storage
    rest: Runs
    digest: int
    verdict: Verdict
    audience: list[Gathering]


class Shortfalls:
    """Only the GPU's first write to a resource is a suspect, and only while nothing writes what it left out."""

    def __init__(self) -> None:
        self._suspects: list[_Suspect] = []

    def suspect(self, context: TraceContext, pairs: list[tuple[Binding, Access]], audience: list[Gathering]) -> None:
        for binding, access in pairs:
            storage = access.storage
            if access.use is not Use.WRITE or storage.was_written or storage.is_borrowed or context.trace.is_eventful:
                continue
            if binding.length != len(storage.memory) or len(self._suspects) >= _MOST_SUSPECTS:
                continue
            rest = minus(span(storage.start, storage.end), union(each.runs for _, each in pairs))
            if evidence := _evidence(context, binding, int((rest.ends - rest.starts).sum())):
                found = verdict(
                    "unwritten-output",
                    f"the grid of {context.extent(context.dispatch.grid)} is too small for {access.subject}",
                    access.places(),
                    access.actor,
                    severity="warning",
                    notes=(evidence,),
                    hint="round the number of threadgroups up and test the position in the kernel, "
                    "or use dispatchThreads with the whole size",
                )
                self._suspects.append(_Suspect(storage, rest, _digest(storage, rest), found, audience))

    def notice(self, accesses: list[Access]) -> None:
        for access in (each for each in accesses if each.writes):
            access.storage.was_written = True
            self._suspects = [each for each in self._suspects if not access.meeting(each.rest)]

    def excuse(self, storages: Iterable[Storage]) -> None:
        """Anything in these may have been written."""
        for storage in storages:
            storage.was_written = True
            self._suspects = [each for each in self._suspects if each.storage is not storage]

    def confirmed(self, is_final: bool) -> list[tuple[Verdict, list[Gathering]]]:
        """Those whose resources have gone, or at the end of a check all."""
        suspects, self._suspects, due = self._suspects, [], list[_Suspect]()
        for each in suspects:
            (due if is_final or not each.storage.resource() else self._suspects).append(each)
        return [(each.verdict, each.audience) for each in due if each.digest == _digest(each.storage, each.rest)]


def _digest(storage: Storage, runs: Runs) -> int:
    """Of the last of them, which shows whether the host has filled in the rest."""
    return zlib.crc32(storage.part(int(runs.starts[-1]), int(runs.ends[-1])).data)


def _evidence(context: TraceContext, binding: Binding, missing_bytes: int) -> str:
    grid, group, object_ = context.dispatch.grid, context.dispatch.threadgroup, context.memory_object(binding.number)
    size, threads = object_.image[2] if object_.image else object_.element_size, math.prod(grid)
    if not (size and missing_bytes) or binding.length % size or threads == 1:
        return ""
    length, written = binding.length // size, (binding.length - missing_bytes) // size
    if written % threads or not written:
        return ""
    each_thread, counts = written // threads, list(_counts(context))[:_MOST_COUNTS]
    products = {math.prod(some) for many in (1, 2, 3) for some in combinations(counts, many)}
    origin = context.dispatch.origin
    is_rounded = isinstance(origin, Dispatch) and bool(origin.call.options["threadgroups"]) and grid != group
    facts = f"each thread writes {each_thread}, so nothing writes {length - written} of its {length} elements"
    if written in products or threads in products:
        return ""
    if each_thread == 1 and length in products:
        return f"{facts}, and the kernel's arguments give that size"
    if object_.image:
        is_rounded &= all(0 <= side - at < step for side, at, step in zip(object_.image[:2], grid, group, strict=False))
    else:
        is_one_more = length - written == 1 and length not in products  # As the offsets of a prefix sum have.
        is_rounded &= threads == grid[0] and length // each_thread - threads < group[0] and not is_one_more
        is_rounded &= length % each_thread == 0
    return f"{facts}, as if the number of threadgroups had been rounded down" * is_rounded


def _counts(context: TraceContext) -> Iterator[int]:
    """The integers that the kernel is given."""
    for binding in context.memory.bound.values():
        data = binding.parameter.data
        is_one = binding.parameter.is_reference or binding.length == data.size
        if binding.memory == "device" and is_one and 0 < data.size <= min(binding.length, _LONGEST_STRUCT):
            memory = view_bytes(binding.address, data.size).data
            for name, offset in [(each.type, each.offset) for each in members_of(data)] or [(data.name, 0)]:
                if code := _COUNTS.get(name.rstrip("234")):
                    yield from struct.unpack_from(code * (int(name[-1]) if name[-1].isdigit() else 1), memory, offset)
