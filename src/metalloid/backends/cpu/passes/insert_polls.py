"""Makes every loop interruptible, and makes a loop that waits on another thread let it run."""

from metalloid.analysis.waiting import waiting_loops
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import FALSE, TRUE, Block, Instruction, Module, Value
from metalloid.ir.program import Site
from metalloid.ir.types import I64, VOID, integer


def insert_polls(module: Module) -> None:
    """Control flow must be canonical."""
    watchers = {loop.header: watcher for _, loop, watcher in waiting_loops(module)}
    for function in module.functions:
        graph = Graph(function.blocks[0])
        for loop in Loops(graph).all:
            (latch,) = loop.latches
            if loop.header in watchers:
                graph.dominator[loop.header].instructions.insert(-1, Instruction(ops.PROGRESS))
                latch.instructions[-1:-1] = _wait(loop, watchers[loop.header].site)
            else:
                latch.instructions.insert(-1, Instruction(ops.POLL, site=_site(loop)))


def _site(loop: Loop) -> Site | None:
    sites = (each.site for each in (loop.latches[0].terminator, *reversed(loop.header.instructions)))
    return next(filter(None, sites), None)


def _wait(loop: Loop, site: Site | None) -> list[Instruction]:
    builder, phis = Builder(Block(), site), loop.header.phis
    lanes = Instruction(ops.BALLOT, I64, [TRUE])
    loop.header.instructions.insert(len(phis), lanes)
    changed: Value = FALSE
    for phi in phis:
        before, after = (builder.bitcast(each, integer(phi.type.bits)) for each in (phi, phi.incoming(loop.latches[0])))
        changed = builder.or_(changed, builder.compare("ne", before, after))
    builder.append(ops.WAIT, VOID, changed, lanes)
    return builder.block.instructions
