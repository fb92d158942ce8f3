"""The native checker's state and shadow memory. Both are reserved generously, and only pages in use take memory."""

import ctypes
import mmap
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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


class Workspace:
    def __init__(self, shadow_bytes: int) -> None:
        self.shadow_bytes = max(shadow_bytes, _LEAST_SHADOW_BYTES)
        self.checker = state.Checker.from_buffer(_reserve(state.CHECKER_BYTES + self.shadow_bytes))
        self.address = ctypes.addressof(self.checker)
        self._regions: list[state.Region] = []
        self._used: dict[tuple[int, ...], int] = {}
        """The bytes that dispatches with each layout may have touched."""

    def make_regions(self, shapes: Sequence[tuple[state.Memory, int]]) -> list[state.Region]:
        """One for each kind and length of memory."""
        self._regions, start = [], self.address + state.CHECKER_BYTES
        for memory, length in shapes:
            region = state.Region(low=length, high=0, memory=memory, shift=_WIDEST_CELL_SHIFT)
            region.planes[:] = [start + plane * _plane_bytes(length) for plane in range(state.PLANES)]
            start += state.PLANES * _plane_bytes(length)
            self._regions.append(region)
        return self._regions

    def begin(self, objects: "ctypes.Array[state.Watched]", width: int) -> None:
        checker = self.checker
        checker.objects, checker.object_count, checker.width = ctypes.addressof(objects), len(objects), width
        start_observer(CHECKER_SOURCE, self.address)

    def is_worth_keeping(self) -> bool:
        cells = sum((1 + 2 * each.has_reads) * max(each.high - each.low, 0) >> each.shift for each in self._regions)
        used = state.STAMP_BYTES * cells + state.NODE_BYTES * self.checker.node_count + 16 * self.checker.group_count
        layout = tuple(each.planes[1] for each in self._regions)
        self._used[layout] = max(self._used.get(layout, 0), used)
        return sum(self._used.values()) <= _MOST_KEPT_BYTES and self.checker.now < _LATEST_START


_idle: list[Workspace] = []


@contextmanager
def borrow_workspace(lengths: Sequence[int]) -> Iterator[Workspace]:
    """One that has room for regions of these lengths."""
    needed = state.PLANES * sum(map(_plane_bytes, lengths))
    try:
        workspace: Workspace | None = _idle.pop()
    except IndexError:
        workspace = None
    if workspace is None or workspace.shadow_bytes < needed:
        workspace = Workspace(needed)
    yield workspace
    if not _idle and workspace.is_worth_keeping():
        _idle.append(workspace)
