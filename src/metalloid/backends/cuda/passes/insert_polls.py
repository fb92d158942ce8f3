"""Makes every loop interruptible. Looking costs a trip to the L2 cache, so only some iterations do."""

from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Block, Function, constant
from metalloid.ir.program import Site
from metalloid.ir.types import I32, VOID

INNER_PERIOD = 1024
_OUTER_PERIOD = 64


def insert_polls(function: Function, short: set[Block]) -> None:
    """Each loop must have a preheader and one latch. `short` are the headers of those that need no poll."""
    graph = Graph(function.blocks[0])
    loops = Loops(graph).all
    outer = {loop.parent for loop in loops}
    for loop in (each for each in loops if each.header not in short):
        header, (latch,) = loop.header, loop.latches
        top, bottom = Builder(Block()), Builder(Block(), loop_site(loop))
        count = top.phi([(graph.dominator[header], constant(I32, 0))])
        count.add_incoming(latch, following := bottom.add(count, 1))
        period = _OUTER_PERIOD if loop in outer else INNER_PERIOD
        bottom.append(ops.POLL, VOID, bottom.compare("eq", bottom.and_(following, period - 1), 0))
        header.instructions[:0] = top.block.instructions
        latch.instructions[-1:-1] = bottom.block.instructions


def loop_site(loop: Loop) -> Site | None:
    sites = (each.site for each in (loop.latches[0].terminator, *reversed(loop.header.instructions)))
    return next(filter(None, sites), None)
