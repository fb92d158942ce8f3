"""Sees to it that all 32 threads of a warp come to each collective operation together.

So results never depend on how the hardware happens to schedule threads, and no barrier can wait for a thread that is
waiting elsewhere. The divergent branches on which a collective operation depends are linearised, just as for the CPU:
the whole warp takes both ways, and a mask says which lanes count. All other branches are left to the hardware.

Afterwards each masked operation has a mask as its last operand. In most kernels every one of them is ALL_LANES.
"""

from collections.abc import Callable

from metalloid.analysis.schedule import Ranking, Schedule
from metalloid.analysis.shape import VARYING, Shape
from metalloid.analysis.uniformity import Uniformity
from metalloid.backends.cuda.variant import WARP
from metalloid.ir import ops
from metalloid.ir.model import Argument, Block, Constant, Function, Instruction, Value, constant
from metalloid.ir.types import I32
from metalloid.passes.linearise import linearise

ALL_LANES = constant(I32, -1)
_COLLECTIVE = {ops.THREADGROUP_BARRIER, ops.SIMDGROUP_BARRIER, ops.ORDER_LANES, ops.MASK, ops.BLOCK_PRODUCT}


def needs_whole_warp(instruction: Instruction) -> bool:
    return instruction.op.crosses_lanes or instruction.op in _COLLECTIVE


class WarpUniformity(Uniformity):
    """Each thread computes every value for itself, so a value is uniform only if idle lanes agree on it too."""

    def __init__(self, function: Function, private_objects: set[int]) -> None:
        self.private_objects = private_objects
        super().__init__(function, WARP)

    def __getitem__(self, value: Value) -> Shape:
        return VARYING if isinstance(value, Argument) else super().__getitem__(value)

    def infer(self, instruction: Instruction) -> Shape:
        if instruction.op == ops.LOAD:
            object_ = instruction.object
            if instruction.flags or not isinstance(object_, Constant) or object_.bits in self.private_objects:
                return VARYING
        return VARYING if instruction.op in (ops.CALL, ops.BLEND) else super().infer(instruction)


def converge(
    function: Function, is_collective: Callable[[Instruction], bool], private_objects: set[int], is_kernel: bool
) -> None:
    """Control flow must be canonical. Only the kernel is sure to be entered by all lanes."""
    masked = {each: block for block in function.blocks for each in block.instructions if each.op.is_masked}
    collective = {block for block in function.blocks if any(map(is_collective, block.instructions))}
    if collective:
        uniformity = WarpUniformity(function, private_objects)
        branches = set(uniformity.schedule.divergent_branches)
        if is_kernel:
            branches = _branches_that_matter(uniformity.schedule.ranking, branches, collective)
        if branches or not is_kernel:
            uniformity.schedule = schedule = Schedule(uniformity.schedule.ranking, branches)
            shared_loads = {each for each in masked if each.op == ops.LOAD and uniformity[each].is_uniform}
            linearise(function, uniformity)
            for instruction, block in masked.items():
                if instruction in shared_loads or (is_kernel and not schedule.waiting[block]):
                    instruction.operands[-1] = ALL_LANES
            return
    for instruction in masked:
        instruction.operands.append(ALL_LANES)


def _branches_that_matter(ranking: Ranking, branches: set[Block], collective: set[Block]) -> set[Block]:
    """Those that decide on a collective operation, and those nested with them: idle lanes must not choose a way."""

    def region(divergent: set[Block]) -> set[Block]:
        """The blocks that only some lanes may be running."""
        return {block for block, waiting in Schedule(ranking, divergent).waiting.items() if waiting}

    regions = {branch: region({branch}) for branch in branches}
    chosen = {branch for branch in branches if regions[branch] & collective}
    while nested := (branches & region(chosen) | {b for b in branches if regions[b] & chosen}) - chosen:
        chosen |= nested
    return chosen
