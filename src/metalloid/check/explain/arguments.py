"""Explains arguments that break a function's demands."""

from collections.abc import Iterator

from metalloid.check.explain.trace_context import TraceContext, line_of
from metalloid.check.explain.words import grouped
from metalloid.check.finding import Finding

_UNIFORM_CURE = "leave make_uniform out: it promises one value for all threads of the dispatch"


def explain(context: TraceContext) -> Iterator[Finding]:
    for probe, record in context.probed_lines("lane argument"):
        group, (own, other, _) = probe.name.partition("_")[0], record.payload
        yield context.finding(
            "undefined-behavior",
            probe.site,
            f"the lanes of a {'quad' if group == 'quad' else 'SIMD'}-group give {probe.name} different arguments",
            count=record.count,
            label=f"{context.culprit(record)} gives {own} and another lane {other}, but all must give the same",
            hint=f"work out the lane to read from, and use {group}_shuffle, whose lane may differ",
        )
    within = context.probed_lines("uniform")
    for probe, record in within:
        label = f"{context.culprit(record)} has another value than a lane of its own SIMD-group"
        message = "make_uniform is given a value that differs between threads"
        yield context.finding(
            "undefined-behavior", probe.site, message, count=record.count, label=label, hint=_UNIFORM_CURE
        )
    explained = {line_of(probe.site) for probe, _ in within}
    for probe, values in grouped(context.probed("uniform value"), lambda pair: pair[0]).items():
        if len(values) > 1 and line_of(probe.site) not in explained:
            explained.add(line_of(probe.site))
            yield context.finding(
                "undefined-behavior",
                probe.site,
                "make_uniform is given a value that differs between SIMD-groups",
                severity="warning",
                label=f"{context.culprit(values[1][1])} has another value than {context.culprit(values[0][1])}",
                hint=_UNIFORM_CURE,
            )
    for probe, record in context.probed_lines("float exchange"):
        yield context.finding(
            "deadlock",
            probe.site,
            "a compare-and-swap loop on a float meets a NaN",
            severity="warning",
            count=record.count,
            label=f"{context.culprit(record)} expects a NaN",
            notes=["Apple's library is reported to compare floats and not bits, so that it never succeeds"],
            hint="use an atomic_uint, and convert with as_type",
        )
