"""Makes every loop interruptible. Looking costs a trip to the L2 cache, so only some iterations do.

mtl.poll  is_due    ends the thread if the host wants a stop
"""

from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Block, Function, constant
from metalloid.ir.types import I32, VOID

_INNER_PERIOD = 1024
_OUTER_PERIOD = 64


def watch_loops(function: Function) -> None:
    """Control flow must be canonical."""
    graph = Graph(function.blocks[0])
    loops = Loops(graph).all
    outer = {loop.parent for loop in loops}
    for loop in loops:
        header, (latch,) = loop.header, loop.latches
        sites = (each.site for each in (latch.terminator, *reversed(header.instructions)))
        top, bottom = Builder(Block()), Builder(Block(), next(filter(None, sites), None))
        count = top.phi([(graph.dominator[header], constant(I32, 0))])
        count.add_incoming(latch, following := bottom.add(count, 1))
        period = _OUTER_PERIOD if loop in outer else _INNER_PERIOD
        bottom.append("mtl.poll", VOID, bottom.compare("eq", bottom.and_(following, period - 1), 0))
        header.instructions[:0] = top.block.instructions
        latch.instructions[-1:-1] = bottom.block.instructions
