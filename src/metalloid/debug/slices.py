"""Follows some bytes back through the threadgroups that made them. See `native/slicer.c`."""

import ctypes
import math
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from metalloid.backends.cpu.observer import start_observer
from metalloid.debug import state
from metalloid.debug.log import NATIVE, Log
from metalloid.debug.replay import MOST_RECORDS, Replay
from metalloid.errors import TraceError

_RECORDS_AT_ONCE = 1 << 22
_ASKED = 0x80
"""The bit of the bytes in question. The others tell through which object a byte was read."""


class Slice:
    """With `steering`, it also follows what gave an address or made a choice."""

    def __init__(self, replay: Replay, number: int, start: int, size: int, group: int, steering: bool) -> None:
        """Goes through the threadgroup that wrote them last."""
        self.replay, self.steering = replay, steering
        bindings = [each for each in replay.before.bindings if each.address]
        lowest = min(each.address for each in bindings)
        # The copies lie in one block. Pages that stay zero take no memory.
        block = np.zeros(max(each.address + each.readable for each in bindings) - lowest, np.uint8)
        self.needed = {each.number: block[each.address - lowest :][: each.readable] for each in bindings}
        self.bits = {
            each.number: 1
            << sum(np.may_share_memory(self.needed[each.number], self.needed[o.number]) for o in bindings[:at]) % 7
            for at, each in enumerate(bindings)
        }
        self.asked = self.needed[number][start : start + size]
        self.asked[:] = _ASKED
        self.reached = group
        self.log = whole_log(replay, group)
        self.hits = self._sweep(self.log)

    def inputs(self) -> dict[str, list[int]]:
        self._finish()
        found: dict[str, list[int]] = {}
        for number, needed in self.needed.items():
            if self.replay.is_shown(number) and len(
                indices := _elements(needed, self.bits[number], self.replay.bound[number - 1].dtype.itemsize)
            ):
                name = self.replay.bound[number - 1].name
                found[name] = sorted({*found[name], *indices.tolist()}) if name in found else indices.tolist()
        return found

    def _finish(self) -> None:
        """Goes on through the earlier threadgroups that may have written what is still needed."""
        replay, at_once = self.replay, max(_RECORDS_AT_ONCE // len(self.log.records), 1)
        while (self.asked.any() or not replay.is_independent) and (writers := self._earlier_writers()):
            groups = writers[-at_once:]
            log = whole_log(replay, groups.start) if len(groups) == 1 else replay.log(groups)
            if log.is_cut:
                at_once = len(groups) // 2
                continue
            self._sweep(log)
            self.reached = groups.start

    def _earlier_writers(self) -> range:
        """The last run of them."""
        spans: list[tuple[int, int]] = []
        for number, pages in self.replay.pages.items():
            needed = (
                _elements(self.needed[number], 0xFF, 1 << pages.shift) if number in self.needed else np.zeros(0, int)
            )
            needed = needed[needed < len(pages.first)]
            needed = needed[(pages.first[needed] > 0) & (pages.first[needed] <= self.reached)]
            spans += zip(
                (pages.first[needed] - 1).tolist(), np.minimum(pages.last[needed], self.reached).tolist(), strict=True
            )
        start = end = max((end for _, end in spans), default=0)
        for first, last in sorted(spans, key=lambda span: -span[1]):
            start = min(start, first) if last >= start else start
        return range(start, end)

    def _sweep(self, log: Log) -> NDArray[np.uint64]:
        replay, compiled = self.replay, self.replay.code.compiled
        planes = -(-math.prod(replay.before.threadgroup) // replay.width) * (log.deepest + 1)
        *starts, frame_bytes = accumulate((each.size for each in compiled.locals), initial=0)
        computed = (at for at, each in enumerate(compiled.globals, 1 + len(replay.bound)) if not each.is_constant)
        shared = {number: replay.memories[number].size for number in (*replay.shared, *computed)}
        sizes = [8 * planes * compiled.node_count * state.BYTES, 8 * planes * frame_bytes, *shared.values()]
        own = np.zeros(sum(sizes), np.uint8)
        nodes, frames, *homes = accumulate(sizes[:-1], initial=own.ctypes.data)
        regions = (state.Region * len(replay.memories))()
        for number, needed in self.needed.items():
            regions[number] = state.Region(
                needed.ctypes.data,
                len(needed),
                replay.before.bindings[number - 1].writable,
                self.bits[number],
            )
        for (number, size), home in zip(shared.items(), homes, strict=True):
            regions[number] = state.Region(home, size, size, 1)
        for number, (local, start) in enumerate(zip(compiled.locals, starts, strict=True), replay.first_local):
            regions[number] = state.Region(None, local.size, local.size, 1, start)
        hits = np.zeros(len(log.records), np.uint64)
        taken = np.zeros((replay.code.table["nodes"].max() + 1) * state.BYTES, np.uint64)
        slicer = state.Slicer(
            log=log.native,
            edges=replay.code.edges.ctypes.data,
            regions=ctypes.addressof(regions),
            first_local=replay.first_local,
            local_count=len(compiled.locals),
            frame_bytes=frame_bytes,
            depths=log.deepest + 1,
            node_count=compiled.node_count,
            slot_count=compiled.slot_count,
            follows_steering=self.steering,
            nodes=nodes,
            frames=frames,
            own=own.ctypes.data,
            own_bytes=len(own),
            taken=taken.ctypes.data,
            hits=hits.ctypes.data,
        )
        start_observer(NATIVE / "slicer.c", ctypes.addressof(slicer))
        return hits


def whole_log(replay: Replay, group: int) -> Log:
    if (log := replay.log(range(group, group + 1))).is_cut:
        raise TraceError(
            f"threadgroup {group} has over {MOST_RECORDS:,} events, or does not end: try a smaller problem"
        )
    return log


def _elements(needed: NDArray[np.uint8], bit: int, itemsize: int) -> NDArray[np.int64]:
    """The indices of those with that bit in any byte. It skips quickly over what is zero."""
    found, chunk = [np.zeros(0, np.int64)], itemsize * max((1 << 20) // itemsize, 1)
    for start in range(0, len(needed), chunk):
        if np.count_nonzero(part := needed[start : start + chunk]):
            marked = np.bitwise_or.reduceat(part, np.arange(0, len(part), itemsize)) & bit
            found.append(start // itemsize + marked.nonzero()[0])
    return np.concatenate(found)
