"""Explains what the guards caught in the threadgroups outside a sample, in the words of a plain run."""

from collections.abc import Iterator

from metalloid.backends.outcome import FaultKind
from metalloid.check.explain.trace_context import TraceContext
from metalloid.check.finding import Finding
from metalloid.dispatch.faults import describe_fault, merged

_KINDS = {
    FaultKind.UNREACHABLE: "undefined-behavior",
    FaultKind.ASSERTION: "assertion",
    FaultKind.MISALIGNED: "misaligned-access",
}


def explain(context: TraceContext) -> Iterator[Finding]:
    signature = context.program.signature
    for fault in merged(signature, context.trace.unsampled_faults):
        bound = context.memory.bound.get(fault.object)
        is_read_only = (
            fault.kind == FaultKind.WRITE and bound and not bound.writable and 0 <= fault.offset < bound.length
        )
        yield context.finding(
            "read-only-write" if is_read_only else _KINDS.get(fault.kind, "out-of-bounds"),
            fault.site,
            f"a thread {describe_fault(signature, fault)}",
            count=fault.count,
            label="in a threadgroup outside the sample",
            hint="check with no sample to learn more",
        )
