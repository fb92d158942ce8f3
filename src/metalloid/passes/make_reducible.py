"""Gives every cycle one way in. A `case` label inside a loop makes a second, and so can LLVM's shortcuts."""

from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, postorder
from metalloid.ir.model import Block, Function, Module, constant
from metalloid.ir.types import I32
from metalloid.passes.llvm import simplify


def make_reducible(module: Module) -> Module:
    if not any(Graph(each.blocks[0]).irreducible_edges() for each in module.functions if each.blocks):
        return module
    module = simplify(module, ["register_to_memory"])  # with no phis, edges can be moved freely
    for function in module.functions:
        while function.blocks and (graph := Graph(function.blocks[0])).irreducible_edges():
            _add_hub(function, graph, *graph.irreducible_edges()[0])
    return simplify(module, ["sroa", "lower_switch"])


def _add_hub(function: Function, graph: Graph, source: Block, target: Block) -> None:
    """Leads all edges to the cycle's entries through one block, which switches on where they were going."""
    above = graph.dominator[target]
    while not graph.dominates(above, source):
        above = graph.dominator[above]

    def below(blocks: list[Block]) -> list[Block]:
        return [block for block in blocks if block is not above and graph.dominates(above, block)]

    cycle = set(postorder(target, lambda block: below(block.successors)))
    cycle &= set(postorder(target, lambda block: below(graph.predecessors[block])))
    entries = [block for block in graph.order if block in cycle and not cycle.issuperset(graph.predecessors[block])]

    destination = Builder(Block()).variable(I32)
    function.blocks[0].instructions.insert(0, destination)
    hub = Builder(function.add_block("hub"), source.terminator.site)
    hub.switch(hub.load(I32, destination), entries[0], dict(enumerate(entries[1:], 1)))
    for number, entry in enumerate(entries):
        for block in graph.predecessors[entry]:
            edge = Builder(function.add_block("toward"))
            edge.store(constant(I32, number), destination)
            edge.jump(hub.block)
            block.terminator.retarget(entry, edge.block)
