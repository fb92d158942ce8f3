"""The native checker's state and shadow memory. Both are reserved generously, and only pages in use take memory."""

import ctypes
import mmap
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from metalloid.backends.cpu.observer import start_observer
from metalloid.check.engine import state
from metalloid.errors import Error
from metalloid.ir.types import align_up

CHECKER_SOURCE = Path(__file__).parents[1] / "native" / "checker.c"
_MAP_NORESERVE = 0x40 if sys.platform == "darwin" else 0x4000

# Fresh pages cost more than checking them does, so a workspace is kept for the next dispatch while it is small.
_MOST_KEPT_BYTES = 256 << 20
_LEAST_SHADOW_BYTES = 1 << 30
_LATEST_START = 1 << 61
_WIDEST_CELL_SHIFT = 3
_SPARE_CELLS = 8


def _reserve(size: int) -> mmap.mmap:
    try:
        return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    except (OSError, OverflowError) as error:
        raise Error(f"cannot reserve {size >> 20} MiB of address space for the checker: {error}") from None


def _plane_bytes(length: int) -> int:
    # The odd number of cache lines keeps the planes of a cell out of each other's sets.
    return align_up((length + _SPARE_CELLS) * state.STAMP_BYTES, mmap.PAGESIZE) + 17 * 64


def shadow_bytes(lengths: Iterable[int]) -> int:
    return state.PLANES * sum(map(_plane_bytes, lengths))


class Workspace:
    def __init__(self, needed: int) -> None:
        self.shadow_bytes = max(needed, _LEAST_SHADOW_BYTES)
        self.checker = state.Checker.from_buffer(_reserve(state.CHECKER_BYTES + self.shadow_bytes))
        self.address = ctypes.addressof(self.checker)
        self._regions = (state.Region * 0)()
        self._used: dict[tuple[int, ...], int] = {}
        """The bytes that dispatches with each layout may have touched."""

    @cached_property
    def team_memory(self) -> tuple[int, int, int]:
        """The addresses of the members, of claims, which are all zero between dispatches, and of saved bytes."""
        members, part = state.MAX_SHARERS * state.MEMBER_BYTES, align_up(self.shadow_bytes // 8, mmap.PAGESIZE)
        self._team_start = ctypes.c_char.from_buffer(_reserve(members + 2 * part))
        start = ctypes.addressof(self._team_start)
        return start, start + members, start + members + part

    def make_regions(self, shapes: Sequence[tuple[state.Memory, int]]) -> "ctypes.Array[state.Region]":
        """One for each kind and length of memory."""
        self._regions, start = (state.Region * len(shapes))(), self.address + state.CHECKER_BYTES
        for region, (memory, length) in zip(self._regions, shapes, strict=True):
            region.low, region.memory, region.shift, step = length, memory, _WIDEST_CELL_SHIFT, _plane_bytes(length)
            region.planes[:] = range(start, start := start + state.PLANES * step, step)
        return self._regions

    def watch(self, objects: "ctypes.Array[state.Watched]", width: int) -> None:
        checker, self._objects = self.checker, objects
        checker.objects, checker.object_count, checker.width = ctypes.addressof(objects), len(objects), width

    def begin(self, team: int | None = None) -> None:
        self.checker.team = team
        start_observer(CHECKER_SOURCE, self.address)

    def is_worth_keeping(self) -> bool:
        cells = sum((1 + 2 * each.has_reads) * max(each.high - each.low, 0) >> each.shift for each in self._regions)
        used = state.STAMP_BYTES * cells + state.NODE_BYTES * self.checker.node_count + 16 * self.checker.group_count
        used += sum(max(each.high - each.low, 0) for each in self._regions if each.claims)
        layout = tuple(each.planes[1] for each in self._regions)
        self._used[layout] = max(self._used.get(layout, 0), used)
        return sum(self._used.values()) <= _MOST_KEPT_BYTES and self.checker.now < _LATEST_START


_idle: list[Workspace] = []


@contextmanager
def borrow_workspace(lengths: Sequence[int]) -> Iterator[Workspace]:
    """One that has room for regions of these lengths."""
    needed = shadow_bytes(lengths)
    try:
        workspace: Workspace | None = _idle.pop()
    except IndexError:
        workspace = None
    if workspace is None or workspace.shadow_bytes < needed:
        workspace = Workspace(needed)
    yield workspace
    if not _idle and workspace.is_worth_keeping():
        _idle.append(workspace)
