"""What one checked dispatch hands to the reports that gather it."""

import linecache
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from metalloid.check.comments import misspellings, named_kinds
from metalloid.check.finding import DISPATCHED_HERE, Finding, Related, places
from metalloid.dispatch.origin import Origin, label_notes

Sources = Callable[[str], Sequence[str]]
"""The lines of a file as they were when it was compiled, by the name that findings give it."""

_Place = TypeVar("_Place", Finding, Related)


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    allowed: tuple[Finding, ...] = ()
    """Those that a comment accepts."""
    is_sampled: bool = False
    dispatches: int = 1
    """Zero for what the host has done between dispatches."""

    def __add__(self, other: "Verdict") -> "Verdict":
        return Verdict(
            self.findings + other.findings, self.allowed + other.allowed, self.is_sampled or other.is_sampled
        )

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.findings))


Dispatch = Verdict  # Pickles of a LimitError from release 0.1.0 have this name for it.


def with_sources(findings: Iterable[Finding], kernel: str, sources: Sources, is_sampled: bool = False) -> Verdict:
    """Takes from the sources all that a report needs, because it may outlive them or be in another process."""
    kept, allowed = [], []
    for finding in findings:
        names = [name for place in places(finding) for name in named_kinds(sources(place.file), place.line)]
        quoted = replace(
            _quoted(finding, sources),
            kernel=kernel,
            related=tuple(_quoted(place, sources) for place in finding.related),
        )
        if finding.kind in names:
            allowed.append(quoted)
        else:
            kept.append(replace(quoted, notes=(*finding.notes, *misspellings(names))))
    return Verdict(tuple(kept), tuple(allowed), is_sampled)


def with_origin(verdict: Verdict, origin: Origin | None) -> Verdict:
    """Adds the host's side to each finding: its line, its labels, and its words."""
    if origin is None or not verdict.findings:
        return verdict
    file, line = (origin.place.file, origin.place.line) if origin.place else ("", 0)
    place = (Related(file, line, 0, DISPATCHED_HERE, linecache.getline(file, line).rstrip()),) if line else ()

    def annotated(finding: Finding) -> Finding:
        notes = label_notes(origin, " ".join((finding.message, finding.label, *finding.notes)))
        return replace(
            finding,
            message=origin.reworded(finding.message),
            label=origin.reworded(finding.label),
            hint=origin.reworded(finding.hint),
            notes=(*map(origin.reworded, finding.notes), *notes),
            related=finding.related + place,
        )

    return replace(verdict, findings=tuple(map(annotated, verdict.findings)))


def _quoted(place: _Place, sources: Sources) -> _Place:
    lines = sources(place.file)
    return replace(place, source_line=lines[place.line - 1]) if 0 < place.line <= len(lines) else place
