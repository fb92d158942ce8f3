"""Finds the loops that may be waiting for another thread."""

from collections.abc import Iterator

from metalloid.analysis.call_graph import through_calls
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Function, Instruction, Module


def waiting_loops(module: Module) -> Iterator[tuple[Function, Loop, Instruction]]:
    """Those that look at the result of an atomic operation or a volatile read, each with the first such."""
    used = {operand for instruction in module.instructions() for operand in instruction.operands}

    def watches_memory(instruction: Instruction) -> bool:
        is_atomic = instruction.op in (ops.ATOMIC_AT, ops.ATOMIC)
        return instruction in used and (is_atomic or "volatile" in instruction.flags)

    watches = through_calls(module, watches_memory)
    for function in module.functions:
        if any(map(watches, function.instructions())):
            graph = Graph(function.blocks[0])
            for loop in Loops(graph).all:
                body = (each for block in graph.order if block in loop.blocks for each in block.instructions)
                if watcher := next(filter(watches, body), None):
                    yield function, loop, watcher
