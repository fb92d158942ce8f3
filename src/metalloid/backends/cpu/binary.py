"""A compiled variant of a kernel, as plain data that can be cached."""

from dataclasses import dataclass

from metalloid.backends.cpu.variant import Dim3, Variant
from metalloid.ir.program import Site

ENTRY_SYMBOL = "mtl_entry"
ARENA_ALIGNMENT = 64


@dataclass(frozen=True)
class Binary:
    image: bytes
    """Linked, position-independent and read-only code and data, with the entry point at its start."""
    variant: Variant
    fixed_bytes: int
    """The part of a worker's arena that every dispatch needs."""
    gang_bytes: int
    """The part that each unfinished gang needs."""
    gangs_overlap: bool
    """Whether a gang can be suspended while others run. If not, they all share one part."""
    sites: tuple[Site, ...]
    """What the site numbers in faults and stops stand for."""
    object_names: tuple[str, ...]
    """By object number: 0 is null, the signature's parameters follow, and then the kernel's own variables."""

    def arena_bytes(self, threadgroup: Dim3, threadgroup_lengths: list[int]) -> int:
        x, y, z = threadgroup
        width, row = self.variant.width, self.variant.row
        gangs = -(-x // row) * -(-y // (width // row)) * z if row else -(-x * y * z // width)
        dynamic = sum(length + -length % ARENA_ALIGNMENT for length in threadgroup_lengths)
        return self.fixed_bytes + self.gang_bytes * (gangs if self.gangs_overlap else 1) + dynamic
