"""Explains indices that wrap around."""

from collections.abc import Iterator

from metalloid.check.engine.state import UNKNOWN_GROUP, Record
from metalloid.check.explain.trace_context import Line, TraceContext, line_of
from metalloid.check.explain.words import first_of_each
from metalloid.check.finding import Finding
from metalloid.check.probes import Origin, Probe
from metalloid.ir.model import to_signed

_SYMBOLS = {"mul": "*", "shl": "<<"}


def explain(context: TraceContext) -> Iterator[Finding]:
    return (_wrap(context, *each) for each in _unmeant(context))


def misled_lines(context: TraceContext) -> set[Line]:
    """Those of the accesses that go wrong because their index wraps."""
    return {line_of(each[1].site) for each in _unmeant(context) if _wrap(context, *each).severity == "error"}


def _unmeant(context: TraceContext) -> list[tuple[Origin, Probe, Record]]:
    wraps = ((context.checked.origins[record.other], probe, record) for probe, record in context.probed("index"))
    return first_of_each((each for each in wraps if not _is_meant(context, *each)), lambda each: line_of(each[0].site))


def _is_meant(context: TraceContext, origin: Origin, probe: Probe, record: Record) -> bool:
    """An index that is cut down to just the size of its table is meant to go round."""
    is_narrow = origin.cause == "narrowing" and origin.name in ("uchar", "ushort")
    return is_narrow and context.memory_object(record.payload[0]).size == probe.number << origin.number


def _wrap(context: TraceContext, origin: Origin, access: Probe, record: Record) -> Finding:
    object_, offset = context.memory_object(record.payload[0]), record.payload[1]
    reached = f"so {context.culprit(record)} reaches {object_.part(offset)}"
    is_small = origin.cause == "narrowing" and origin.number < 32
    return context.finding(
        "index-overflow",
        origin.site or access.site,
        f"an index into {object_} does not fit in {origin.name or 'its type'}",
        severity="warning" if origin.name == "uchar" else "error",
        count=record.count,
        label="this wraps around" if record.other_group == UNKNOWN_GROUP else _calculation(origin, record),
        others=[(access.site, reached if 0 <= offset < object_.size else f"{reached}, which is out of bounds")],
        hint=f"keep the index in {'an int or uint' if is_small else 'a long or ulong, from the first operand on'}",
    )


def _calculation(origin: Origin, record: Record) -> str:
    def as_read(number: int, bits: int = 32) -> int:
        return number % (1 << bits) if origin.name.startswith("u") else to_signed(number, bits)

    left, right, _ = record.origin_payload
    if origin.cause == "narrowing":
        return f"{left} becomes {as_read(left, origin.number)}"
    exact = as_read(left) * (as_read(right) if origin.cause == "mul" else 1 << right % 32)
    return f"{as_read(left)} {_SYMBOLS[origin.cause]} {as_read(right)} is {exact}, which becomes {as_read(exact)}"
