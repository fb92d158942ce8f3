"""What the checker has to say about one cause, as plain data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from metalloid.check.text import Drawing, Mark
from metalloid.dispatch.faults import MOST_CALLERS
from metalloid.ir.program import Site
from metalloid.ir.signature import Place

Severity = Literal["error", "warning"]
DISPATCHED_HERE = "dispatched here"
"""The message of the host's place."""


@dataclass(frozen=True)
class Related:
    """A further place of a finding, such as the other side of a race or a call that led there."""

    file: str
    line: int
    column: int
    message: str
    source_line: str = ""


@dataclass(frozen=True)
class Finding:
    """Lines and columns count from 1, and 0 means unknown."""

    kind: str
    severity: Severity
    file: str
    line: int
    column: int
    message: str
    count: int = 1
    """How often a thread met it."""
    related: tuple[Related, ...] = ()
    label: str = ""
    """A few words that stand under the caret."""
    notes: tuple[str, ...] = ()
    hint: str = ""
    """What would cure it, where that is clear."""
    kernel: str = ""
    source_line: str = ""
    """Filled in, as is `kernel`, on the way into a report."""
    other_kernels: tuple[str, ...] = ()
    """Those that have the same fault in the same place, as a template's instantiations do."""
    debug: str = ""
    """The command that opens its thread in the debugger."""

    def __str__(self) -> str:
        return draw(self)


Remark = tuple[Site | None, str]
"""A further place of a finding. It is left out if the place is unknown."""


def finding_at(
    kind: str,
    site: Site,
    message: str,
    *,
    severity: Severity = "error",
    count: int = 1,
    label: str = "",
    others: Iterable[Remark] = (),
    notes: Iterable[str] = (),
    hint: str = "",
) -> Finding:
    """Each of its places comes with the calls that led there. Empty notes are left out."""
    related = _calls(site)
    for other, text in others:
        if other:
            related += [_related(other.place, text), *_calls(other)]
    place, unique, texts = site.place, tuple(dict.fromkeys(related)), tuple(filter(None, notes))
    return Finding(kind, severity, place.file, place.line, place.column, message, count, unique, label, texts, hint)


def _calls(site: Site) -> list[Related]:
    return [_related(each, "called from here") for each in site.callers[:MOST_CALLERS]]


def _related(place: Place, message: str) -> Related:
    return Related(place.file, place.line, place.column, message)


def places(finding: Finding) -> tuple[Finding | Related, ...]:
    return (finding, *finding.related)


def marks(finding: Finding) -> list[Mark]:
    """Its own place first. A recursion comes by the same call many times, which is shown once."""
    labels = {place: place.message if isinstance(place, Related) else place.label for place in places(finding)}
    return [Mark(place.file, place.line, place.column, label, place.source_line) for place, label in labels.items()]


def remarks(finding: Finding) -> list[tuple[str, str]]:
    """What stands below the source, each with its title."""
    times = f"{finding.count:,} times " * (finding.count > 1)
    where = f"{times}in kernel '{finding.kernel}'" if finding.kernel else times.strip()
    if others := finding.other_kernels:
        where += f" and '{others[0]}'" if len(others) == 1 else f" and {len(others)} others, such as '{others[0]}'"
    titled = *(("note", note) for note in (*finding.notes, where)), ("help", finding.hint), ("debug", finding.debug)
    return [(title, text) for title, text in titled if text]


def draw(finding: Finding, color: bool = False) -> str:
    drawing = Drawing(finding.severity, marks(finding), color)
    return "\n".join(drawing.lines(finding.kind, finding.message, remarks(finding)))
