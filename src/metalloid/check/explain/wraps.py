"""Explains indices that wrap around."""

from collections.abc import Iterator

from metalloid.check.engine.state import UNKNOWN_GROUP, Record
from metalloid.check.explain.scene import Line, Scene, line_of
from metalloid.check.explain.words import first_of_each
from metalloid.check.finding import Finding
from metalloid.check.probes import Origin, Probe
from metalloid.ir.model import to_signed

_SYMBOLS = {"mul": "*", "shl": "<<"}


def explain(scene: Scene) -> Iterator[tuple[Finding, Line]]:
    """Each with the line of the access that it misleads."""
    origins = scene.checked.origins
    unmeant = [pair for pair in scene.probed("index") if not _is_meant(scene, *pair)]
    for probe, record in first_of_each(unmeant, lambda pair: line_of(origins[pair[1].other].site)):
        yield _wrap(scene, origins[record.other], probe, record), line_of(probe.site)


def _is_meant(scene: Scene, probe: Probe, record: Record) -> bool:
    """An index that is cut down to just the size of its table is meant to go round."""
    origin = scene.checked.origins[record.other]
    is_narrow = origin.cause == "narrowing" and origin.name in ("uchar", "ushort")
    return is_narrow and scene.thing(record.figures[0]).size == probe.number << origin.number


def _wrap(scene: Scene, origin: Origin, access: Probe, record: Record) -> Finding:
    thing, offset = scene.thing(record.figures[0]), record.figures[1]
    reached = f"so {scene.culprit(record)} reaches {thing.part(offset)}"
    is_small = origin.cause == "narrowing" and origin.number < 32
    return scene.finding(
        "index-overflow",
        origin.site or access.site,
        f"an index into {thing} does not fit in {origin.name or 'its type'}",
        severity="warning" if origin.name == "uchar" else "error",
        count=record.count,
        label="this wraps around" if record.other_group == UNKNOWN_GROUP else _calculation(origin, record),
        others=[(access.site, reached if 0 <= offset < thing.size else f"{reached}, which is out of bounds")],
        hint=f"keep the index in {'an int or uint' if is_small else 'a long or ulong, from the first operand on'}",
    )


def _calculation(origin: Origin, record: Record) -> str:
    def as_read(number: int, bits: int = 32) -> int:
        return number % (1 << bits) if origin.name.startswith("u") else to_signed(number, bits)

    left, right, _ = record.origin_figures
    if origin.cause == "narrowing":
        return f"{left} becomes {as_read(left, origin.number)}"
    exact = as_read(left) * (as_read(right) if origin.cause == "mul" else 1 << right % 32)
    return f"{as_read(left)} {_SYMBOLS[origin.cause]} {as_read(right)} is {exact}, which becomes {as_read(exact)}"
