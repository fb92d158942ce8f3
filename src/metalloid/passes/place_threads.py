"""Says which thread each lane is, and sends home the lanes that have none.

Positions are built from the gang's origin and from constants for the lanes, so that the analysis of uniformity can see
which of them a gang agrees on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from metalloid.analysis.shape import Shape
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import TRUE, Block, Function, Instruction, Value, constant
from metalloid.ir.types import I32, align_up

LANE_AXIS = 3
"""Counts lanes from the threadgroup's start."""


class Placement(ABC):
    """How a back end lays a threadgroup's threads over the lanes of its gangs."""

    builder: Builder

    def __init__(self, width: int, most_threads: int, packed: bool) -> None:
        self.width, self.most_threads = width, most_threads
        self.packed = packed
        """Whether the threads follow each other with no gaps, as Metal's do."""

    @abstractmethod
    def size(self, axis: int, op: str = ops.GROUP_SIZE) -> Value: ...

    @abstractmethod
    def local_id(self, axis: int) -> Value: ...

    @abstractmethod
    def tests_for_thread(self) -> Iterable[Value]:
        """A lane has a thread if it passes them all."""

    def constants(self, rule: Callable[[int], int] = lambda lane: lane) -> Value:
        values = tuple(map(rule, range(self.width)))
        return self.builder.append(ops.LANES, I32, detail=values) if any(values) else constant(I32, 0)

    def origin(self, axis: int, step: int, ceiling: int) -> Value:
        shape = Shape((), 0, align_up(ceiling, step) - step, step.bit_length() - 1)
        if shape.high == 0:
            return constant(I32, 0)
        return self.builder.append(ops.GANG_ORIGIN, I32, constant(I32, axis), detail=shape)

    def first_lane(self) -> Value:
        return self.origin(LANE_AXIS, self.width, self.most_threads)

    def lane_index(self) -> Value:
        return self.builder.add(self.first_lane(), self.constants())

    def thread_count(self, op: str = ops.GROUP_SIZE) -> Value:
        return self.builder.mul(self.builder.mul(self.size(0, op), self.size(1, op)), self.size(2, op))

    def thread_index(self) -> Value:
        if self.packed:
            return self.lane_index()
        builder = self.builder
        row = builder.add(builder.mul(self.local_id(2), self.size(1)), self.local_id(1))
        return builder.add(builder.mul(row, self.size(0)), self.local_id(0))

    def inside(self, axes: Iterable[int]) -> Iterable[Value]:
        return (self.builder.compare("ult", self.local_id(axis), self.size(axis)) for axis in axes)


def place_threads(function: Function, placement: Placement, is_kernel: bool, observed: bool) -> None:
    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        placement.builder = builder
        match instruction.op:
            case ops.SIMD_LANE:
                return placement.constants()
            case ops.THREAD_INDEX:
                return placement.thread_index()
            case ops.LOCAL_ID:
                return placement.local_id(instruction.axis)
            case ops.GROUP_SIZE | ops.FULL_GROUP_SIZE:
                return placement.size(instruction.axis, instruction.op)
        is_spent = instruction.op == ops.RECONVERGE or (instruction.op == ops.NEEDS_ALL_LANES and not observed)
        return DROP if is_spent else KEEP

    rewrite(function, rule)
    placement.builder = builder = Builder(Block("gang"))
    if is_kernel and (has_thread := builder.all(placement.tests_for_thread())) is not TRUE:
        idle = Builder(function.add_block("idle"))
        builder.branch(has_thread, function.blocks[0], idle.block)
        idle.append("ret")
        function.blocks.insert(0, builder.block)
