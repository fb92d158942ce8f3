"""Explains barriers and matrix functions that not all threads take part in."""

from collections.abc import Iterator

from metalloid.check.engine.state import Record, RecordType
from metalloid.check.explain.scene import Scene, lanes, line_of
from metalloid.check.finding import Finding
from metalloid.check.probes import Probe

_HINT = "all threads of a threadgroup must reach the same barrier, as often: move it out of the branch or loop"


def explain(scene: Scene) -> Iterator[Finding]:
    seen: set[int] = set()
    for type_ in (RecordType.BARRIERS_DIFFERED, RecordType.BARRIER_SKIPPED, RecordType.BARRIER_MISSED):
        for record in scene.records(type_):
            probes = {record.site, record.other} if type_ == RecordType.BARRIERS_DIFFERED else {record.site}
            # Once threads are out of step, they miss every later barrier too.
            if not seen or (type_ != RecordType.BARRIER_MISSED and not probes & seen):
                yield _barrier(scene, record)
            seen |= probes
    yield from _simd_barriers(scene)
    yield from _matrices(scene)


def _barrier(scene: Scene, record: Record) -> Finding:
    site, thread = scene.checked.probes[record.site].site, scene.culprit(record)
    if record.type == RecordType.BARRIER_MISSED:
        return scene.finding(
            "divergent-barrier",
            site,
            "some threads return before a barrier",
            severity="warning",
            count=record.count,
            label=f"{thread} has finished, while others of its threadgroup wait here",
            notes=["a finished thread does not count on Apple silicon, but other GPUs may hang"],
            hint="guard the work with a condition instead of returning, so that every thread reaches the barrier",
        )
    label, others = f"{thread} goes round this barrier, while others of its threadgroup wait here", []
    if record.type == RecordType.BARRIERS_DIFFERED and record.other != record.site:
        label = "some threads wait here"
        others.append((scene.checked.probes[record.other].site, f"but {thread} comes to this barrier instead"))
    message = "not all threads of a threadgroup reach this barrier"
    return scene.finding("divergent-barrier", site, message, count=record.count, label=label, others=others, hint=_HINT)


def _simd_barriers(scene: Scene) -> Iterator[Finding]:
    for probe, record in {
        line_of(each.site): (each, record) for each, record in scene.probed("simdgroup_barrier")
    }.values():
        yield scene.finding(
            "divergent-barrier",
            probe.site,
            "not all threads of a SIMD-group reach this barrier",
            severity="warning",
            count=record.count,
            label=f"in the SIMD-group of {scene.culprit(record)}, it has only {lanes(record.figures[0])}",
            hint="move it out of the branch or loop",
        )


def _matrices(scene: Scene) -> Iterator[Finding]:
    """One branch mostly holds a load, a product and a store."""
    by_lanes: dict[int, list[tuple[Probe, Record]]] = {}
    for probe, record in scene.probed("matrix"):
        by_lanes.setdefault(record.figures[0], []).append((probe, record))
    for (probe, record), *rest in by_lanes.values():
        active, present, _ = record.figures
        hint = "let all lanes of the SIMD-group run it: the condition may depend on the SIMD-group, but not on the lane"
        if active == present:
            hint = f"make each threadgroup a multiple of {scene.width} threads, at the grid's edge too"
        yield scene.finding(
            "inactive-lane",
            probe.site,
            "a SIMD-group matrix function runs with inactive lanes",
            count=record.count,
            label=f"in the SIMD-group of {scene.culprit(record)}, it has only {lanes(active)}",
            others=[
                (each.site, "and so does this one") for each, _ in rest if line_of(each.site) != line_of(probe.site)
            ],
            notes=[f"each of the {scene.width} lanes holds two elements of the matrix, and only it can move them"],
            hint=hint,
        )
