"""Explains undefined and non-finite values: where each was made, and where it came to matter."""

import struct
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from metalloid.check.engine.state import UNKNOWN_GROUP, Record
from metalloid.check.explain.races import racing_lines
from metalloid.check.explain.scene import Scene, counted, lanes, line_of
from metalloid.check.finding import Finding
from metalloid.check.probes import NON_FINITE_LABELS, Origin, Probe
from metalloid.ir.program import Site

_SINKS = ("branch", "address", "output")
_MOST_SINKS = 2
_UNKNOWN = Origin("unknown", None)
_OPERATIONS = {
    "fdiv": "a division",
    "frem": "a remainder",
    "fptrunc": "a conversion",
    "sitofp": "a conversion",
    "uitofp": "a conversion",
    "llvm.sqrt": "sqrt",
    "mtl.combine_float": "a SIMD-group function",
}
_CURES = {
    "tanh": "with fast maths, tanh goes through exp(2x): use precise::tanh, or clamp its argument",
    "exp": "subtract the largest argument first, or clamp it",
    "pow": "with fast maths, pow of a negative base is NaN: use precise::pow, or multiply",
    "log": "keep its argument above zero",
    "sqrt": "rounding can take a difference below zero: clamp the argument with max(x, 0)",
    "rsqrt": "add a small constant to its argument",
    "a division": "test the divisor, or add a small constant to it",
}


@dataclass
class _Flow:
    """The sinks that one origin's values reached."""

    origin: Origin
    label: int
    sinks: list[tuple[Probe, Record]]

    @property
    def record(self) -> Record:
        return self.sinks[0][1]

    @property
    def figures(self) -> list[int] | None:
        """The origin's."""
        return None if self.record.other_group == UNKNOWN_GROUP else list(self.record.origin_figures)


def _flows(scene: Scene) -> list[_Flow]:
    flows: dict[Hashable, _Flow] = {}
    for probe, record in scene.probed(*_SINKS):
        origin = scene.checked.origins.get(record.other, _UNKNOWN)
        key = (record.other in NON_FINITE_LABELS, origin.cause, origin.name, line_of(origin.site or probe.site))
        flows.setdefault(key, _Flow(origin, record.other, [])).sinks.append((probe, record))
    return list(flows.values())


def steering_lines(scene: Scene) -> set[tuple[str, int]]:
    """Where values come from that made an address, and may thus explain an overrun."""
    flows = (flow for flow in _flows(scene) if any(probe.subject == "address" for probe, _ in flow.sinks))
    return {line_of(site) for flow in flows for site in (flow.origin.site, *flow.origin.uses)}


def explain(scene: Scene) -> Iterator[Finding]:
    explained = racing_lines(scene)
    for flow in _flows(scene):
        if flow.label in NON_FINITE_LABELS:
            yield _non_finite(scene, flow)
        elif flow.origin.cause != "memory" or line_of(flow.origin.site) not in explained:
            yield _UNDEFINED.get(flow.origin.cause, _unknown)(scene, flow)


def _finding(
    scene: Scene,
    flow: _Flow,
    kind: str,
    site: Site | None,
    message: str,
    label: str,
    hint: str = "",
    *others: tuple[Site | None, str],
) -> Finding:
    sinks = {line_of(probe.site): (probe.site, _reaching(scene, probe, record)) for probe, record in flow.sinks[::-1]}
    places = [*others, *list(sinks.values())[::-1][:_MOST_SINKS]]
    site = site or flow.sinks[0][0].site
    notes = [text for place, text in places if place == site]
    count = max(record.count for _, record in flow.sinks)
    rest = [pair for pair in places if pair[0] != site]
    return scene.finding(kind, site, message, count=count, label=label, others=rest, notes=notes, hint=hint)


def _reaching(scene: Scene, probe: Probe, record: Record) -> str:
    thread = scene.culprit(record)
    if probe.subject == "output":
        return f"{thread} writes the result to {scene.thing(record.figures[0]).part(record.figures[1])}"
    return f"in {thread}, the result decides {'a branch' if probe.subject == 'branch' else 'an address'}"


def _maker(scene: Scene, flow: _Flow) -> str:
    return scene.thread(flow.record.other_group, flow.record.other_thread)


def _memory(scene: Scene, flow: _Flow) -> Finding:
    if not flow.figures:
        return _unknown(scene, flow)
    thing = scene.thing(flow.figures[0])
    hint = {
        "threadgroup": "threadgroup memory starts with arbitrary contents: write it, and pass a barrier, before reading it",
        "thread": f"initialise {thing}, as with = {{}}, or read only the part that was written",
    }.get(thing.memory, f"{thing} comes from metalloid.empty: fill it first, or read only what a kernel has written")
    label = f"{_maker(scene, flow)} reads {thing.part(flow.figures[1])}, which nothing has written"
    declaration = (thing.site, f"{thing} is declared here")
    return _finding(
        scene,
        flow,
        "uninitialized-read",
        flow.origin.site,
        f"read of uninitialised {thing.memory} memory in {thing}",
        label,
        hint,
        declaration,
    )


def _variable(scene: Scene, flow: _Flow) -> Finding:
    origin, name = flow.origin, f"'{flow.origin.name}'"
    site = origin.uses[0] if len(origin.uses) == 1 else flow.sinks[0][0].site
    others = [(origin.site, f"{name} is declared here, with no value")]
    others += [(use, "it may be read here") for use in origin.uses if line_of(use) != line_of(site)]
    label = f"{name} has not been set" if len(origin.uses) == 1 else f"this depends on {name}"
    return _finding(
        scene,
        flow,
        "uninitialized-read",
        site,
        f"use of the uninitialised variable {name}",
        label,
        f"give {name} a value where it is declared",
        *others,
    )


def _lane(scene: Scene, flow: _Flow) -> Finding:
    label = "the lane that it reads is inactive"
    if figures := flow.figures:
        label = f"{_maker(scene, flow)} reads lane {figures[0]}, but only {lanes(figures[1])} take part"
    hint = "let all lanes run it, with a neutral value in those that have no data; or ignore the result where the lane is inactive"
    return _finding(
        scene, flow, "inactive-lane", flow.origin.site, "a SIMD-group function reads an inactive lane", label, hint
    )


def _division(scene: Scene, flow: _Flow) -> Finding:
    label = (
        f"the divisor is 0 in {_maker(scene, flow) if flow.figures else 'some thread'}, so the result is unspecified"
    )
    return _finding(
        scene, flow, "division-by-zero", flow.origin.site, "integer division by zero", label, "test the divisor first"
    )


def _shift(scene: Scene, flow: _Flow) -> Finding:
    bits, count = flow.origin.number, flow.figures[0] if flow.figures else 0
    count -= (count >> (bits - 1) == 1) << bits
    label = f"{_maker(scene, flow)} shifts by {count}, which counts as {count % bits}" if flow.figures else ""
    hint = f"Metal uses only the count's low bits: widen the value, or write & {bits - 1} if that is meant"
    finding = _finding(
        scene,
        flow,
        "oversized-shift",
        flow.origin.site,
        f"a {bits}-bit value is shifted by its width or more",
        label,
        hint,
    )
    return replace(finding, severity="warning")


def _result(scene: Scene, flow: _Flow) -> Finding:
    message, label = "a function ends without returning its value", "a thread gets here"
    return _finding(scene, flow, "undefined-behavior", flow.origin.site, message, label, "return a value on every path")


def _unknown(scene: Scene, flow: _Flow) -> Finding:
    return _finding(
        scene,
        flow,
        "uninitialized-read",
        flow.origin.site,
        "use of an undefined value",
        "this depends on something that was never set",
    )


_UNDEFINED = {
    "memory": _memory,
    "variable": _variable,
    "lane": _lane,
    "division": _division,
    "shift": _shift,
    "result": _result,
}


def _number(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits % 2**32))[0])


def _spelled(number: float) -> str:
    return f"{number:g}".replace("nan", "NaN").replace("inf", "infinity")


def _non_finite(scene: Scene, flow: _Flow) -> Finding:
    origin = flow.origin
    operation = origin.name if origin.cause == "function" else _OPERATIONS.get(origin.cause, "arithmetic")
    hint = _CURES.get(operation.removeprefix("fast::"), "")
    made, label = (
        "a NaN or an infinity",
        f"the result is too large for {origin.name}" if operation == "arithmetic" else "",
    )
    if figures := flow.figures:
        result, *operands = map(_number, figures[: 1 + min(origin.number, 2)])
        made, texts = "a NaN" if result != result else "an infinity", list(map(_spelled, operands))
        expression = f"{operation}({', '.join(texts)}{', ...' * (origin.number > 2)})"
        if origin.cause in ("fdiv", "frem"):
            expression = f" {'/' if origin.cause == 'fdiv' else '%'} ".join(texts)
        elif operation == "a conversion":
            expression = f"{origin.name}({texts[0]})"
        label = f"in {_maker(scene, flow)}, {expression} is {_spelled(result)}"
    if origin.name == "half" and not hint or operation == "a conversion":
        hint = "half ends at 65504: compute and store this in float, or scale the values down"
    return _finding(
        scene,
        flow,
        "non-finite",
        origin.site,
        f"{operation} makes {made} from finite values, and it reaches an output",
        label,
        hint,
    )


def unwritten_outputs(scene: Scene, before: Mapping[int, int]) -> Iterator[Finding]:
    """Takes the bytes of each buffer that were unwritten before the dispatch."""
    for number, count in before.items():
        marks, thing = scene.memory.marks[number], scene.thing(number)
        # A buffer that was partly written before is being filled piece by piece.
        if count < len(marks) or not thing.parameter or np.count_nonzero(marks) == count:
            continue
        size = thing.parameter.data.size or 1
        missing = np.flatnonzero(marks[: len(marks) // size * size].reshape(-1, size).all(axis=1))
        if missing.size:
            yield scene.finding(
                "unwritten-output",
                Site(thing.parameter.place),
                f"the kernel leaves part of {thing} unwritten",
                severity="warning",
                count=missing.size,
                label=f"{missing.size} of {counted(len(marks) // size, 'element')} stay uninitialised, from element {missing[0]} on",
                hint=f"see that the grid of {scene.extent(scene.launch.grid)} covers it, and that no branch skips the store",
            )
