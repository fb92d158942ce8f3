"""How a threadgroup lies over gangs. Its size is known only at run time, and carries its Shape as its detail."""

import math
from collections.abc import Iterable

from metalloid.analysis.shape import Shape
from metalloid.backends.cpu.variant import Variant
from metalloid.ir import ops
from metalloid.ir.model import Value, constant
from metalloid.ir.types import I32
from metalloid.passes.place_threads import Placement


class GangPlacement(Placement):
    def __init__(self, variant: Variant) -> None:
        super().__init__(variant.width, math.prod(variant.ceiling), variant.packed)
        self.variant = variant
        self.extent = (variant.row, variant.width // (variant.row or 1), 1)
        """How far a gang reaches along each axis, if rows break evenly."""

    def size(self, axis: int, op: str = ops.GROUP_SIZE) -> Value:
        if self.variant.ceiling[axis] == 1:
            return constant(I32, 1)
        is_whole = op == ops.FULL_GROUP_SIZE and axis == 0 and self.variant.whole_rows
        shape = Shape((), 1, self.variant.ceiling[axis], self.variant.row.bit_length() - 1 if is_whole else 0)
        return self.builder.append(op, I32, constant(I32, axis), detail=shape)

    def local_id(self, axis: int) -> Value:
        builder, row = self.builder, self.variant.row
        if not row:
            index = self.lane_index()
            for lower in range(axis):
                index = builder.binary("udiv", index, self.size(lower))
            return builder.binary("urem", index, self.size(axis))
        steps = self.constants(lambda lane: (lane % row, lane // row, 0)[axis])
        return builder.add(self.origin(axis, self.extent[axis], self.variant.ceiling[axis]), steps)

    def tests_for_thread(self) -> Iterable[Value]:
        if not self.packed:
            return self.inside(axis for axis in (0, 1) if self.extent[axis] > 1)
        threads = self.thread_count()
        return [self.builder.compare("ult", self.lane_index(), threads)]
