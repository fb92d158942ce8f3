"""Small parts that many messages share."""

import reprlib
from collections.abc import Container, Iterable, Iterator, Sequence

_MOST_LISTED = 12


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def listing(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0) or "none"


def choices(wanted: object, names: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    import difflib

    known = list(names)
    nearest = difflib.get_close_matches(str(wanted)[:200], known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"it has {listing(known)}"


def shown(value: object) -> str:
    """A value, cut short to fit a message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    return reprlib.repr(value)


def located(file: str, line: int, column: int) -> str:
    """As in "k.metal:3:7". What is unknown is 0, and left out."""
    return ":".join(str(part) for part in (file, line, line and column) if part)


def table(rows: Sequence[Sequence[str]], to_left: Container[int] = (0,)) -> Iterator[str]:
    """Its lines. The columns that are not `to_left` are aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell.ljust(widths[at]) if at in to_left else cell.rjust(widths[at]) for at, cell in enumerate(row))
        yield ("  " + "  ".join(padded)).rstrip()


def printable(text: str) -> str:
    """Nothing in a user's file or in its name may steer the terminal."""
    return text if text.isprintable() else "".join(map(_printable, text))


def _printable(letter: str) -> str:
    return letter if letter.isprintable() else " " if letter.isspace() else "\ufffd"
