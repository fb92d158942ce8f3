"""Reads what the pool reports of a dispatch that did not run cleanly."""

from metalloid.backends.cpu import abi
from metalloid.backends.cpu.binary import Binary
from metalloid.backends.outcome import Fault, FaultKind, Outcome, Stop, StopReason
from metalloid.errors import KernelError
from metalloid.ir.program import Site

_STOP_REASONS: dict[int, StopReason] = {
    abi.StopCode.TIMEOUT: "timeout",
    abi.StopCode.DEADLOCK: "deadlock",
    abi.StopCode.STACK_OVERFLOW: "stack-overflow",
}


def read_report(report: bytes, binary: Binary, depth: int) -> Outcome:
    def site_of(number: int) -> Site | None:
        return binary.sites[number] if number else None

    def name_of(number: int) -> str:
        return binary.object_names[number] if number < len(binary.object_names) else ""

    stop, stop_site = abi.REPORT_HEAD.unpack_from(report)
    if stop == abi.StopCode.OUT_OF_MEMORY:
        raise KernelError("out of memory for a threadgroup's variables: use a smaller one, or fewer METALLOID_THREADS")
    if stop == abi.StopCode.FORKED:
        raise KernelError("a signal handler forked while the kernel ran, and only the parent can finish it")
    records = abi.FAULT_RECORD.iter_unpack(report[abi.REPORT_HEAD.size :])
    faults = tuple(
        Fault(site_of(site), FaultKind(kind), name_of(number), number, offset, size, limit, count)
        for site, kind, number, offset, size, limit, count in records
    )
    room = depth if depth < binary.max_depth else None
    return Outcome(faults, Stop(_STOP_REASONS[stop], site_of(stop_site), room) if stop else None)
