"""Makes loops interruptible."""

from collections.abc import Collection

from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import TRUE, Block, Function, Value, constant
from metalloid.ir.program import Site
from metalloid.ir.types import I32, VOID


def insert_polls(function: Function, exempt: Collection[Block], inner_period: int = 1, outer_period: int = 1) -> None:
    """Each loop must have a preheader and one latch. `exempt` are the headers of those that need no poll.

    A period is the number of iterations from one poll to the next, and a power of two.
    """
    graph = Graph(function.blocks[0])
    loops = Loops(graph).all
    outer = {loop.parent for loop in loops}
    for loop in (each for each in loops if each.header not in exempt):
        header, (latch,) = loop.header, loop.latches
        top, bottom = Builder(Block()), Builder(Block(), loop_site(loop))
        is_due: Value = TRUE
        if (period := outer_period if loop in outer else inner_period) > 1:
            count = top.phi([(graph.dominator[header], constant(I32, 0))])
            count.add_incoming(latch, following := bottom.add(count, 1))
            is_due = bottom.compare("eq", bottom.and_(following, period - 1), 0)
        bottom.append(ops.POLL, VOID, is_due, detail=sum(header in each.blocks for each in loops) - 1)
        header.instructions[:0] = top.block.instructions
        latch.instructions[-1:-1] = bottom.block.instructions


def loop_site(loop: Loop) -> Site | None:
    sites = (each.site for each in (loop.latches[0].terminator, *reversed(loop.header.instructions)))
    return next(filter(None, sites), None)
