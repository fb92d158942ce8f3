"""Puts a SIMD-group barrier where a kernel may count on lock step instead of one.

Apple's lanes run in lock step, so one of them may read what another has just written to threadgroup memory. NVIDIA's
threads may drift apart, and its compiler reorders what looks independent. Where they have stayed together, the barrier
costs nothing.
"""

from metalloid.ir.cfg import Graph
from metalloid.ir.model import Block, Constant, Function, Instruction, constant
from metalloid.ir.types import I32, VOID

_BARRIERS = ("mtl.threadgroup_barrier", "mtl.simdgroup_barrier")


def keep_lock_step(function: Function, threadgroup_objects: set[int]) -> None:
    def is_shared(access: Instruction) -> bool:
        object_ = access.operands[0]
        return object_.bits in threadgroup_objects if isinstance(object_, Constant) else "private" not in access.flags

    def walk(block: Block, written: bool) -> tuple[list[Instruction], bool]:
        """`written` says that threadgroup memory may have been written since the last barrier."""
        instructions = []
        for each in block.instructions:
            is_volatile = "volatile" in each.flags and "private" not in each.flags
            if is_volatile or (each.op == "mtl.load" and written and is_shared(each)):
                instructions.append(Instruction("mtl.simdgroup_barrier", VOID, [constant(I32, 0)], site=each.site))
                written = False
            instructions.append(each)
            written = (written and each.op not in _BARRIERS) or (each.op == "mtl.store" and is_shared(each))
        return instructions, written

    order = Graph(function.blocks[0]).order
    after_writes: set[Block] = set()
    known = -1
    while known < len(after_writes):
        known = len(after_writes)
        for block in order:
            if walk(block, block in after_writes)[1]:
                after_writes.update(block.successors)
    for block in order:
        block.instructions, _ = walk(block, block in after_writes)
