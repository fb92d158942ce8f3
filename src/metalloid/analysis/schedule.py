"""Decides in which order lanes in lock step run a function's blocks, and where they wait for each other.

The blocks are ranked so that every edge but a loop's back edge leads forward. Control always goes to the first block
at which any lane stands, so lanes that part meet again as early as they can. This is the partial linearisation of
Moll and Hack (PLDI 2018): a branch on which all lanes agree stays a branch.
"""

from collections.abc import Collection
from itertools import permutations

from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loop, Loops, postorder
from metalloid.ir.model import Block, Function

_BARRIERS = (ops.THREADGROUP_BARRIER, ops.CALL)


class Ranking:
    """The order of a function's blocks. Its control flow must be canonical."""

    def __init__(self, function: Function) -> None:
        plain = Graph(function.blocks[0])
        self.loops = Loops(plain)
        self.graph = graph = _with_leavers_first(plain, self.loops)
        self.keeps_dominators = graph.dominator == plain.dominator
        self.anchored: dict[Block, list[Block]] = {block: [] for block in graph.order}
        """The dominator tree, but that what follows a loop hangs from the block before the loop."""
        for block in graph.order[1:]:
            anchor = graph.dominator[block]
            while (loop := self.loops.innermost[anchor]) and block not in loop.blocks:
                anchor = graph.dominator[loop.header]
            self.anchored[anchor].append(block)

        self.order: list[Block] = []
        """Keeps each loop together, and each block with all that it dominates."""
        unvisited = [graph.order[0]]
        while unvisited:
            self.order.append(unvisited.pop())
            unvisited += reversed(self.anchored[self.order[-1]])
        self.rank = {block: rank for rank, block in enumerate(self.order)}

        self.reunions: dict[Block, Block] = {}
        """The blocks that all lanes of their anchor come to, each with that anchor."""
        furthest: dict[Block, int] = {}
        for anchor in reversed(self.order):
            furthest[anchor] = max((self.rank[each] for each in anchor.successors), default=0)
            for block in self.anchored[anchor]:
                if furthest[anchor] <= self.rank[block]:
                    self.reunions[block] = anchor
                furthest[anchor] = max(furthest[anchor], furthest[block])

    def first(self, blocks: Collection[Block]) -> Block:
        return min(blocks, key=self.rank.__getitem__)

    def loop_at(self, block: Block) -> Loop | None:
        loop = self.loops.innermost[block]
        return loop if loop and loop.header is block else None


def _with_leavers_first(graph: Graph, loops: Loops) -> Graph:
    """Adds edges, for the order alone, so that lanes which return touch memory before the others pass a barrier."""
    forward = {
        block: [each for each in block.successors if graph.rank[each] > graph.rank[block]] for block in graph.order
    }

    def leading_to(wanted: Collection[str]) -> set[Block]:
        found: set[Block] = set()
        for block in reversed(graph.order):
            if not found.isdisjoint(forward[block]) or any(each.op in wanted for each in block.instructions):
                found.add(block)
        return found

    if not (to_barrier := leading_to(_BARRIERS)):
        return graph
    leaving = leading_to(ops.ACCESSES) - to_barrier
    added: dict[Block, list[Block]] = {block: [] for block in graph.order}
    for block in graph.order:
        for leaver, stayer in permutations(forward[block], 2):
            is_parting = (
                leaver in leaving and stayer in to_barrier and loops.innermost[leaver] is loops.innermost[stayer]
            )
            if is_parting and leaver not in postorder(stayer, lambda each: forward[each] + added[each]):
                added[leaver].append(stayer)
    return Graph(graph.order[0], lambda each: each.successors + added[each]) if any(added.values()) else graph


class Schedule:
    """What follows from the set of branches on which lanes may disagree."""

    def __init__(self, ranking: Ranking, divergent_branches: Collection[Block]) -> None:
        self.ranking = ranking
        self.divergent_branches = divergent_branches
        self.divergent_loops: set[Loop] = set()
        """Those that some lanes may leave while others go on."""
        self.waiting: dict[Block, frozenset[Block]] = {}
        """For each block, the later ones at which lanes may be waiting while it runs."""
        self.skippable: set[Block] = set()
        """The blocks that control may come to with no lane standing there."""
        self.joins: set[Block] = set()
        """The blocks that lanes may reach at different times, or by different edges."""
        known = -1
        while known < len(self.divergent_loops):
            known = len(self.divergent_loops)
            self._sweep()

    def mask_source(self, block: Block) -> Block | None:
        """An earlier block that runs with just the same lanes."""
        return None if self.ranking.loop_at(block) in self.divergent_loops else self.ranking.reunions.get(block)

    def _sweep(self) -> None:
        ranking = self.ranking
        arriving: dict[Block, frozenset[Block]] = dict.fromkeys(ranking.order, frozenset())
        for block in ranking.order:
            waiting = arriving[block] - {block}
            if (loop := ranking.loop_at(block)) and loop in self.divergent_loops:
                exits = {target for _, target in loop.exits}
                waiting |= exits
                self.skippable |= exits
            self.waiting[block] = waiting
            if block in ranking.reunions or not waiting:
                self.skippable.discard(block)
            if block in self.skippable:
                arriving[ranking.first(waiting)] |= waiting

            forward = [each for each in block.successors if ranking.rank[each] > ranking.rank[block]]
            self.joins |= waiting.intersection(forward)
            is_divergent = block in self.divergent_branches
            for targets in [forward] if is_divergent else [[each] for each in forward]:
                pending = waiting.union(targets)
                following = ranking.first(pending)
                arriving[following] |= pending
                self.skippable.update(each for each in targets if is_divergent or each is not following)
                loop = ranking.loops.innermost[block]
                while loop and not loop.blocks.issuperset(targets):
                    if following in loop.blocks:
                        self.divergent_loops.add(loop)
                    loop = loop.parent
