"""What PTX is specialised on."""

from typing import NamedTuple

from metalloid.backends import Dim3
from metalloid.ir.types import align_up

WARP = 32
ARCHITECTURES = (75, 80, 90)
"""Code for one of these compute capabilities also runs on all later GPUs."""
HOPPER = "sm_90a"
"""Its code runs only on GPUs of capability 9.0."""
VECTOR_BYTES = 16
"""The widest access, which must be aligned to its size like any other."""
HUGE_BYTES = 1 << 31
INNER_PERIOD, OUTER_PERIOD = 1024, 64
"""The iterations of a loop between two polls. Each costs a trip to the L2 cache."""


class Variant(NamedTuple):
    machine: str
    threadgroup: Dim3
    ragged: tuple[bool, ...] = (False, False, False)
    """For each axis, whether the last threadgroup along it is smaller than the others."""
    guards: bool = True
    stoppable: bool = True
    """Whether loops look out for a timeout or an interrupt."""
    tf32: bool = False
    """Whether the factors of float matrices may be rounded to 11 bits."""
    inlined: int = 0
    """A bit for each parameter whose bytes travel in the dispatch itself."""
    misaligned: int = 0
    """A bit for each parameter whose address is no multiple of VECTOR_BYTES."""
    huge: bool = False
    """Whether any buffer has HUGE_BYTES or more."""

    @property
    def architecture(self) -> int:
        return int(self.machine.removeprefix("sm_").removesuffix("a"))

    @property
    def has_warpgroups(self) -> bool:
        return self.machine == HOPPER

    @property
    def threads(self) -> int:
        x, y, z = self.threadgroup
        return x * y * z

    @property
    def block_threads(self) -> int:
        """Blocks are one row of whole warps."""
        return align_up(self.threads, WARP)
