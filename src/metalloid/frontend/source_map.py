"""Leads from the preprocessed text back to the user's file, line and column.

The preprocessor keeps lines but not columns. So the tokens of a line are matched with those of the user's line,
and what came out of a macro is placed at the macro's name.
"""

import re
from bisect import bisect_right
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from metalloid.errors import Diagnostic
from metalloid.frontend.clang import INCLUDE_DIR
from metalloid.frontend.tokens import TOKEN, as_text, with_plain_spaces
from metalloid.frontend.unit import Unit
from metalloid.ir.signature import Place

_BOM = "\xef\xbb\xbf"
_LINE_END = re.compile(r"\r\n|\n|\r")
_COMMENT_OR_TOKEN = re.compile(rf"//.*|/\*.*?(?:\*/|$)|({TOKEN})", re.ASCII)
# Matching takes time in proportion to the product of the two lines' lengths.
_MATCHING_BUDGET = 100_000


def split_lines(source: str) -> list[str]:
    return _LINE_END.split(source.removeprefix(_BOM))


def describe(place: Place, source: str, message: str) -> Diagnostic:
    """A diagnostic for a place in a file whose column Clang has counted in bytes."""
    lines = split_lines(source)
    line = lines[place.line - 1] if 0 < place.line <= len(lines) else ""
    offset = place.column - 1 - (len(_BOM) if place.line == 1 and source.startswith(_BOM) else 0)
    return Diagnostic(place.file, place.line, _column(line, max(offset, 0)), message, source_line=as_text(line))


class SourceMap:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._lines = unit.text.split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._first_lines = [stretch.first_line for stretch in unit.stretches]
        self._source_lines: dict[str, list[str]] = {}
        self._alignments: dict[int, _Alignment] = {}

    def place(self, offset: int) -> Place:
        number = min(bisect_right(self._line_starts, offset), len(self._lines))
        stretch = self._unit.stretches[max(bisect_right(self._first_lines, number) - 1, 0)]
        line = max(stretch.file_line + number - stretch.first_line, 1)
        source_line = self._source_line(stretch.file, line)
        if number not in self._alignments:
            self._alignments[number] = _Alignment(self._lines[number - 1], source_line)
        source_offset = self._alignments[number].source_offset(offset - self._line_starts[number - 1])
        return Place(stretch.file, line, _column(source_line, source_offset))

    def diagnostic(self, offset: int, message: str, severity: str = "error") -> Diagnostic:
        return self.diagnostic_at(self.place(offset), message, severity)

    def diagnostic_at(self, place: Place, message: str, severity: str = "error") -> Diagnostic:
        if Path(place.file).is_relative_to(INCLUDE_DIR):
            return Diagnostic(f"<{Path(place.file).relative_to(INCLUDE_DIR)}>", 0, 0, message, severity)
        source_line = as_text(self._source_line(place.file, place.line))
        return Diagnostic(place.file, place.line, place.column, message, severity, source_line)

    def _source_line(self, file: str, line: int) -> str:
        if file not in self._source_lines:
            self._source_lines[file] = split_lines(self._unit.sources.get(file, ""))
        lines = self._source_lines[file]
        return lines[line - 1] if line <= len(lines) else ""


class _Alignment:
    """Where the tokens of one preprocessed line stand in the line that they came from."""

    def __init__(self, expanded: str, source: str) -> None:
        # For each stretch of the expanded line: where it starts in both lines, and for how long they agree.
        self._starts, self._targets = [0], [(0, len(expanded))]
        if not source or source.startswith(expanded):
            return
        ours, theirs = _tokens(expanded), _tokens(source)
        for first, last, source_first, agree in _match([token[1] for token in ours], [token[1] for token in theirs]):
            for index in range(first, last if agree else first + 1):
                target = theirs[min(source_first + index - first, len(theirs) - 1)].start() if theirs else 0
                self._starts.append(ours[index].start())
                self._targets.append((target, len(ours[index][1]) if agree else 0))

    def source_offset(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        target, agreed = self._targets[index]
        return target + min(offset - self._starts[index], agreed)


def _tokens(line: str) -> list[re.Match[str]]:
    return [match for match in _COMMENT_OR_TOKEN.finditer(with_plain_spaces(line)) if match[1]]


def _match(ours: list[str], theirs: list[str]) -> list[tuple[int, int, int, bool]]:
    """Runs of our tokens: first, end, the first of theirs that stands for them, and whether they are the same."""
    shorter = min(len(ours), len(theirs))
    head = next((index for index in range(shorter) if ours[index] != theirs[index]), shorter)
    runs = [(0, head, 0, True)]
    if len(ours) * len(theirs) > _MATCHING_BUDGET or not theirs:
        return [*runs, (head, len(ours), head, False)] if head < len(ours) else runs
    known = set(ours)
    macro = head
    matcher = SequenceMatcher(None, ours[head:], theirs[head:], autojunk=False)
    for tag, first, last, source_first, source_last in matcher.get_opcodes():
        # A name that does not survive is a macro's. What is new after it, between its arguments, is its body.
        gone = (index for index in range(head + source_first, head + source_last) if theirs[index] not in known)
        macro = next((index for index in gone if theirs[index].isidentifier()), macro)
        if first < last:
            runs.append((head + first, head + last, head + source_first if tag == "equal" else macro, tag == "equal"))
    return runs


def _column(line: str, offset: int) -> int:
    """Users count in characters."""
    return offset + 1 if line.isascii() else len(as_text(line[:offset])) + 1
