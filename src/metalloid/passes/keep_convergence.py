"""Fixes where the lanes of a loop meet again, before LLVM reshapes the control flow.

Back ends run each block once an iteration, with all the lanes that reach it. That follows the source as long as

- every lane that goes round again passes one latch, and
- a path that ends in `break` or `return` counts as part of the loop. By the graph it does not, so in
  `while (true) if (try_lock()) { ...; unlock(); break; }` the lock's holder would wait for the lanes that spin on it.

It only matters where lanes can tell: around SIMD-group functions, barriers, atomics and volatile accesses.
"""

from collections.abc import Callable

from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops, funnel, remove_unreachable_blocks, split
from metalloid.ir.model import Block, Function, Instruction, Module
from metalloid.ir.operations import EFFECTS
from metalloid.ir.types import I1
from metalloid.passes.call_graph import through_calls

_CONVERGENT = frozenset(op for op, effect in EFFECTS.items() if "convergent" in effect.value)


def keep_convergence(module: Module) -> None:
    can_tell = through_calls(module, lambda each: each.op in _CONVERGENT or "volatile" in each.flags)
    for function in module.functions:
        if len(function.blocks) > 1 and any(map(can_tell, function.instructions())):
            _keep_loops(function, can_tell)


def _keep_loops(function: Function, can_tell: Callable[[Instruction], bool]) -> None:
    remove_unreachable_blocks(function)
    for header in [loop.header for loop in reversed(Loops(Graph(function.blocks[0])).all)]:
        graph = Graph(function.blocks[0])
        loop = Loops(graph).innermost[header]
        assert loop is not None
        span = next(filter(None, (latch.terminator.detail for latch in loop.latches)), None)
        leaving: dict[Block, int] = {}
        for block in graph.order if span else ():
            if span and block not in loop.blocks and graph.dominates(header, block):
                for index, instruction in enumerate(block.instructions):
                    if span[0] <= instruction.position <= span[1] and can_tell(instruction):
                        leaving[block] = index
        if not leaving and not any(can_tell(each) for block in loop.blocks for each in block.instructions):
            continue
        latch = funnel(function, loop.latches, header, "latch")
        latch.instructions.insert(-1, Instruction("mtl.reconverge"))
        for block, index in leaving.items():
            rest = split(function, block, index + 1)
            builder = Builder(block)
            builder.branch(builder.append("mtl.never", I1), latch, rest)
