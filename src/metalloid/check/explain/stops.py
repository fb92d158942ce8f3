"""Explains why a dispatch did not end, or might not on a GPU, and what else a thread should never have reached."""

import math
from collections.abc import Iterator

from metalloid.check.engine.state import Record, RecordType
from metalloid.check.explain.scene import Scene, lanes, line_of
from metalloid.check.finding import Finding
from metalloid.check.probes import Probe
from metalloid.ir.program import Site

_NO_PROGRESS = "Metal does not promise that threadgroups run at the same time, nor in any order"
_TWO_DISPATCHES = "end the dispatch there and start another, or let the threadgroup that finishes last do the rest"


def explain(scene: Scene) -> Iterator[Finding]:
    for probe, record in scene.probed("failed_assertion"):
        label = f"it is false in {scene.culprit(record)}"
        yield scene.finding("assertion", probe.site, "an assertion fails", count=record.count, label=label)
    for probe, record in scene.probed("undefined_behavior"):
        message = "a thread traps, or reaches the end of a function without returning its value"
        label = f"{scene.culprit(record)} gets here"
        yield scene.finding("undefined-behavior", probe.site, message, count=record.count, label=label)
    stop = scene.trace.stop
    if endless := scene.probed("loop"):
        yield _endless(scene, *endless[0])
    elif stop and stop.reason == "stack-overflow":
        yield scene.finding(
            "stack-overflow",
            stop.site,
            f"calls nest more than {scene.program.settings.max_call_depth} deep",
            label=f"a thread of {scene.group(scene.trace.group)} goes deeper here",
            hint="end the recursion sooner, or raise max_call_stack_depth",
        )
    elif stop:
        yield _deadlock(scene) if stop.reason == "deadlock" else _timeout(scene, stop.site)
    else:
        yield from _lucky_waits(scene)


def _endless(scene: Scene, probe: Probe, record: Record) -> Finding:
    label, hint = (
        "no condition in it can ever change",
        "an unsigned value is never below zero; and see that the loop changes what it tests",
    )
    if probe.number:
        label = "the variables that could end it repeat themselves"
        hint = "see that each iteration changes the counter"
        hint += f", and that its {probe.number} bits can hold the bound" if probe.number < 32 else ""
    message = "a loop never ends"
    return scene.finding("deadlock", probe.site, message, label=f"in {scene.culprit(record)}, {label}", hint=hint)


def _standing(scene: Scene) -> list[tuple[Site | None, str]]:
    """Where the threads of the stopped threadgroup wait."""
    places: dict[tuple[int, str], list[int]] = {}
    for number, gang in enumerate(scene.trace.gangs):
        for mask, probe, verb in (
            (gang.waiting, gang.wait, "spin"),
            (gang.arrived, gang.barrier, "wait at this barrier"),
        ):
            threads = [number * scene.width + lane for lane in range(scene.width) if mask >> lane & 1]
            places.setdefault((probe, verb), []).extend(threads)
    return [
        (
            scene.checked.probes[probe].site,
            f"{len(threads)} of the threadgroup's threads {verb}, from {scene.thread(scene.trace.group, threads[0])} on",
        )
        for (probe, verb), threads in places.items()
        if threads
    ]


def _timeout(scene: Scene, site: Site | None) -> Finding:
    trace = scene.trace
    spinning = next((gang for gang in trace.gangs if gang.waiting), None)
    if spinning and site == scene.checked.probes[spinning.wait].site:
        return _deadlock(scene, f"it was still waiting after {scene.launch.timeout:g} s")
    thread = scene.thread(trace.group, trace.gang * scene.width, with_group=True)
    return scene.finding(
        "deadlock",
        site,
        f"the dispatch did not finish within the timeout of {scene.launch.timeout:g} s",
        label=f"the SIMD-group of {thread} was still here",
        others=_standing(scene),
        hint="see that the loop's condition can become false; a checked run is also some ten times slower than a plain one",
    )


def _deadlock(scene: Scene, note: str = "") -> Finding:
    trace = scene.trace
    spinning = [gang for gang in trace.gangs if gang.waiting]
    if not spinning:
        return scene.finding("deadlock", trace.stop.site if trace.stop else None, "threads wait for each other")
    gang = next((each for each in spinning if each.entered != each.waiting), spinning[0])
    site = scene.checked.probes[gang.wait].site
    standing = _standing(scene)
    label, hint, reason = next(text for place, text in standing if place == site), "", ""
    is_external = scene.thing(gang.atomic_object).memory != "threadgroup"
    if gang.entered != gang.waiting:
        message = "a thread waits for another of its own SIMD-group"
        label = f"{lanes(gang.waiting)} spin here, while {lanes(gang.entered & ~gang.waiting)} can go on only when they have left the loop"
        reason = "the lanes of a SIMD-group run in lock step, so the one that holds a lock cannot release it while others spin"
        hint = "use an atomic operation instead of the lock, or move the critical section and the release into the loop"
    elif (
        is_external
        and trace.group + 1 < math.prod(scene.launch.groups)
        and not any(each.arrived for each in trace.gangs)
    ):
        message, reason, hint = "a threadgroup waits for another that has not started", _NO_PROGRESS, _TWO_DISPATCHES
    else:
        message = "threads wait for a change that no running thread can make"
    others = [pair for pair in standing if pair[0] != site]
    return scene.finding("deadlock", site, message, label=label, others=others, notes=[reason, note], hint=hint)


def _lucky_waits(scene: Scene) -> Iterator[Finding]:
    """Here threadgroups run in order, so a wait for an earlier one ends at once."""
    spins = {probe.site for probe in scene.checked.probes if probe.subject == "wait" and probe.number}
    records = {line_of(scene.site(each.site)): each for each in scene.records(RecordType.SAW_OTHER_GROUP)[::-1]}
    for record in records.values():
        if scene.site(record.site) in spins:
            yield scene.finding(
                "deadlock",
                scene.site(record.site),
                "a threadgroup waits for another",
                severity="warning",
                count=record.count,
                label=f"{scene.group(record.group)} loops on {scene.thing(record.object)}, which {scene.group(record.other_group)} sets",
                notes=[f"{_NO_PROGRESS}, so this may hang on a GPU"],
                hint=_TWO_DISPATCHES,
            )
