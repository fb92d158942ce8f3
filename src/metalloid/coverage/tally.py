"""What was counted in each compiled source, and its sum for each of the user's files, those that were not used too."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from metalloid import frontend
from metalloid.coverage.files import FileCoverage
from metalloid.coverage.report import Coverage
from metalloid.coverage.sources import Sources
from metalloid.errors import CompileError
from metalloid.frontend.source_map import split_lines
from metalloid.frontend.statements import mark_statements, without_directives
from metalloid.frontend.tokens import SourceError, as_text
from metalloid.ir.marks import Line, Marks
from metalloid.wording import listing


class Subject(NamedTuple):
    """One source as it was compiled, with its includes and macros. It may travel between processes."""

    key: str
    marks: Marks
    texts: Mapping[str, Sequence[str]]
    """The lines of each file that has marks."""


def describe(key: str, units: Sequence[frontend.Unit], marks: Marks) -> Subject:
    sources = {file: text for unit in reversed(units) for file, text in unit.sources.items()}
    files = {line.file for line in (*marks.lines, *(line for _, line in marks.kernels))}
    return Subject(key, marks, {file: split_lines(as_text(sources.get(file, ""))) for file in files})


@dataclass
class Tally:
    subject: Subject
    counts: Counter[int] = field(default_factory=Counter)
    """By mark."""
    dispatches: Counter[str] = field(default_factory=Counter)
    """By kernel."""


def sum_up(coverage: Coverage, tallies: Iterable[Tally], sources: Sources) -> None:
    strangers: set[str] = set()
    for tally in tallies:
        files = _files_of(tally, sources).values()
        for file in files:
            coverage._add(file)
        if tally.counts and not any(file.reached for file in files):
            strangers |= tally.dispatches.keys()
    if strangers:
        coverage.notes.append(f"these kernels came from none of the files: {listing(sorted(strangers))}")
    _add_unused(coverage, sources)


def _files_of(tally: Tally, sources: Sources) -> dict[str, FileCoverage]:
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


def _add_unused(coverage: Coverage, sources: Sources) -> None:
    used = {file.path for file in coverage.files}
    for path, text in sources.texts.items():
        if path.endswith(".metal") and path not in used:
            try:
                unit, marks = mark_statements(_preprocess(path, text, sources.folders_near(path)))
            except (SourceError, CompileError) as error:
                coverage.notes.append(f"{Path(path).name} was never used, and cannot be read: {error}")
                continue
            for file in _files_of(Tally(describe(path, [unit], marks)), sources).values():
                if file.path not in used:
                    coverage._add(file)


def _preprocess(path: str, text: bytes, folders: tuple[str, ...]) -> frontend.Unit:
    try:
        return frontend.preprocess(text, path, frontend.Options(include_dirs=folders))
    except CompileError:  # It needs macros or folders that only its program knows.
        return without_directives(text, path)
