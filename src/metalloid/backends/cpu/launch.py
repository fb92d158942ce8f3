"""Runs a compiled kernel on the pool."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from metalloid.backends import Dim3
from metalloid.backends.cpu import abi
from metalloid.backends.cpu.binary import MAX_ARENA_BYTES, Binary
from metalloid.backends.cpu.image import Image
from metalloid.backends.cpu.pool import get_pool
from metalloid.errors import DispatchError

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome

_LONGEST_TIMEOUT = 1e9
_REMEMBERED_SHAPES = 64


def _pack_shape(binary: Binary, grid: Dim3, threadgroup: Dim3, *threadgroup_lengths: int) -> bytes:
    arena_bytes, max_depth = binary.arena(threadgroup, threadgroup_lengths)
    if arena_bytes > MAX_ARENA_BYTES:
        raise DispatchError(
            f"one threadgroup needs {arena_bytes >> 20} MiB for its threads' variables, and the limit is "
            f"{MAX_ARENA_BYTES >> 20} MiB: use a smaller threadgroup, or smaller arrays in thread memory"
        )
    (width, height, depth), (x, y, z) = grid, threadgroup
    return abi.SHAPE.pack(arena_bytes, *grid, *threadgroup, -(-width // x), -(-height // y), -(-depth // z), max_depth)


class Launcher:
    """A binary that is ready to run. Any number of threads may call it at once."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self._image = Image(binary.image)
        self._shape = lru_cache(_REMEMBERED_SHAPES)(partial(_pack_shape, binary))

    def __call__(
        self,
        grid: Dim3,
        threadgroup: Dim3,
        objects: list[int],
        threadgroup_lengths: Sequence[int],
        timeout: float | None,
        observer: int = 0,
        groups: tuple[int, int] = abi.ALL_GROUPS,
    ) -> "Outcome | None":
        """`objects` holds an address and the readable and writable bytes for each parameter. None is a clean run.

        `observer` is the address of one, for an observed variant. `groups` is the range of threadgroups to run.
        """
        shape = self._shape(grid, threadgroup, *threadgroup_lengths)
        nanoseconds = abi.NO_DEADLINE if timeout is None else int(min(timeout, _LONGEST_TIMEOUT) * 1e9)
        layout = abi.request_layout(len(objects))
        report = get_pool()(layout.pack(self._image.address, nanoseconds, observer, *groups, shape, *objects))
        if not report:
            return None
        from metalloid.backends.cpu.report import read_report  # Clean runs do without the time that this takes.

        return read_report(report, self.binary, self.binary.arena(threadgroup, threadgroup_lengths).depth)
