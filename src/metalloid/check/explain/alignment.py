"""Explains accesses that are off their alignment."""

from collections.abc import Iterator

from metalloid.backends.outcome import FaultKind
from metalloid.check.engine.state import RecordType
from metalloid.check.explain.scene import Scene, line_of
from metalloid.check.explain.words import first_of_each
from metalloid.check.finding import Finding


def explain(scene: Scene) -> Iterator[Finding]:
    in_kernel = list(_in_kernel(scene))
    yield from in_kernel
    explained = {(each.file, each.line) for each in in_kernel}
    yield from (each for each in _on_host(scene) if (each.file, each.line) not in explained)


def _in_kernel(scene: Scene) -> Iterator[Finding]:
    """The strictest alignment on a line is that of the whole type."""
    strictest = sorted(scene.probed("alignment"), key=lambda pair: -pair[0].number)
    for probe, record in first_of_each(strictest, lambda pair: (line_of(pair[0].site), pair[1].figures[0])):
        thing, offset = scene.thing(record.figures[0]), record.figures[1]
        if thing.memory:
            yield scene.finding(
                "misaligned-access",
                probe.site,
                f"misaligned {probe.name} in {thing}",
                count=record.count,
                label=f"{scene.culprit(record)} {probe.name}s at byte {offset}, which is no multiple of {probe.number}",
                hint=f"use a packed vector or a narrower type, or keep offsets multiples of {probe.number} bytes",
            )


def _on_host(scene: Scene) -> Iterator[Finding]:
    """The offset is right, but the array itself lies where this processor cannot do an atomic operation."""
    faults = [each for each in scene.records(RecordType.FAULTED) if each.detail == FaultKind.MISALIGNED]
    for fault in first_of_each(faults, scene.line):
        thing, size = scene.thing(fault.object), fault.figures[1]
        yield scene.finding(
            "misaligned-access",
            scene.site(fault.site),
            f"atomic operation on {thing}, whose array is misaligned",
            count=fault.count,
            label=f"the address is no multiple of {size}, so the operation was skipped",
            hint=f"bind {thing} at an offset that is a multiple of {size}",
        )
