"""Says which thread each lane of a gang is, and sends home the lanes that have none.

Sizes and origins carry their Shape as their detail. An origin's axis 3 counts lanes from the threadgroup's start.
"""

from collections.abc import Callable

from metalloid.analysis.shape import Shape
from metalloid.backends.cpu.variant import Variant
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import Block, Function, Instruction, Value, constant
from metalloid.ir.types import I32, align_up

LANE_AXIS = 3


def place_lanes(function: Function, variant: Variant, is_kernel: bool) -> None:
    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        lanes = _Lanes(builder, variant)
        match instruction.op:
            case ops.SIMD_LANE:
                return lanes.constants(lambda lane: lane)
            case ops.THREAD_INDEX:
                return lanes.thread_index()
            case ops.LOCAL_ID:
                return lanes.local_id(instruction.axis)
            case ops.GROUP_SIZE | ops.FULL_GROUP_SIZE:
                return lanes.size(instruction.axis, instruction.op)
            case ops.RECONVERGE:
                return DROP
            case ops.NEEDS_ALL_LANES if not variant.observed:
                return DROP
        return KEEP

    rewrite(function, rule)
    if is_kernel:
        builder, idle = Builder(Block("gang")), Builder(function.add_block("idle"))
        builder.branch(_Lanes(builder, variant).has_thread(), function.blocks[0], idle.block)
        idle.append("ret")
        function.blocks.insert(0, builder.block)


class _Lanes:
    def __init__(self, builder: Builder, variant: Variant) -> None:
        self.builder = builder
        self.variant = variant
        self.extent = (variant.row, variant.width // (variant.row or 1), 1)
        """How far a gang reaches along each axis, if rows break evenly."""

    def constants(self, rule: Callable[[int], int]) -> Value:
        values = tuple(map(rule, range(self.variant.width)))
        return self.builder.append(ops.LANES, I32, detail=values) if any(values) else constant(I32, 0)

    def origin(self, axis: int, step: int, ceiling: int) -> Value:
        shape = Shape((), 0, align_up(ceiling, step) - step, step.bit_length() - 1)
        if shape.high == 0:
            return constant(I32, 0)
        return self.builder.append(ops.GANG_ORIGIN, I32, constant(I32, axis), detail=shape)

    def size(self, axis: int, op: str = ops.GROUP_SIZE) -> Value:
        if self.variant.ceiling[axis] == 1:
            return constant(I32, 1)
        is_whole = op == ops.FULL_GROUP_SIZE and axis == 0 and self.variant.whole_rows
        shape = Shape((), 1, self.variant.ceiling[axis], self.variant.row.bit_length() - 1 if is_whole else 0)
        return self.builder.append(op, I32, constant(I32, axis), detail=shape)

    def lane_index(self) -> Value:
        x, y, z = self.variant.ceiling
        return self.builder.add(
            self.origin(LANE_AXIS, self.variant.width, x * y * z), self.constants(lambda lane: lane)
        )

    def local_id(self, axis: int) -> Value:
        builder, row = self.builder, self.variant.row
        if not row:
            index = self.lane_index()
            for lower in range(axis):
                index = builder.binary("udiv", index, self.size(lower))
            return builder.binary("urem", index, self.size(axis))
        steps = self.constants(lambda lane: (lane % row, lane // row, 0)[axis])
        return builder.add(self.origin(axis, self.extent[axis], self.variant.ceiling[axis]), steps)

    def thread_index(self) -> Value:
        if self.variant.packed:
            return self.lane_index()
        builder = self.builder
        row = builder.add(builder.mul(self.local_id(2), self.size(1)), self.local_id(1))
        return builder.add(builder.mul(row, self.size(0)), self.local_id(0))

    def has_thread(self) -> Value:
        builder = self.builder
        if self.variant.packed:
            threads = builder.mul(builder.mul(self.size(0), self.size(1)), self.size(2))
            return builder.compare("ult", self.lane_index(), threads)
        axes = [axis for axis in (0, 1) if self.extent[axis] > 1]
        return builder.all(builder.compare("ult", self.local_id(axis), self.size(axis)) for axis in axes)
