"""Order, dominators and loops of a control-flow graph, and small edits to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from metalloid.ir.builder import Builder
from metalloid.ir.model import Block, Function, Value
from metalloid.ir.search import Node, reachable


def postorder(root: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    order, seen, stack = [], {root}, [(root, iter(successors(root)))]
    while stack:
        node, unvisited = stack[-1]
        for successor in unvisited:
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, iter(successors(successor))))
                break
        else:
            order.append(node)
            stack.pop()
    return order


@dataclass(eq=False)
class Loop:
    header: Block
    latches: list[Block]
    blocks: set[Block]
    parent: Loop | None = None
    exits: list[tuple[Block, Block]] = field(default_factory=list)
    """The edges that leave it."""


class Graph:
    """A snapshot of the reachable blocks: make a new one after changing an edge."""

    def __init__(self, entry: Block, successors: Callable[[Block], list[Block]] = lambda block: block.successors):
        self.successors = successors
        self.order = postorder(entry, lambda block: reversed(successors(block)))[::-1]
        """Each block comes before its successors, but for loops; `if` comes before `else`."""
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in dict.fromkeys(successors(block)):
                self.predecessors[successor].append(block)
        self.dominator = self._find_dominators()
        """The immediate one. The entry has itself."""
        self.dominated: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            self.dominated[self.dominator[block]].append(block)
        self._last: dict[Block, int] = {}
        self._first: dict[Block, int] = {}
        for number, block in enumerate(postorder(entry, self.dominated.__getitem__)):
            children = self.dominated[block]
            self._first[block], self._last[block] = self._first[children[0]] if children else number, number

    def _find_dominators(self) -> dict[Block, Block]:
        """After Cooper, Harvey and Kennedy."""
        dominator, rank, changed = {self.order[0]: self.order[0]}, self.rank, True
        while changed:
            changed = False
            for block in self.order[1:]:
                # The last comes first, so that many exits from one long chain take one walk up it.
                common, *others = (each for each in reversed(self.predecessors[block]) if each in dominator)
                for other in others:
                    while common is not other:
                        if rank[common] > rank[other]:
                            common = dominator[common]
                        else:
                            other = dominator[other]
                if dominator.get(block) is not common:
                    dominator[block], changed = common, True
        return dominator

    def dominates(self, first: Block, second: Block) -> bool:
        return self._first[first] <= self._last[second] <= self._last[first]

    def between(self, first: Block, lasts: list[Block]) -> set[Block]:
        """The blocks on the ways to these from one that dominates them."""
        return set(reachable(lasts, lambda block: [] if block is first else self.predecessors[block]))

    def irreducible_edges(self) -> list[tuple[Block, Block]]:
        """Edges that close a cycle which has more than one way in."""
        return [
            (block, target)
            for block in self.order
            for target in self.successors(block)
            if self.rank[target] <= self.rank[block] and not self.dominates(target, block)
        ]


class Loops:
    """The natural loops of a graph."""

    def __init__(self, graph: Graph) -> None:
        self.all: list[Loop] = []
        """Outer ones first."""
        self.innermost: dict[Block, Loop | None] = dict.fromkeys(graph.order)
        for header in graph.order:
            latches = [each for each in graph.predecessors[header] if graph.dominates(header, each)]
            if not latches:
                continue
            loop = Loop(header, latches, graph.between(header, latches), self.innermost[header])
            for block in sorted(loop.blocks, key=graph.rank.__getitem__):
                self.innermost[block] = loop
                loop.exits += [(block, each) for each in graph.successors(block) if each not in loop.blocks]
            self.all.append(loop)


def remove_unreachable_blocks(function: Function) -> None:
    live = set(reachable(function.blocks[:1], lambda block: block.successors))
    if len(live) == len(function.blocks):
        return
    function.blocks = [block for block in function.blocks if block in live]
    for block in function.blocks:
        for phi in block.phis:
            phi.operands = [value for value, each in zip(phi.operands, phi.targets, strict=True) if each in live]
            phi.targets = [each for each in phi.targets if each in live]


def add_preheaders(function: Function) -> None:
    graph = Graph(function.blocks[0])
    for loop in Loops(graph).all:
        entering = [block for block in graph.predecessors[loop.header] if block not in loop.blocks]
        if len(entering) > 1 or len(entering[0].successors) > 1:
            split_predecessors(function, entering, loop.header, "preheader")


def split_predecessors(function: Function, sources: list[Block], target: Block, name: str) -> Block:
    """Leads the edges from `sources` to `target` through one new block."""
    builder = Builder(function.add_block(name), sources[0].terminator.site)
    for phi in target.phis:
        pairs = list(zip(phi.targets, phi.operands, strict=True))
        merged = builder.phi([pair for pair in pairs if pair[0] in sources])
        phi.targets, phi.operands = [], []
        for block, value in [pair for pair in pairs if pair[0] not in sources] + [(builder.block, merged)]:
            phi.add_incoming(block, value)
    builder.jump(target)
    for source in sources:
        source.terminator.retarget(target, builder.block)
    return builder.block


def split(function: Function, block: Block, index: int, name: str = "") -> Block:
    """Moves the instructions from `index` on to a new block. The old one is left with no terminator."""
    tail = function.add_block(name or block.name)
    block.instructions, tail.instructions = block.instructions[:index], block.instructions[index:]
    tail.succeed(block)
    return tail


def copy_blocks(function: Function, originals: list[Block]) -> dict[Block, Block]:
    """The copies lead to each other, and leave for the same places. No edge enters them yet."""
    blocks = {block: function.add_block(block.name) for block in originals}
    values: dict[Value, Value] = {}
    for block in originals:
        for original in block.instructions:
            values[original] = copy = original.copy(original.operands)
            copy.targets = [blocks.get(each, each) for each in original.targets]
            blocks[block].instructions.append(copy)
    for block, twin in blocks.items():
        for copy in twin.instructions:
            copy.operands = [values.get(each, each) for each in copy.operands]
        for phi in (phi for exit_ in block.successors if exit_ not in blocks for phi in exit_.phis):
            phi.add_incoming(twin, values.get(phi.incoming(block), phi.incoming(block)))
    return blocks
