"""Finds the loops that may be waiting for another thread."""

from collections.abc import Iterator

from metalloid.analysis.call_graph import through_calls
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Function, Instruction, Module, Value
from metalloid.ir.search import reachable


def waiting_loops(module: Module) -> Iterator[tuple[Function, Loop, Instruction]]:
    """Those that look at the result of an atomic operation or a volatile read, each with the first such.

    One that only counts waits for nothing, and so behaves alike whether it is unrolled or not.
    """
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
                if (watcher := next(filter(watches, body), None)) and not _only_counts(loop, graph):
                    yield function, loop, watcher


def _only_counts(loop: Loop, graph: Graph) -> bool:
    """Whether its exits are tested in every iteration, and look at nothing but its counters and plain bounds."""
    body = {each for block in loop.blocks for each in block.instructions}
    counters = set(loop.header.phis)

    def sources_of(*values: Value) -> list[Value]:
        return reachable(values, lambda each: each.operands if isinstance(each, Instruction) and each in body else [])

    def is_steady(value: Value) -> bool:
        if not isinstance(value, Instruction) or value not in body or value in counters or value.op.is_pure:
            return True
        return value.op in ("load", ops.LOAD) and not value.flags and counters.isdisjoint(sources_of(value))

    sources = sources_of(*(each for block, _ in loop.exits for each in block.terminator.operands))
    is_unconditional = all(graph.dominates(block, latch) for block, _ in loop.exits for latch in loop.latches)
    return is_unconditional and not counters.isdisjoint(sources) and all(map(is_steady, sources))
