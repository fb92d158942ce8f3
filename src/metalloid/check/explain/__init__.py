"""Turns the native checker's records into findings: one for each cause, with the likeliest root cause first."""

from dataclasses import replace
from importlib import import_module

from metalloid.check.explain.reopening import dispatches, with_command
from metalloid.check.explain.trace_context import Line, TraceContext
from metalloid.check.explain.undefined import steering_lines
from metalloid.check.explain.unsampled import explain as unsampled
from metalloid.check.explain.words import first_of_each
from metalloid.check.explain.wraps import misled_lines
from metalloid.check.finding import Finding
from metalloid.check.kinds import KINDS

_MISLED = ("out-of-bounds", "data-race")
"""What a wrapped index causes where it is used."""
_SUSPECT = "undefined-behavior", "warning"


def explain(context: TraceContext) -> list[Finding]:
    dispatches[context.dispatch.name] += 1
    return [with_command(each, context.dispatch.name) for each in _findings(context)]


def _findings(context: TraceContext) -> list[Finding]:
    trace = context.trace
    if not (trace.is_eventful or context.unwritten or context.memory.rebound_textures):
        return []
    explainers = dict.fromkeys(name for kind in KINDS.values() for name in kind.explainers.split())
    findings = [each for name in explainers for each in import_module(f"{__name__}.{name}").explain(context)]
    explained = {(each.kind, _line(each)) for each in findings if each.severity == "error"}
    rest = (each for each in unsampled(context) if (each.kind, _line(each)) not in explained)
    findings += first_of_each(rest, lambda each: (each.kind, _line(each)))
    unset = {_line(each) for each in findings if each.kind == "uninitialized-read"}  # Any garbage may overflow.
    findings = [each for each in findings if (each.kind, each.severity) != _SUSPECT or _line(each) not in unset]
    misled, steering = misled_lines(context), steering_lines(context)

    def rank(finding: Finding) -> tuple[bool, bool, int]:
        is_steering = finding.kind == "uninitialized-read" and _line(finding) in steering
        return finding.severity != "error", not is_steering, list(KINDS).index(finding.kind)

    return _linked(
        sorted((each for each in findings if each.kind not in _MISLED or _line(each) not in misled), key=rank)
    )


def _line(finding: Finding) -> Line:
    return finding.file, finding.line


def _linked(findings: list[Finding]) -> list[Finding]:
    """An index that leaves its buffer has mostly gone through the elements of other threads on the way."""
    overrun = {_line(each) for each in findings if (each.kind, each.severity) == ("out-of-bounds", "error")}
    hint = "cure the out-of-bounds access on this line first: the same wrong index may cause both"
    return [
        replace(each, hint=hint) if each.kind == "data-race" and _line(each) in overrun else each for each in findings
    ]
