"""Draws a message with the lines of source that it is about, as a person reads it in a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from metalloid.check.snippet import snippet
from metalloid.wording import located, printable

_STYLES = {"error": "1;31", "warning": "1;33", "margin": "1;34", "strong": "1", "clean": "1;32"}


class Mark(NamedTuple):
    """Words that stand under a place in the source."""

    file: str
    line: int
    column: int
    label: str
    source_line: str

    @property
    def place(self) -> str:
        return printable(located(self.file, self.line, self.column))


class Drawing:
    """The first mark is the message's own."""

    def __init__(self, severity: str, marks: Sequence[Mark], color: bool) -> None:
        self._severity, self._marks, self._color = severity, marks, color
        self._margin = max(len(str(mark.line)) for mark in marks)

    def lines(self, kind: str, message: str, remarks: Iterable[tuple[str, str]]) -> Iterator[str]:
        title = self._paint(self._severity, f"{self._severity}[{kind}]")
        yield title + self._paint("strong", f": {printable(message)}")
        for number, file in enumerate(dict.fromkeys(mark.file for mark in self._marks)):
            if number:
                yield self._row()
            yield from self._file(":::" if number else "-->", [mark for mark in self._marks if mark.file == file])
        if footer := list(self._footer(remarks)):
            yield self._row()
            yield from footer

    def _file(self, arrow: str, marks: list[Mark]) -> Iterator[str]:
        yield f"{' ' * self._margin}{self._paint('margin', arrow)} {marks[0].place}"
        quoted = sorted((mark for mark in marks if mark.source_line), key=lambda mark: mark.line)
        if quoted:
            yield self._row()
        previous = 0
        for number, same_line in groupby(quoted, lambda mark: mark.line):
            if 0 < previous < number - 1:
                yield self._paint("margin", "...")
            previous, shown = number, None
            for mark in same_line:
                text, indent, length = snippet(mark.source_line, mark.column)
                if text != shown:
                    yield self._row(shown := text, number)
                sign, style = ("^", self._severity) if mark is self._marks[0] else ("-", "margin")
                yield self._row(" " * indent + self._paint(style, f"{sign * length} {printable(mark.label)}"))
        for mark in marks:
            if mark.label and not mark.source_line:
                yield self._row(f"{mark.place}: {printable(mark.label)}")

    def _footer(self, remarks: Iterable[tuple[str, str]]) -> Iterator[str]:
        for title, text in remarks:
            lead = f"{' ' * self._margin} {self._paint('margin', '=')} {self._paint('strong', title)}: "
            for line in text.splitlines():
                yield lead + printable(line)
                lead = " " * (self._margin + len(f" = {title}: "))

    def _row(self, text: str = "", number: int | None = None) -> str:
        return f"{self._paint('margin', f'{number or str():>{self._margin}} |')} {text}".rstrip()

    def _paint(self, style: str, text: str) -> str:
        return painted(style, text.rstrip(), self._color)


def painted(style: str, text: str, color: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if color else text
