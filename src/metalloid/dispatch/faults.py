"""Puts into words what went wrong in a dispatch. The checker says more, and builds on the same words."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from itertools import groupby, takewhile
from traceback import walk_stack
from typing import Any

from metalloid.backends.outcome import Fault, FaultKind, Outcome, Stop
from metalloid.dispatch.origin import label_notes, origin
from metalloid.dispatch.tensor_rules import broken_rule
from metalloid.errors import FaultWarning, KernelError, KernelTimeout
from metalloid.ir.program import Program, Site
from metalloid.ir.signature import DataType, Parameter, Signature
from metalloid.wording import counted, located

MOST_CALLERS = 8
TRAP = "traps, or reaches the end of a function without returning its value"

_MOST_FAULTS = 8
_NULL_OBJECT = 0
_warned: dict[str, dict[Any, Any]] = {}


def fault_warning(program: Program, faults: Sequence[Fault]) -> FaultWarning:
    return FaultWarning("\n".join(_describe_faults(program.signature, faults)))


def warn_at_origin(warning: FaultWarning) -> None:
    """At the line that encoded the dispatch, if it comes from a command buffer, or else at the one that called it."""
    if (source := origin.get()) is None:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
        own = takewhile(lambda name: name.startswith(("metalloid.dispatch.", "metalloid.runtime.")), modules)
        return warnings.warn(warning, stacklevel=1 + len([*own]))
    text = "\n".join([source.reworded(str(warning)), *label_notes(source, str(warning))])
    file, line = (source.place.file, source.place.line) if source.place else ("?", 0)
    warnings.warn_explicit(text, FaultWarning, file, line, registry=_warned.setdefault(file, {}))


def stop_error(program: Program, outcome: Outcome, timeout: float | None, with_faults: bool) -> KernelError:
    """A fault often explains a stop, so the error lists the faults too."""
    assert outcome.stop is not None
    lines = _located(program.signature, outcome.stop.site, _describe_stop(program, outcome.stop, timeout))
    if with_faults and outcome.faults:
        lines += ["Before that:", *_describe_faults(program.signature, outcome.faults)]
    return (KernelError if outcome.stop.reason == "stack-overflow" else KernelTimeout)("\n".join(lines))


def _describe_stop(program: Program, stop: Stop, timeout: float | None) -> str:
    if stop.reason == "timeout":
        return late(timeout) + "; a thread was still here" * bool(stop.site)
    if stop.reason == "deadlock":
        return (
            "is in a deadlock: a thread waits here for a change that no running thread can make. A thread cannot "
            "wait for another of its own SIMD-group, nor for a threadgroup that may not have started"
        )
    return "nests its calls {}: {}".format(*too_deep(program, stop))


def late(timeout: float | None) -> str:
    return f"did not finish within the timeout of {timeout:g} s"


def too_deep(program: Program, stop: Stop) -> tuple[str, str]:
    """How deep, and the cure."""
    if stop.room is None:
        return (
            f"more than {program.settings.max_call_depth} deep",
            "end the recursion sooner, or raise max_call_stack_depth",
        )
    cure = f"it has memory for only {stop.room} nested calls: use a smaller threadgroup, or fewer variables in them"
    return f"more than {stop.room} deep", cure


def merged(signature: Signature, faults: Sequence[Fault]) -> Iterator[Fault]:
    """In order of their lines. The components of a vector, and the copies of an unrolled loop, are one to the user."""
    ordered = sorted(faults, key=lambda fault: (fault.site.place if fault.site else signature.place, fault.kind))
    for _, alike in groupby(ordered, lambda fault: (fault.site, fault.kind, fault.object)):
        first, *rest = sorted(alike, key=lambda fault: (fault.offset < 0, abs(fault.offset)))
        yield replace(first, count=first.count + sum(fault.count for fault in rest))


def _describe_faults(signature: Signature, faults: Sequence[Fault]) -> list[str]:
    causes, lines = list(merged(signature, faults)), []
    for fault in causes[:_MOST_FAULTS]:
        times = f" ({fault.count} times)" * (fault.count > 1)
        lines += _located(signature, fault.site, describe_fault(signature, fault) + times)
    if len(causes) > _MOST_FAULTS:
        lines.append(f"and faults in {counted(len(causes) - _MOST_FAULTS, 'more place')}")
    return lines


def describe_fault(signature: Signature, fault: Fault) -> str:
    if fault.kind == FaultKind.SUBSCRIPT:
        return f"uses subscript {fault.offset} of a vector or matrix that has {fault.size}"
    if fault.kind == FaultKind.UNREACHABLE:
        return TRAP
    if fault.kind == FaultKind.ASSERTION:
        return broken_rule(fault.offset, fault.limit).breach if fault.offset else "fails an assertion"
    if fault.kind == FaultKind.MISALIGNED:
        return (
            f"makes an atomic access at offset {fault.offset} of '{fault.object_name}', whose address is no multiple "
            f"of {fault.size}; it was skipped"
        )
    verb, result = ("reads", "it got zero") if fault.kind == FaultKind.READ else ("writes", "the write was dropped")
    return f"{verb} {_describe_access(signature, fault)}; {result}"


def _describe_access(signature: Signature, fault: Fault) -> str:
    parameter = signature.parameters[fault.object - 1] if 0 < fault.object <= len(signature.parameters) else None
    if fault.object == _NULL_OBJECT:
        return "through a null pointer"
    if parameter is None and not fault.object_name:
        return "through a pointer that leads into no buffer or variable"
    name = parameter.name if parameter else fault.object_name
    span = f"{counted(fault.size, 'byte')} at offset {fault.offset}"
    if parameter and fault.limit == 0:
        return f"{span} of '{name}', {_why_empty(parameter, fault)}"
    size = parameter.data.size if parameter and not parameter.is_reference else 0
    if parameter is None or size == 0:
        return f"out of bounds: {span} of '{name}', which has {counted(fault.limit, 'byte')}"
    padding = f" (a {parameter.data.name} takes {size} bytes)" * (fault.limit % size != 0 or is_padded(parameter.data))
    return f"out of bounds: element {fault.offset // size} of '{name}', which has {fault.limit // size}{padding}"


def is_padded(data: DataType) -> bool:
    return data.kind == "vector" and data.element is not None and data.size > data.count * data.element.size


def _why_empty(parameter: Parameter, fault: Fault) -> str:
    if parameter.role == "threadgroup":
        return "which has no bytes: give its length in threadgroup_memory="
    return "which is null, empty or read-only" if fault.kind == FaultKind.WRITE else "which is null or empty"


def _located(signature: Signature, site: Site | None, predicate: str) -> list[str]:
    place, callers = (site.place, site.callers) if site else (signature.place, ())
    lines = [f"{located(*astuple(place))}: kernel '{signature.name}' {predicate}"]
    return lines + [f"    called from {located(*astuple(caller))}" for caller in callers[:MOST_CALLERS]]
