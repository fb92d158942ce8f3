"""Finds the loads that give the same value in every iteration of a loop."""

from collections.abc import Collection, Iterator

from metalloid.analysis.provenance import ANYWHERE, Provenance, space_of, writes
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Function, Instruction, Value
from metalloid.ir.signature import Signature
from metalloid.ir.types import DEVICE


def invariant_loads(graph: Graph, loop: Loop, steady: Collection[Instruction]) -> list[Instruction]:
    """Of the `steady` loads, whose memory does not change, in order and with the arithmetic that they need.

    Only those that every thread would come to, so that none reports a fault before the loop which it did not in it.
    """
    ends = {*loop.latches, *(source for source, _ in loop.exits)}
    blocks = sorted(loop.blocks, key=graph.rank.__getitem__)
    varying = {each for block in blocks for each in block.instructions}
    invariant: list[Instruction] = []
    for block in blocks:
        has_steady = any(each in steady for each in block.instructions)
        is_sure = has_steady and all(graph.dominates(block, end) for end in ends)
        for each in block.instructions:
            if (each.op.is_pure or (is_sure and each in steady)) and varying.isdisjoint(each.operands):
                varying.remove(each)
                invariant.append(each)
    needed: set[Value] = {each for each in invariant if each in steady}
    for each in reversed(invariant):
        if each in needed:
            needed.update(each.operands)
    return [each for each in invariant if each in needed]


def input_loads(kernel: Function, signature: Signature) -> dict[Instruction, int]:
    """Those from a buffer that the kernel does not write, with its position. Empty if it may write anywhere."""
    provenance, instructions = Provenance(kernel), list(kernel.instructions())
    targets = [each.pointer for each in instructions if writes(each)]
    if any(each.op == "call" for each in instructions) or any(ANYWHERE in provenance[each] for each in targets):
        return {}
    written = {position for each in targets for position in provenance.parameters(each)}
    inputs = {n for n, each in enumerate(signature.parameters) if each.role == "buffer"} - written
    loads = (
        each for each in instructions if each.op == "load" and not each.flags and len(provenance[each.pointer]) == 1
    )
    return {load: position for load in loads for position in provenance.parameters(load.pointer) & inputs}


def reread_inputs(kernel: Function, signature: Signature) -> tuple[int, ...]:
    """The inputs that a loop must read anew only because it writes to a buffer, which might overlap them."""
    graph = Graph(kernel.blocks[0])
    loops = list(_writing_loops(graph))
    loads = input_loads(kernel, signature) if loops else {}
    found = {loads[each] for loop in loops for each in invariant_loads(graph, loop, loads) if each in loads}
    is_worth_it = any(signature.parameters[position].address_space == "device" for position in found)
    return tuple(sorted(found)) * is_worth_it


def _writing_loops(graph: Graph) -> Iterator[Loop]:
    for loop in Loops(graph).all:
        pointers = (each.pointer for block in loop.blocks for each in block.instructions if writes(each))
        if any(space_of(each) == DEVICE for each in pointers):
            yield loop
