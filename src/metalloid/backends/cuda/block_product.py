"""How a threadgroup's whole product of matrices lies in the stage, where Hopper's warpgroups can multiply it."""

from typing import NamedTuple

from metalloid.backends.cuda.variant import WARP, Variant
from metalloid.ir.model import Instruction
from metalloid.ir.types import align_up

WARPGROUP = 4 * WARP
SLAB = 64
"""The rows that one instruction multiplies."""
STEP = 64
"""The depths that are copied at a time."""
ELEMENT_BYTES = 2
BUFFERS = 3
BUFFER_ALIGNMENT = 1024
SUM_PADDING = 8
"""Floats after each row of the result, as `products.h` has it."""

_MOST_LINES, _WIDEST = 384, 256
_REGISTERS, _OTHER_REGISTERS, _MOST_SUMS = 1 << 16, 64, 128


class Factor(NamedTuple):
    """One step's part of it. Its rows are as in memory, but cut into panels."""

    lines: int
    runs: bool
    """Whether its rows run along the depth."""

    @property
    def rows(self) -> int:
        return self.lines if self.runs else STEP

    @property
    def row_bytes(self) -> int:
        return ELEMENT_BYTES * (STEP if self.runs else self.lines)

    @property
    def panel_width(self) -> int:
        """In bytes."""
        return min(self.row_bytes & -self.row_bytes, 128)

    @property
    def size(self) -> int:
        return self.rows * self.row_bytes


class BlockProduct(NamedTuple):
    left: Factor
    right: Factor
    threads: int

    @property
    def slabs(self) -> int:
        """Of each warpgroup."""
        return self.left.lines // SLAB // (self.threads // WARPGROUP)

    @property
    def buffer_bytes(self) -> int:
        return self.left.size + self.right.size

    @property
    def sum_row_bytes(self) -> int:
        return 4 * (self.right.lines + SUM_PADDING)

    @property
    def stage_bytes(self) -> int:
        return max(BUFFERS * self.buffer_bytes + BUFFER_ALIGNMENT, self.left.lines * self.sum_row_bytes)


def plan_block_product(product: Instruction, variant: Variant) -> BlockProduct | None:
    """None if this GPU or this threadgroup cannot do it."""
    first = product.op.positions["arguments"]
    height, width, left_runs, right_runs, groups = map(product.fixed, range(first, first + 5))
    threads = groups * WARP
    if not variant.has_warpgroups or threads % WARPGROUP or threads != variant.threads or any(variant.ragged):
        return None
    height = align_up(height, SLAB * threads // WARPGROUP)
    most_sums = min(_MOST_SUMS, _REGISTERS // threads - _OTHER_REGISTERS)
    if width % 16 or width > _WIDEST or height + width > _MOST_LINES or height * width > most_sums * threads:
        return None
    return BlockProduct(Factor(height, bool(left_runs)), Factor(width, bool(right_runs)), threads)
