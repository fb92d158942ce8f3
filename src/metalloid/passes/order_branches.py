"""Puts the two ways of a branch in the source's order, where atomic operations could tell which lanes go first.

Lanes take a branch's first way first, and LLVM swaps the ways as it likes, in some modes more than in others.
"""

from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph
from metalloid.ir.model import Block, Function, Module
from metalloid.ir.signature import Place


def order_branches(module: Module) -> None:
    if any(each.op == ops.ATOMIC_AT for each in module.instructions()):
        for function in module.functions:
            _order(function)


def _order(function: Function) -> None:
    graph = Graph(function.blocks[0])
    ahead: dict[Block, set[tuple[Place, ...]]] = {}
    """The atomic operations and calls that each block leads to in the same iteration, each by the calls around it."""
    for block in reversed(graph.order):
        ways = [ahead.get(each, set()) for each in block.successors]
        sites = (each.site for each in block.instructions if each.op in (ops.ATOMIC_AT, "call"))
        ahead[block] = {(*site.callers[::-1], site.place) for site in sites if site}.union(*ways)
        if (
            len(ways) == 2
            and (first := ways[0] - ways[1])
            and (second := ways[1] - ways[0])
            and min(second) < min(first)
        ):
            branch = block.instructions.pop()
            builder = Builder(block, branch.site)
            builder.branch(builder.not_(branch.condition), branch.targets[1], branch.targets[0])
