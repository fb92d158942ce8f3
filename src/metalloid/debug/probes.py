"""What compiling for the debugger gives beside machine code, as plain data that can be cached."""

from dataclasses import dataclass
from typing import NamedTuple

from metalloid.backends.cpu.binary import Binary
from metalloid.debug.state import Kind, Route
from metalloid.ir.signature import DataType, Place

Scope = tuple[tuple[int, int], ...]
"""The blocks of a function around some place, outermost first, each by where it starts."""


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    type: DataType
    """For a reference into thread memory, that of its target."""
    function: str
    is_reference: bool = False
    is_in_memory: bool = False
    """If so, its value follows from the stores in the log. Any other is noted whole after each assignment."""
    scope: Scope = ()


class Leaf(NamedTuple):
    """The bytes of a variable that one word of an event holds."""

    offset: int
    size: int
    is_pointer: bool


class Edge(NamedTuple):
    """As in `native/slicer.h`."""

    output: int
    source: int
    route: Route
    choice: int
    steers: bool
    bytes: int


class Probe(NamedTuple):
    """A numbered place at which the kernel reports. `native/log.h` describes the kinds."""

    kind: Kind
    place: Place | None = None
    name: str = ""
    """For ENTER the function's, for an access the type's, and for a LINE one of the two below."""
    variable: Variable | None = None
    leaves: tuple[Leaf, ...] = ()
    words: int = 0
    size: int = 0
    replaces: bool = False
    nodes: range = range(0)
    edges: tuple[Edge, ...] = ()
    scope: Scope = ()


ITERATION = "iteration"
"""A loop goes round, so a new step begins even on the same line."""
JUMP = "jump"
"""It counts only where the source has a statement such as `break`, and not a closing brace."""


class Storage(NamedTuple):
    """An object of the kernel's own."""

    name: str
    size: int
    variable: Variable | None
    is_constant: bool = False
    is_shared: bool = False


@dataclass(frozen=True)
class TracedBinary:
    binary: Binary
    probes: tuple[Probe, ...]
    node_count: int
    slot_count: int
    globals: tuple[Storage, ...]
    locals: tuple[Storage, ...]


@dataclass(frozen=True)
class WatchedBinary:
    binary: Binary
    read: frozenset[int] | None
    """The objects that it may read, or None if they could be any."""
