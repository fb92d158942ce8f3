"""Tells the checker of each threadgroup barrier, and of the code that shows a thread to have gone round one."""

from collections import defaultdict

from metalloid.check.passes.context import Additions, Context
from metalloid.check.probes import BARRIER_SLOTS, Action, Probe
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loops, postorder
from metalloid.ir.model import TRUE, Block, Function, Instruction, constant
from metalloid.ir.types import I32


def watch_barriers(function: Function, context: Context, has_slots: bool) -> None:
    graph, additions = Graph(function.blocks[0]), Additions(function)
    loops = Loops(graph)
    writes = {block: write for block in graph.order if (write := next(filter(_is_write, block.instructions), None))}
    preceding: dict[Instruction, int] = defaultdict(int)
    slots = iter(range(BARRIER_SLOTS if has_slots else 0))
    for block in graph.order:
        for barrier in (each for each in block.instructions if each.op == ops.THREADGROUP_BARRIER):
            witnesses = [writes[each] for each in _reached_around(block, graph, loops) if each in writes]
            slot = next(slots, BARRIER_SLOTS) if witnesses else BARRIER_SLOTS
            for witness in witnesses if slot < BARRIER_SLOTS else ():
                preceding[witness] |= 1 << slot
            payload = (barrier.operands[0], constant(I32, slot))
            probe = Probe("barrier", barrier.site, is_in_loop=loops.innermost[block] is not None)
            context.event(additions.before(barrier), Action.BARRIER, probe, TRUE, *payload)
    for write, bits in preceding.items():
        context.event(additions.before(write), Action.BEYOND_BARRIER, Probe("beyond", None), TRUE, constant(I32, bits))
    additions.apply()


def _is_write(instruction: Instruction) -> bool:
    return instruction.op in (ops.STORE, ops.ATOMIC) and "private" not in instruction.flags


def _reached_around(block: Block, graph: Graph, loops: Loops) -> list[Block]:
    """The blocks after a barrier's, which a thread could reach without passing it as often as the others do."""
    outermost = loops.innermost[block]
    while outermost and outermost.parent:
        outermost = outermost.parent
    if not outermost:
        return [each for each in postorder(block, lambda each: each.successors) if not graph.dominates(block, each)]
    # A way out from the middle of a loop may be an early return, with a last write of its own.
    ends = [target for source, target in outermost.exits if source is outermost.header or source in outermost.latches]
    return list(dict.fromkeys(each for end in ends for each in postorder(end, lambda each: each.successors)))
