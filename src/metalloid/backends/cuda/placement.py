"""How a threadgroup lies over a block's warps. Its full size is a constant."""

from collections.abc import Iterable

from metalloid.backends.cuda.variant import WARP, Variant
from metalloid.ir import ops
from metalloid.ir.model import Constant, Value, constant, is_constant
from metalloid.ir.types import I32
from metalloid.passes.place_threads import Placement


class WarpPlacement(Placement):
    def __init__(self, variant: Variant, lock_step: bool) -> None:
        """Metal leaves no gaps in the smaller groups at the grid's edge. Where no kernel can tell, gaps are cheaper."""
        super().__init__(WARP, variant.block_threads, packed=lock_step or not any(variant.ragged))
        self.variant = variant
        self.laid_out = ops.GROUP_SIZE if self.packed else ops.FULL_GROUP_SIZE
        """The size that lanes are counted through."""

    def size(self, axis: int, op: str = ops.GROUP_SIZE) -> Value:
        builder, full = self.builder, constant(I32, self.variant.threadgroup[axis])
        if op == ops.FULL_GROUP_SIZE or not self.variant.ragged[axis]:
            return full
        grid, group = (builder.append(each, I32, constant(I32, axis)) for each in (ops.GRID_SIZE, ops.GROUP_ID))
        return builder.binary("llvm.umin", builder.sub(grid, builder.mul(group, full)), full)

    def local_id(self, axis: int) -> Value:
        builder, sizes = self.builder, self.variant.threadgroup
        if sizes[axis] == 1:
            return constant(I32, 0)
        extents = [self.size(each, self.laid_out) for each in range(3)]
        # Where rows are whole warps, the lane is left out of the division.
        in_rows = isinstance(extents[0], Constant) and sizes[0] % WARP == 0
        position = self.first_lane() if in_rows else self.lane_index()
        for extent in extents[:axis]:
            position = builder.binary("udiv", position, extent)
        if any(size > 1 for size in sizes[axis + 1 :]):
            position = builder.binary("urem", position, extents[axis])
        return builder.add(position, self.constants()) if in_rows and axis == 0 else position

    def tests_for_thread(self) -> Iterable[Value]:
        count, tests = self.thread_count(self.laid_out), []
        if not is_constant(count, self.most_threads):
            tests.append(self.builder.compare("ult", self.lane_index(), count))
        return [*tests, *self.inside(axis for axis in range(3) if self.variant.ragged[axis] and not self.packed)]
