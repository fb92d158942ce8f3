"""Explains barriers and matrix functions that not all threads take part in."""

from collections.abc import Iterator

from metalloid.check.engine.state import Record, RecordType
from metalloid.check.explain.trace_context import TraceContext, line_of
from metalloid.check.explain.words import first_of_each, grouped, lanes
from metalloid.check.finding import Finding


def explain(context: TraceContext) -> Iterator[Finding]:
    seen: set[int] = set()
    for type_ in (RecordType.BARRIERS_DIFFERED, RecordType.BARRIER_SKIPPED, RecordType.BARRIER_MISSED):
        for record in context.records(type_):
            probes = {record.site, record.other} if type_ == RecordType.BARRIERS_DIFFERED else {record.site}
            # Once threads are out of step, they miss every later barrier too.
            if not seen or (type_ != RecordType.BARRIER_MISSED and not probes & seen):
                yield (
                    _early_return(context, record)
                    if type_ == RecordType.BARRIER_MISSED
                    else _divergence(context, record)
                )
            seen |= probes
    yield from _simd_barriers(context)
    yield from _matrices(context)


def _early_return(context: TraceContext, record: Record) -> Finding:
    return context.finding(
        "divergent-barrier",
        context.checked.probes[record.site].site,
        "some threads finish without reaching a barrier",
        severity="warning",
        count=record.count,
        label=f"{context.culprit(record)} has finished, while others of its threadgroup wait here",
        notes=["a finished thread does not count on Apple silicon, but other GPUs may hang"],
        hint="keep the barrier ahead of any return and outside any condition, and guard only the work around it",
    )


def _divergence(context: TraceContext, record: Record) -> Finding:
    probes, thread = context.checked.probes, context.culprit(record)
    label, others = f"{thread} skips it, while others of its threadgroup wait here", []
    if record.type == RecordType.BARRIERS_DIFFERED and record.other != record.site:
        label = "some threads wait here"
        others.append((probes[record.other].site, f"but {thread} comes to this barrier instead"))
    return context.finding(
        "divergent-barrier",
        probes[record.site].site,
        "not all threads of a threadgroup reach this barrier",
        count=record.count,
        label=label,
        others=others,
        hint="move it out of the branch, or give the loop the same number of iterations in all threads",
    )


def _simd_barriers(context: TraceContext) -> Iterator[Finding]:
    for probe, record in context.probed_lines("simdgroup_barrier"):
        yield context.finding(
            "divergent-barrier",
            probe.site,
            "not all threads of a SIMD-group reach this barrier",
            severity="warning",
            count=record.count,
            label=_callers(context, record),
            hint="move it out of the branch, or give the loop the same number of iterations in all lanes",
        )


def _matrices(context: TraceContext) -> Iterator[Finding]:
    """One branch mostly holds a load, a product and a store."""
    for calls in grouped(context.probed("matrix"), lambda pair: pair[1].payload[0]).values():
        (probe, record), *rest = first_of_each(calls, lambda pair: line_of(pair[0].site))
        active, present, _ = record.payload
        hint = "let all lanes call it: a condition around it may depend on the SIMD-group, but not on the lane"
        if active == present:
            hint = f"make each threadgroup a multiple of {context.width} threads, at the grid's edge too"
        yield context.finding(
            "inactive-lane",
            probe.site,
            "a SIMD-group matrix function runs with inactive lanes",
            count=record.count,
            label=_callers(context, record),
            others=[(each.site, "and so is this one") for each, _ in rest],
            notes=[f"each of the {context.width} lanes holds two elements of the matrix, and only it can move them"],
            hint=hint,
        )


def _callers(context: TraceContext, record: Record) -> str:
    return f"in the SIMD-group of {context.culprit(record)}, it is called by {lanes(record.payload[0])} only"
