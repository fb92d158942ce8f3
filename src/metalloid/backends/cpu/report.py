"""Reads what the pool reports of a dispatch that did not run cleanly."""

import ctypes

from metalloid.backends.cpu import abi
from metalloid.backends.cpu.binary import Binary
from metalloid.backends.outcome import Fault, FaultKind, Outcome, Stop, StopReason
from metalloid.errors import KernelError
from metalloid.ir.program import Site

_STOP_REASONS: dict[int, StopReason] = {
    abi.Stop.TIMEOUT: "timeout",
    abi.Stop.DEADLOCK: "deadlock",
    abi.Stop.STACK_OVERFLOW: "stack-overflow",
}


def read_report(packed: bytes, binary: Binary, depth: int) -> Outcome:
    def site_of(number: int) -> Site | None:
        return binary.sites[number] if number else None

    def name_of(number: int) -> str:
        return binary.object_names[number] if number < len(binary.object_names) else ""

    report = abi.Report.from_buffer_copy(packed.ljust(ctypes.sizeof(abi.Report)))
    stop = report.stop
    if stop == abi.Stop.OUT_OF_MEMORY:
        raise KernelError("out of memory for a threadgroup's variables: use a smaller one, or fewer METALLOID_THREADS")
    if stop == abi.Stop.FORKED:
        raise KernelError("a signal handler forked while the kernel ran, and only the parent can finish it")
    faults = tuple(
        Fault(site_of(r.site), FaultKind(r.kind), name_of(r.object), r.object, r.offset, r.size, r.limit, r.count)
        for r in report.faults.records[: report.faults.length]
    )
    room = depth if depth < binary.max_depth else None
    return Outcome(faults, Stop(_STOP_REASONS[stop], site_of(report.stop_site), room) if stop else None)
