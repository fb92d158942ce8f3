"""The choices that one binary can make either way, as plain data that can be cached.

The host gives it a table with a row of words for each switch. With all settings 0 it computes as a plain run does.
"""

from enum import IntEnum
from typing import Literal, NamedTuple

from metalloid.backends.cpu.binary import Binary
from metalloid.ir.program import Site

Cause = Literal[
    "test", "identity", "narrow", "narrow sum", "float sum", "integer", "order", "atomic", "unused", "short", "vote"
]
FIRST_GANG, LATER_GANGS = 1, 2
"""The settings of a switch that spoils a reduction's result. All others are only on or off."""


class Word(IntEnum):
    SETTING = 0
    EVIDENCE = 1
    """The kernel sets it when it meets what the switch is about."""
    SCRATCH = 2


class Switch(NamedTuple):
    cause: Cause
    site: Site | None
    name: str = ""
    """Of a type or an operation."""
    objects: tuple[int, ...] = ()
    """Those that an atomic operation may change."""


class Experiments(NamedTuple):
    binary: Binary | None
    """None if the kernel leaves nothing open."""
    switches: tuple[Switch, ...]
    first_shadow: int
    """The table's number among the objects."""
