"""Runs a compiled kernel on the pool."""

from metalloid.backends.cpu import abi
from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.image import Image
from metalloid.backends.cpu.pool import get_pool
from metalloid.backends.cpu.variant import Dim3
from metalloid.backends.outcome import Fault, FaultKind, Outcome, Stop, StopReason
from metalloid.errors import DispatchError
from metalloid.ir.program import Site

MAX_ARENA_BYTES = 1 << 30
"""For each thread of the pool."""

_LONGEST_TIMEOUT = 1e9
_STOP_REASONS: dict[int, StopReason] = {
    abi.StopCode.TIMEOUT: "timeout",
    abi.StopCode.DEADLOCK: "deadlock",
    abi.StopCode.STACK_OVERFLOW: "stack-overflow",
}


class Launcher:
    """A binary that is ready to run. Any number of threads may call it at once."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self._image = Image(binary.image)

    def __call__(
        self,
        grid: Dim3,
        threadgroup: Dim3,
        objects: list[int],
        threadgroup_lengths: list[int],
        timeout: float | None,
    ) -> Outcome | None:
        """`objects` holds an address and the readable and writable bytes for each parameter. None is a clean run."""
        arena_bytes = self.binary.arena_bytes(threadgroup, threadgroup_lengths)
        if arena_bytes > MAX_ARENA_BYTES:
            raise DispatchError(
                f"one threadgroup needs {arena_bytes >> 20} MiB for its threads' variables, and the limit is "
                f"{MAX_ARENA_BYTES >> 20} MiB: use a smaller threadgroup, or smaller arrays in thread memory"
            )
        nanoseconds = abi.NO_DEADLINE if timeout is None else int(min(max(timeout, 0), _LONGEST_TIMEOUT) * 1e9)
        (width, height, depth), (x, y, z) = grid, threadgroup
        groups = -(-width // x), -(-height // y), -(-depth // z)
        request = abi.request_layout(len(objects)).pack(
            self._image.address, arena_bytes, nanoseconds, *grid, *threadgroup, *groups, *objects
        )
        report = get_pool()(request)
        return self._outcome(report, arena_bytes) if report else None

    def _outcome(self, report: bytes, arena_bytes: int) -> Outcome:
        stop, stop_site = abi.REPORT_HEAD.unpack_from(report)
        if stop == abi.StopCode.OUT_OF_MEMORY:
            raise DispatchError(f"out of memory: each thread that runs this kernel needs {arena_bytes:,} bytes")
        if stop == abi.StopCode.FORKED:
            raise DispatchError("a signal handler forked while the kernel ran, and only the parent can finish it")
        records = abi.FAULT_RECORD.iter_unpack(report[abi.REPORT_HEAD.size :])
        faults = tuple(
            Fault(self._site(site), FaultKind(kind), self._object_name(number), number, offset, size, limit, count)
            for site, kind, number, offset, size, limit, count in records
        )
        return Outcome(faults, Stop(_STOP_REASONS[stop], self._site(stop_site)) if stop else None)

    def _site(self, number: int) -> Site | None:
        return self.binary.sites[number] if number else None

    def _object_name(self, number: int) -> str:
        names = self.binary.object_names
        return names[number] if number < len(names) else ""
