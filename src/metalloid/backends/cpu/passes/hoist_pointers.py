"""Reads each pointer of a `constant T&` parameter once, and outside loops, since its object must then be looked up."""

from collections import defaultdict
from collections.abc import Mapping

from metalloid.analysis.provenance import constant_offset
from metalloid.ir import ops
from metalloid.ir.builder import Builder, rewrite
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Block, Function, Instruction, Value
from metalloid.ir.types import Pointer


def hoist_pointers(function: Function, sizes: Mapping[int, int]) -> None:
    """`sizes` are those of `fetch_arguments`: such reads cannot fail."""
    graph = Graph(function.blocks[0])
    reads: dict[tuple[Instruction, int, Pointer], dict[Instruction, Block]] = defaultdict(dict)
    for block in graph.order:
        for load in block.instructions:
            if load.op == "load" and isinstance(load.type, Pointer) and not load.flags:
                match constant_offset(load.pointer):
                    case Instruction(op=ops.PARAMETER) as parameter, offset:
                        if 0 <= offset <= sizes.get(1 + parameter.number, 0) - load.type.size:
                            reads[parameter, offset, load.type][load] = block
    loops = Loops(graph)
    replacements: dict[Value, Value] = {}
    for (parameter, offset, type_), blocks in reads.items():
        first, home = next(iter(blocks.items()))
        while loops.innermost[home] or not all(graph.dominates(home, each) for each in blocks.values()):
            home = graph.dominator[home]
        builder = Builder(Block(), first.site)
        pointer = builder.offset(builder.copy(parameter), offset)
        replacements |= dict.fromkeys(blocks, builder.load(type_, pointer, first.alignment))
        home.instructions[len(home.phis) : len(home.phis)] = builder.block.instructions
    rewrite(function, lambda _, each: replacements.get(each))
