"""The calls that the front end puts before statements so that coverage can count them, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

MARKER = "__metalloid_reach"
"""The function that they call, each with its number."""


class Line(NamedTuple):
    file: str
    number: int


@dataclass(frozen=True)
class Marks:
    lines: tuple[Line, ...]
    """Where each stands."""
    functions: tuple[tuple[str, int], ...]
    """Each function's name, and the mark at its entry."""
    kernels: tuple[tuple[str, Line], ...]
    """By the names that the host uses."""


NO_MARKS = Marks((), (), ())
