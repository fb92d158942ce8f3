"""A compiled variant of a kernel, as plain data that can be cached."""

from dataclasses import dataclass
from typing import NamedTuple

from metalloid.backends.outcome import FaultKind
from metalloid.ir.program import Site


class FaultSite(NamedTuple):
    """A place in the code that can report a fault or a stop."""

    site: Site | None
    kind: FaultKind | None = None
    size: int = 0


class Stack(NamedTuple):
    """What a recursive kernel needs of each thread's stack, in bytes."""

    wanted: int
    """An estimate for the deepest recursion that is allowed."""
    margin: int
    """What may still be used once a call has been let through."""


@dataclass(frozen=True)
class Binary:
    ptx: str
    entry: str
    shared_bytes: int
    """Of the kernel's own threadgroup variables. Dynamic threadgroup memory follows them."""
    stack: Stack | None
    fault_sites: tuple[FaultSite, ...]
    object_names: tuple[str, ...]
    """By object number: 0 is null, the signature's parameters follow, and then the kernel's own variables."""
    first_local: int
    """From this number on, the objects repeat for each depth of call."""
