"""Reads each pointer of a `constant T&` parameter once, and outside loops, since its object must then be looked up."""

from collections import defaultdict
from collections.abc import Mapping

from metalloid.analysis.provenance import fixed_offset
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Block, Constant, Function, Instruction, Value
from metalloid.ir.types import Pointer


def hoist_pointers(function: Function, sizes: Mapping[int, int]) -> None:
    """`sizes` are those of `fetch_arguments`: such reads cannot fail."""
    graph = Graph(function.blocks[0])
    reads: dict[tuple[Instruction, int, Pointer], dict[Instruction, Block]] = defaultdict(dict)
    for block in graph.order:
        for load in block.instructions:
            if load.op == "load" and isinstance(load.type, Pointer) and not load.flags:
                parameter, offset = _member(load.pointer)
                if parameter and 0 <= offset <= sizes.get(1 + parameter.number, 0) - load.type.size:
                    reads[parameter, offset, load.type][load] = block
    loops = Loops(graph)
    replacements: dict[Value, Value] = {}
    for (parameter, offset, type_), blocks in reads.items():
        first, home = next(iter(blocks.items()))
        while loops.innermost[home] or not all(graph.dominates(home, each) for each in blocks.values()):
            home = graph.dominator[home]
        builder = Builder(Block(), first.site)
        pointer = builder.offset(builder.append(ops.PARAMETER, parameter.type, *parameter.operands), offset)
        replacements |= dict.fromkeys(blocks, builder.load(type_, pointer, first.alignment))
        home.instructions[len(home.phis) : len(home.phis)] = builder.block.instructions
    for block in {each for blocks in reads.values() for each in blocks.values()}:
        block.instructions = [each for each in block.instructions if each not in replacements]
    function.substitute(replacements)


def _member(pointer: Value) -> tuple[Instruction | None, int]:
    """The parameter that it lies in, if that is at a fixed offset."""
    offset = 0
    while isinstance(pointer, Instruction) and pointer.op != ops.PARAMETER:
        if pointer.op == "getelementptr" and all(isinstance(index, Constant) for index in pointer.indices):
            offset += fixed_offset(pointer)
        elif pointer.op != "addrspacecast":
            return None, 0
        pointer = pointer.operands[0]
    return pointer if isinstance(pointer, Instruction) else None, offset
