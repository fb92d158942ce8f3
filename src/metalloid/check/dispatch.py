"""What one checked dispatch hands to the reports that gather it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from metalloid.check.comments import misspellings, named_kinds
from metalloid.check.finding import Finding, Related, places

Sources = Callable[[str], Sequence[str]]
"""The lines of a file as they were when it was compiled, by the name that findings give it."""

_Place = TypeVar("_Place", Finding, Related)


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    allowed: tuple[Finding, ...] = ()
    """Those that a comment accepts."""
    is_sampled: bool = False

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


def _quoted(place: _Place, sources: Sources) -> _Place:
    lines = sources(place.file)
    return replace(place, source_line=lines[place.line - 1]) if 0 < place.line <= len(lines) else place
