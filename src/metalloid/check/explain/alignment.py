"""Explains accesses that are off their alignment."""

from collections.abc import Iterator

from metalloid.backends.outcome import FaultKind
from metalloid.check.engine.state import RecordType
from metalloid.check.explain.trace_context import TraceContext, line_of
from metalloid.check.explain.words import first_of_each
from metalloid.check.finding import Finding


def explain(context: TraceContext) -> Iterator[Finding]:
    in_kernel = list(_in_kernel(context))
    yield from in_kernel
    explained = {(each.file, each.line) for each in in_kernel}
    yield from (each for each in _on_host(context) if (each.file, each.line) not in explained)


def _in_kernel(context: TraceContext) -> Iterator[Finding]:
    """The strictest alignment on a line is that of the whole type."""
    strictest = sorted(context.probed("alignment"), key=lambda pair: -pair[0].number)
    for probe, record in first_of_each(strictest, lambda pair: (line_of(pair[0].site), pair[1].payload[0])):
        object_, offset = context.memory_object(record.payload[0]), record.payload[1]
        if object_.memory:
            thread = context.culprit(record)
            yield context.finding(
                "misaligned-access",
                probe.site,
                f"misaligned {probe.name} in {object_}",
                count=record.count,
                label=f"{thread} {probe.name}s at byte {offset}, which is no multiple of {probe.number}",
                hint=f"use a packed vector or a narrower type, or keep offsets multiples of {probe.number} bytes",
            )


def _on_host(context: TraceContext) -> Iterator[Finding]:
    """The offset is right, but the array itself lies where this processor cannot do an atomic operation."""
    faults = [each for each in context.records(RecordType.FAULTED) if each.detail == FaultKind.MISALIGNED]
    for fault in first_of_each(faults, context.line):
        object_, size = context.memory_object(fault.object), fault.payload[1]
        yield context.finding(
            "misaligned-access",
            context.site(fault.site),
            f"atomic operation on {object_}, whose array is misaligned",
            count=fault.count,
            label=f"the address is no multiple of {size}, so the operation was skipped",
            hint=f"bind {object_} at an offset that is a multiple of {size}",
        )
