"""Says which of Metal's threads each thread of a block is, and sends home those that are none.

Positions are built from the index of the warp's first thread and from the lane, so that the analysis of uniformity can
see which of them a warp agrees on.
"""

from metalloid.analysis.shape import Shape
from metalloid.backends.cuda.variant import WARP, Variant
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import TRUE, Block, Constant, Function, Instruction, Value, constant
from metalloid.ir.operations import operation
from metalloid.ir.types import I32

_AXES = range(3)
_NO_EFFECT = (ops.RECONVERGE, ops.NEEDS_ALL_LANES)


def place_threads(function: Function, variant: Variant, lock_step: bool, is_kernel: bool) -> None:
    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        threads = _Threads(builder, variant, lock_step)
        match instruction.op:
            case ops.SIMD_LANE:
                return threads.lane()
            case ops.THREAD_INDEX:
                return threads.thread_index()
            case ops.LOCAL_ID:
                return threads.local_id(instruction.axis)
            case ops.GROUP_SIZE:
                return threads.size(instruction.axis)
            case ops.FULL_GROUP_SIZE:
                return threads.full_size(instruction.axis)
            case "freeze":  # no thread will hold poison
                return instruction.value
            case "or" if "disjoint" in instruction.flags:  # LLVM's way to write some sums, which hides their shape
                instruction.op, instruction.flags = operation("add"), ("nuw", "nsw")
        return DROP if instruction.op in _NO_EFFECT else KEEP

    rewrite(function, rule)
    builder = Builder(Block("thread"))
    if is_kernel and (exists := _Threads(builder, variant, lock_step).exists()) is not TRUE:
        idle = Builder(function.add_block("idle"))
        builder.branch(exists, function.blocks[0], idle.block)
        idle.append("ret")
        function.blocks.insert(0, builder.block)


class _Threads:
    def __init__(self, builder: Builder, variant: Variant, lock_step: bool) -> None:
        self.builder = builder
        self.variant = variant
        self.packed = lock_step or not any(variant.ragged)
        """Metal leaves no gaps in the smaller groups at the grid's edge. Where no kernel can tell, gaps are cheaper."""

    def lane(self) -> Value:
        return self.builder.append(ops.LANES, I32, detail=tuple(range(WARP)))

    def origin(self) -> Value:
        shape = Shape((), 0, self.variant.block_threads - WARP, WARP.bit_length() - 1)
        return self.builder.append(ops.GANG_ORIGIN, I32, detail=shape) if shape.high else constant(I32, 0)

    def index_in_block(self) -> Value:
        return self.builder.add(self.origin(), self.lane())

    def full_size(self, axis: int) -> Value:
        return constant(I32, self.variant.threadgroup[axis])

    def size(self, axis: int) -> Value:
        builder, full = self.builder, self.full_size(axis)
        if not self.variant.ragged[axis]:
            return full
        grid, group = (builder.append(op, I32, constant(I32, axis)) for op in (ops.GRID_SIZE, ops.GROUP_ID))
        return builder.binary("llvm.umin", builder.sub(grid, builder.mul(group, full)), full)

    def local_id(self, axis: int) -> Value:
        builder, sizes = self.builder, self.variant.threadgroup
        if sizes[axis] == 1:
            return constant(I32, 0)
        extents = [*map(self.size if self.packed else self.full_size, _AXES)]
        # Where rows are whole warps, the lane is left out of the division.
        in_rows = isinstance(extents[0], Constant) and sizes[0] % WARP == 0
        position = self.origin() if in_rows else self.index_in_block()
        for extent in extents[:axis]:
            position = self.divide("udiv", position, extent)
        if any(size > 1 for size in sizes[axis + 1 :]):
            position = self.divide("urem", position, extents[axis])
        return builder.add(position, self.lane()) if in_rows and axis == 0 else position

    def divide(self, op: str, dividend: Value, divisor: Value) -> Value:
        if not isinstance(divisor, Constant) or divisor.bits.bit_count() > 1:
            return self.builder.binary(op, dividend, divisor)
        if op == "urem":
            return self.builder.and_(dividend, divisor.bits - 1)
        return self.builder.binary("lshr", dividend, divisor.bits.bit_length() - 1)

    def thread_index(self) -> Value:
        if self.packed:
            return self.index_in_block()
        builder = self.builder
        row = builder.add(builder.mul(self.local_id(2), self.size(1)), self.local_id(1))
        return builder.add(builder.mul(row, self.size(0)), self.local_id(0))

    def exists(self) -> Value:
        builder, variant = self.builder, self.variant
        size, tests = self.size if self.packed else self.full_size, []
        count = builder.mul(builder.mul(size(0), size(1)), size(2))
        if not (isinstance(count, Constant) and count.bits == variant.block_threads):
            tests.append(builder.compare("ult", self.index_in_block(), count))
        if not self.packed:
            tests += [builder.compare("ult", self.local_id(a), self.size(a)) for a in _AXES if variant.ragged[a]]
        return builder.all(tests)
