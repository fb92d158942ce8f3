"""Explains races between dispatches that nothing orders."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from metalloid.check.dispatch import Verdict, with_sources
from metalloid.check.engine.footprints import Runs, Use
from metalloid.check.engine.history import Side
from metalloid.check.explain.memory_objects import MemoryObject
from metalloid.check.explain.words import grouped
from metalloid.check.finding import Finding, Related, places

_SITE_BITS = 16


def explain_races(pairs: Iterable[tuple[Side, Side]], has_changed: Callable[[Runs], bool]) -> Verdict:
    return _one_for_each_cause(race for earlier, later in pairs for race in _races(earlier, later, has_changed))


def explain_launch_races(writes: Iterable[tuple[Side, Runs]], kernel: str) -> Verdict:
    """Those of an indirect dispatch, whose size is read from what was written."""
    races = []
    for side, shared in writes:
        object_, half, is_allowed = _half(side, int(shared.sites[0]), int(shared.starts[0]))
        race = replace(
            half,
            message=f"data race on {object_} between '{half.kernel}' and the launch of '{kernel}'",
            notes=(f"the indirect dispatch of '{kernel}' takes its size from there, and nothing orders them",),
            hint=_cure(side.scope),
        )
        races.append((race, is_allowed))
    return _one_for_each_cause(races)


def _half(side: Side, site: int, address: int) -> tuple[MemoryObject, Finding, bool]:
    """The parameter that most likely leads to an address, a finding of this side alone, and whether it is accepted.

    Each side is quoted from its own sources, since two libraries may use one file name.
    """
    context, dispatch, use = side.context, side.context.dispatch, side.footprint.use
    members = (each for each in side.footprint.cluster.members if 0 <= address - each.address < each.readable)
    bound = max(members, key=lambda each: (each.may_be_written or use in (Use.READ, Use.ATOMIC_READ), each.address))
    object_ = context.memory_object(bound.number)
    kind = "texture-hazard" if object_.memory == "texture" else "data-race"
    label = f"'{dispatch.name}' {use.value} {object_.part(address - bound.address)}"
    finding = context.finding(kind, context.site(site), "", label=label)
    verdict = with_sources([finding], dispatch.name, dispatch.code.module.lines)
    return object_, (*verdict.findings, *verdict.allowed)[0], bool(verdict.allowed)


def _races(earlier: Side, later: Side, has_changed: Callable[[Runs], bool]) -> Iterator[tuple[Finding, bool]]:
    """Each, and whether a comment accepts it."""
    shared, earlier_sites = later.footprint.runs.overlaps(earlier.footprint.runs)
    pairs = shared.sites << _SITE_BITS | earlier_sites
    for pair, first in zip(*np.unique(pairs, return_index=True), strict=True):
        runs, address = shared[pairs == pair], int(shared.starts[first])
        object_, own, is_allowed = _half(later, int(shared.sites[first]), address)
        _, other, other_is_allowed = _half(earlier, int(earlier_sites[first]), address)
        is_blind = all(side.footprint.use is Use.WRITE and side.footprint.is_blind for side in (earlier, later))
        is_harmless = is_blind and not has_changed(runs)
        kernels = " and ".join(dict.fromkeys((f"'{other.kernel}'", f"'{own.kernel}'")))
        remark = f"{other.label} in an earlier dispatch, and nothing orders the two"
        race = replace(
            own,
            severity="warning" if is_harmless else "error",
            message=f"{own.kind.replace('-', ' ')} on {object_} between concurrent dispatches of {kernels}",
            count=max(int((runs.ends - runs.starts).sum()) // object_.element_size, 1) if object_.element_size else 1,
            related=(
                *own.related,
                Related(other.file, other.line, other.column, remark, other.source_line),
                *other.related,
            ),
            notes=("the value is the same in either order, which is mostly harmless",) * is_harmless,
            hint=_cure(later.scope),
        )
        yield race, is_allowed or other_is_allowed


def _one_for_each_cause(races: Iterable[tuple[Finding, bool]]) -> Verdict:
    """Races between two lines have one cause."""

    def cause(race: tuple[Finding, bool]) -> object:
        return race[0].message, tuple((place.file, place.line) for place in places(race[0]))

    chosen = [max(group, key=lambda race: race[0].severity == "error") for group in grouped(races, cause).values()]
    findings = tuple(race for race, is_allowed in chosen if not is_allowed)
    return Verdict(findings, tuple(race for race, is_allowed in chosen if is_allowed))


def _cure(scope: str) -> str:
    return f"put memoryBarrierWithScope:MTLBarrierScope{scope.title()} between the dispatches, or use a serial encoder"
