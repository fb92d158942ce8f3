"""Keeps accesses from moving across a SIMD-group function, which orders those of its lanes.

The order is an operation of its own, so the function can still be dropped or combined, and the checker counts as
ordering exactly what the compiler does.
"""

from metalloid.analysis.intervals import Intervals, conflict
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import Block, Function, Instruction, Value


def order_lanes(function: Function) -> None:
    for block in function.blocks:
        instructions, block.instructions = block.instructions, []
        for each in instructions:
            block.instructions.append(each)
            if each.op.crosses_lanes or each.op == ops.NEEDS_ALL_LANES:
                block.instructions.append(Instruction(ops.ORDER_LANES, site=each.site))


def drop_needless_orders(function: Function, is_kernel: bool) -> None:
    """Those with nothing to keep apart would only stop accesses from being merged."""
    if not any(each.op == ops.ORDER_LANES for each in function.instructions()):
        return
    intervals = Intervals(function)
    before, after = intervals.touched(), intervals.touched(backwards=True)
    ordered: Block | None = None
    """The block, if nothing has been touched in it since its last order."""

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        nonlocal ordered
        if instruction.op != ops.ORDER_LANES:
            ordered = None if intervals.touches(instruction) else ordered
            return KEEP
        pairs = ((earlier, later) for earlier in before[instruction] for later in after[instruction])
        if ordered is builder.block or (is_kernel and not any(conflict(*pair) for pair in pairs)):
            return DROP
        ordered = builder.block
        return KEEP

    rewrite(function, rule)
