"""Fixes where the lanes of a loop meet again, before LLVM reshapes the control flow.

Back ends run each block once an iteration, with all the lanes that reach it. That follows the source as long as

- every lane that goes round again passes one latch, and
- a path that ends in `break` or `return` counts as part of the loop. By the graph it does not, so in
  `while (true) if (try_lock()) { ...; unlock(); break; }` the lock's holder would wait for the lanes that spin on it.

It only matters where lanes can tell: around SIMD-group functions, barriers, atomics and volatile accesses. In a
loop with a barrier, any access of shared memory can tell too.
"""

from collections.abc import Callable

from metalloid.analysis.call_graph import through_calls
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops, remove_unreachable_blocks, split, split_predecessors
from metalloid.ir.model import Block, Function, Instruction, Module
from metalloid.ir.types import DEVICE, I1, THREADGROUP, Pointer

Test = Callable[[Instruction], bool]


def keep_convergence(module: Module) -> None:
    can_tell = through_calls(module, lambda each: each.op.is_convergent or "volatile" in each.flags)
    functions = [each for each in module.functions if len(each.blocks) > 1 and any(map(can_tell, each.instructions()))]
    if not functions:
        return
    is_barrier = through_calls(module, lambda each: each.op == ops.THREADGROUP_BARRIER)
    shares = through_calls(module, lambda each: can_tell(each) or _may_touch_shared_memory(each))
    for function in functions:
        _keep_loops(function, can_tell, is_barrier, shares)


def _may_touch_shared_memory(instruction: Instruction) -> bool:
    pointers = (each.type for each in instruction.operands if isinstance(each.type, Pointer))
    return instruction.op != "getelementptr" and any(each.space in (DEVICE, THREADGROUP) for each in pointers)


def _keep_loops(function: Function, can_tell: Test, is_barrier: Test, shares: Test) -> None:
    remove_unreachable_blocks(function)
    for header in [loop.header for loop in reversed(Loops(Graph(function.blocks[0])).all)]:
        graph = Graph(function.blocks[0])
        loop = Loops(graph).innermost[header]
        assert loop is not None
        span = next(filter(None, (latch.terminator.detail for latch in loop.latches)), None)
        has_barrier = any(is_barrier(each) for block in loop.blocks for each in block.instructions)
        must_stay = shares if has_barrier else can_tell
        leaving: dict[Block, int] = {}
        for block in graph.order if span else ():
            if span and block not in loop.blocks and graph.dominates(header, block):
                for index, instruction in enumerate(block.instructions):
                    if span[0] <= instruction.position <= span[1] and must_stay(instruction):
                        leaving[block] = index
        if not leaving and not any(can_tell(each) for block in loop.blocks for each in block.instructions):
            continue
        latch = split_predecessors(function, loop.latches, header, "latch")
        latch.instructions.insert(-1, Instruction(ops.RECONVERGE))
        for block, index in leaving.items():
            rest = split(function, block, index + 1)
            builder = Builder(block)
            builder.branch(builder.append(ops.NEVER, I1), latch, rest)
