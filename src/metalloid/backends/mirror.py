"""Lays out copies of objects in another memory. Objects that overlap share a copy, and so still alias.

A copy keeps the low bits of its address, which a kernel may test.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from metalloid.ir.types import align_up

_ALIGNMENT = 256


class Span(NamedTuple):
    address: int
    """Of the original."""
    size: int
    offset: int
    """Of the copy."""


class Mirror:
    def __init__(self, objects: Sequence[int], starts: Iterable[int]) -> None:
        """`objects[start:start + 3]` is an address, a readable length and a writable one."""
        self.spans: list[Span] = []
        self.parts: dict[int, Span] = {}
        """By start: the part of each object that can be written."""
        self.size = 0
        for start in sorted(starts, key=objects.__getitem__):
            address, readable, writable = objects[start : start + 3]
            if not self.spans or address >= self.spans[-1].address + self.spans[-1].size:
                self.spans.append(Span(address, 0, self.size + address % _ALIGNMENT))
            last = self.spans[-1]
            self.spans[-1] = last = last._replace(size=max(last.size, address + readable - last.address))
            self.parts[start] = Span(address, writable, last.offset + address - last.address)
            self.size = align_up(last.offset + last.size + 1, _ALIGNMENT)

    def redirect(self, objects: list[int], base: int) -> None:
        for start, part in self.parts.items():
            objects[start] = base + part.offset
