"""Explains barriers and matrix functions that not all threads take part in."""

from collections.abc import Iterator

from metalloid.check.engine.state import Record, RecordType
from metalloid.check.explain.scene import Scene, line_of
from metalloid.check.explain.words import first_of_each, grouped, lanes
from metalloid.check.finding import Finding


def explain(scene: Scene) -> Iterator[Finding]:
    seen: set[int] = set()
    for type_ in (RecordType.BARRIERS_DIFFERED, RecordType.BARRIER_SKIPPED, RecordType.BARRIER_MISSED):
        for record in scene.records(type_):
            probes = {record.site, record.other} if type_ == RecordType.BARRIERS_DIFFERED else {record.site}
            # Once threads are out of step, they miss every later barrier too.
            if not seen or (type_ != RecordType.BARRIER_MISSED and not probes & seen):
                yield _early_return(scene, record) if type_ == RecordType.BARRIER_MISSED else _divergence(scene, record)
            seen |= probes
    yield from _simd_barriers(scene)
    yield from _matrices(scene)


def _early_return(scene: Scene, record: Record) -> Finding:
    return scene.finding(
        "divergent-barrier",
        scene.checked.probes[record.site].site,
        "some threads finish without reaching a barrier",
        severity="warning",
        count=record.count,
        label=f"{scene.culprit(record)} has finished, while others of its threadgroup wait here",
        notes=["a finished thread does not count on Apple silicon, but other GPUs may hang"],
        hint="keep the barrier ahead of any return and outside any condition, and guard only the work around it",
    )


def _divergence(scene: Scene, record: Record) -> Finding:
    probes, thread = scene.checked.probes, scene.culprit(record)
    label, others = f"{thread} skips it, while others of its threadgroup wait here", []
    if record.type == RecordType.BARRIERS_DIFFERED and record.other != record.site:
        label = "some threads wait here"
        others.append((probes[record.other].site, f"but {thread} comes to this barrier instead"))
    return scene.finding(
        "divergent-barrier",
        probes[record.site].site,
        "not all threads of a threadgroup reach this barrier",
        count=record.count,
        label=label,
        others=others,
        hint="move it out of the branch, or give the loop the same number of iterations in all threads",
    )


def _simd_barriers(scene: Scene) -> Iterator[Finding]:
    for probe, record in first_of_each(scene.probed("simdgroup_barrier"), lambda pair: line_of(pair[0].site)):
        yield scene.finding(
            "divergent-barrier",
            probe.site,
            "not all threads of a SIMD-group reach this barrier",
            severity="warning",
            count=record.count,
            label=_callers(scene, record),
            hint="move it out of the branch, or give the loop the same number of iterations in all lanes",
        )


def _matrices(scene: Scene) -> Iterator[Finding]:
    """One branch mostly holds a load, a product and a store."""
    for calls in grouped(scene.probed("matrix"), lambda pair: pair[1].figures[0]).values():
        (probe, record), *rest = first_of_each(calls, lambda pair: line_of(pair[0].site))
        active, present, _ = record.figures
        hint = "let all lanes call it: a condition around it may depend on the SIMD-group, but not on the lane"
        if active == present:
            hint = f"make each threadgroup a multiple of {scene.width} threads, at the grid's edge too"
        yield scene.finding(
            "inactive-lane",
            probe.site,
            "a SIMD-group matrix function runs with inactive lanes",
            count=record.count,
            label=_callers(scene, record),
            others=[(each.site, "and so is this one") for each, _ in rest],
            notes=[f"each of the {scene.width} lanes holds two elements of the matrix, and only it can move them"],
            hint=hint,
        )


def _callers(scene: Scene, record: Record) -> str:
    return f"in the SIMD-group of {scene.culprit(record)}, it is called by {lanes(record.figures[0])} only"
