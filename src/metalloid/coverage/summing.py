"""Sums what the dispatches of a `covering` block have counted, and adds the files that none of them used."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from metalloid import frontend
from metalloid.coverage.report import Coverage
from metalloid.coverage.sources import Sources
from metalloid.coverage.tally import Subject, Tally, files_of
from metalloid.dispatch.instrument import Observation
from metalloid.errors import CompileError
from metalloid.frontend.source_map import split_lines
from metalloid.frontend.statements import mark_statements, without_directives
from metalloid.frontend.tokens import SourceError, as_text
from metalloid.ir.marks import Marks
from metalloid.wording import listing


class Visit(NamedTuple):
    """One dispatch."""

    kernel: str
    counts: Mapping[int, int]
    failure: str = ""


def describe(key: str, unit: frontend.Unit, marks: Marks) -> Subject:
    files = {line.file for line in (*marks.lines, *(line for _, line in marks.kernels))}
    return Subject(key, marks, {file: split_lines(as_text(unit.sources.get(file, ""))) for file in files})


class Tallies:
    def __init__(self, coverage: Coverage) -> None:
        self._coverage, self._tallies = coverage, dict[str, Tally]()

    def gather(self, observation: Observation) -> None:
        (kernel, counts, failure), subject, _ = observation
        tally = self._tallies.setdefault(subject.key, Tally(subject))
        tally.counts.update(counts)
        tally.dispatches[kernel] += 1
        self._coverage.dispatches += 1
        if failure and (note := f"{kernel} was not counted: {failure}") not in self._coverage.notes:
            self._coverage.notes.append(note)

    def sum_up(self, sources: Sources) -> None:
        coverage, strangers = self._coverage, set[str]()
        for tally in self._tallies.values():
            files = files_of(tally, sources).values()
            for file in files:
                coverage._add(file)
            if tally.counts and not any(file.reached for file in files):
                strangers |= tally.dispatches.keys()
        if strangers:
            coverage.notes.append(f"these kernels came from none of the files: {listing(sorted(strangers))}")
        _add_unused(coverage, sources)


def _add_unused(coverage: Coverage, sources: Sources) -> None:
    used = {file.path for file in coverage.files}
    for path, text in sources.texts.items():
        if path.endswith(".metal") and path not in used:
            try:
                subject = describe(path, *mark_statements(_preprocess(path, text, sources.folders_near(path))))
            except (SourceError, CompileError) as error:
                coverage.notes.append(f"{Path(path).name} was never used, and cannot be read: {error}")
                continue
            for file in files_of(Tally(subject), sources).values():
                if file.path not in used:
                    coverage._add(file)


def _preprocess(path: str, text: bytes, folders: tuple[str, ...]) -> frontend.Unit:
    try:
        return frontend.preprocess(text, path, frontend.Options(include_dirs=folders))
    except CompileError:  # It needs macros or folders that only its program knows.
        return without_directives(text, path)
