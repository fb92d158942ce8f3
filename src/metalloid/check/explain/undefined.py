"""Explains undefined values: those that were never set, and those that an operation left unspecified."""

from collections.abc import Iterator

from metalloid.check.explain.flows import Flow, as_float, flows, spelled
from metalloid.check.explain.races import racing_lines
from metalloid.check.explain.trace_context import Line, TraceContext, line_of
from metalloid.check.explain.words import lanes
from metalloid.check.finding import Finding
from metalloid.check.probes import SUSPECT_TAGS
from metalloid.ir.model import to_signed

_INTEGERS = {8: "char", 16: "short", 64: "long"}


def explain(context: TraceContext) -> Iterator[Finding]:
    raced = racing_lines(context)
    for flow in flows(context):
        if flow.tag in SUSPECT_TAGS:
            if flow.origin.cause == "conversion" and not flow.source:
                yield _conversion(flow)
        # A read that comes before the write with which it races has that race for its cause.
        elif not flow.is_non_finite and (flow.origin.cause != "memory" or line_of(flow.origin.site) not in raced):
            yield _BY_CAUSE.get(flow.origin.cause, _unknown)(flow)


def steering_lines(context: TraceContext) -> set[Line]:
    """Where values come from that made an address, and may thus explain an overrun."""
    steering = (flow for flow in flows(context) if any(probe.subject == "address" for probe, _ in flow.sinks))
    return {line_of(site) for flow in steering for site in (flow.origin.site, *flow.origin.uses, flow.sinks[0][0].site)}


def _memory(flow: Flow) -> Finding:
    if not flow.payload:
        return _unknown(flow)
    object_ = flow.context.memory_object(flow.payload[0])
    variable = object_ if object_.name else "each member"
    hints = {
        "threadgroup": "threadgroup memory starts with arbitrary contents: write each element that is read",
        "thread": f"initialise {variable}, as with = {{}}, or read only what was written",
    }
    return flow.finding(
        "uninitialized-read",
        f"read of uninitialised {object_.memory} memory in {object_}",
        label=f"{flow.maker} reads {object_.part(flow.payload[1])}, which nothing has written",
        others=[object_.declaration],
        hint=hints.get(object_.memory, f"{object_} was allocated empty: fill it first, or read only what was written"),
    )


def _variable(flow: Flow) -> Finding:
    name, uses = f"'{flow.origin.name}'", [use for use in flow.origin.uses if use != flow.origin.site]
    site = uses[0] if len(uses) == 1 else flow.sinks[0][0].site
    reads = [(use, f"{name} may be read here before it is set") for use in uses if line_of(use) != line_of(site)]
    return flow.finding(
        "uninitialized-read",
        f"use of the uninitialised variable {name}",
        site=site,
        label=f"{name} has not been set, or not all of it" if len(uses) == 1 else f"this depends on {name}",
        others=[(flow.origin.site, f"{name} is declared here, with no value"), *reads],
        hint=f"give {name} a value where it is declared",
    )


def _lane(flow: Flow) -> Finding:
    label = "the lane that it reads is inactive"
    if (payload := flow.payload) and not 0 <= payload[0] < flow.context.width:
        return flow.finding(
            "inactive-lane",
            "a SIMD-group function reads a lane that does not exist",
            label=f"{flow.maker} reads lane {payload[0]}, but a SIMD-group has {flow.context.width}",
            hint="keep the lane below [[threads_per_simdgroup]], which differs between GPUs",
        )
    if payload:
        label = f"{flow.maker} reads lane {payload[0]}, in a call by {lanes(payload[1])} only"
    return flow.finding(
        "inactive-lane",
        "a SIMD-group function reads an inactive lane",
        label=label,
        hint="let all lanes call it, with a neutral value in those that have no data, or ignore such results",
    )


def _conversion(flow: Flow) -> Finding:
    name = "u" * ("fptoui" in flow.origin.name) + _INTEGERS.get(flow.origin.number, "int")
    value = spelled(as_float(flow.payload[1])) if flow.payload else "the value"
    return flow.finding(
        "undefined-behavior",
        f"a float is converted to {name}, which cannot hold it",
        severity="warning",
        label=f"in {flow.maker}, {value} is out of range, and GPUs differ in what they make of it",
        hint="clamp the float first, or go through an integer type that holds it if the low bits are meant",
    )


def _dead_variable(flow: Flow) -> Finding:
    name = f"'{flow.origin.name}'"
    return flow.finding(
        "undefined-behavior",
        f"{name} is read through a pointer after its function has returned",
        label=f"{name} lives only until this function returns",
        hint="return the value itself, or let the caller own the variable",
    )


def _division(flow: Flow) -> Finding:
    if flow.payload and flow.payload[0]:
        label = f"in {flow.maker}, the lowest integer is divided by -1"
        return flow.finding(
            "undefined-behavior", "a signed division overflows", label=label, hint="divide in a wider type"
        )
    label = f"the divisor is 0 in {flow.maker}, so the result is unspecified"
    return flow.finding("division-by-zero", "integer division by zero", label=label, hint="test the divisor first")


def _shift(flow: Flow) -> Finding:
    bits, label = flow.origin.number, ""
    if flow.payload:
        count = to_signed(flow.payload[0], bits)
        label = f"{flow.maker} shifts by {count}, which counts as {count % bits}"
    return flow.finding(
        "oversized-shift",
        f"a {bits}-bit value is shifted by a count outside 0 to {bits - 1}",
        severity="warning",
        label=label,
        hint=f"Metal uses only the count's low bits: widen the value, or write & {bits - 1} if that is meant",
    )


def _result(flow: Flow) -> Finding:
    message = "a function ends without returning its value"
    return flow.finding("undefined-behavior", message, label="a thread gets here", hint="return a value on every path")


def _unknown(flow: Flow) -> Finding:
    label = "this depends on something that was never set"
    return flow.finding("uninitialized-read", "use of an undefined value", label=label)


_BY_CAUSE = {
    "memory": _memory,
    "variable": _variable,
    "lane": _lane,
    "division": _division,
    "shift": _shift,
    "result": _result,
    "dead variable": _dead_variable,
}
