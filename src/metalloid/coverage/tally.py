"""What was counted in each compiled source, and its sum for each of the user's files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from metalloid.coverage.files import FileCoverage
from metalloid.coverage.sources import Sources
from metalloid.ir.marks import Line, Marks


class Subject(NamedTuple):
    """One source as it was compiled, with its includes and macros. It may travel between processes."""

    key: str
    marks: Marks
    texts: Mapping[str, Sequence[str]]
    """The lines of each file that has marks."""


@dataclass
class Tally:
    subject: Subject
    counts: Counter[int] = field(default_factory=Counter)
    """By mark."""
    dispatches: Counter[str] = field(default_factory=Counter)
    """By kernel."""


def files_of(tally: Tally, sources: Sources) -> dict[str, FileCoverage]:
    marks = tally.subject.marks
    origins = {name: sources.origins(name, text) for name, text in tally.subject.texts.items()}
    files: dict[str, FileCoverage] = {}

    def locate(line: Line) -> tuple[FileCoverage, int]:
        origin = origins.get(line.file, {}).get(line.number)
        if origin is None:
            return FileCoverage(""), 0
        return files.setdefault(origin.file, FileCoverage(origin.file)), origin.number

    # Of the statements on one line, the busiest counts.
    for mark, line in enumerate(marks.lines):
        file, number = locate(line)
        file.lines[number] = max(file.lines.get(number, 0), tally.counts[mark])
    for name, mark in marks.functions:
        file, number = locate(marks.lines[mark])
        file.functions[name, number] = file.functions.get((name, number), 0) + tally.counts[mark]
    for name, line in marks.kernels:
        locate(line)[0].kernels[name] = tally.dispatches[name]
    return files
