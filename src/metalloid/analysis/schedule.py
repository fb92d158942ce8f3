"""Decides in which order lanes in lock step run a function's blocks, and where they wait for each other.

The blocks are ranked so that every edge but a loop's back edge leads forward. Control always goes to the first block
at which any lane stands, so lanes that part reconverge as early as they can.
A uniform branch, on which all lanes agree, stays a branch.
"""

from collections import defaultdict
from collections.abc import Collection

from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Block, Function


class Ranking:
    """The order of a function's blocks. Its control flow must be canonical."""

    def __init__(self, function: Function) -> None:
        graph = Graph(function.blocks[0])
        self.loops = Loops(graph)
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

        self.reconvergences: dict[Block, Block] = {}
        """The blocks that all lanes of their anchor come to, each with that anchor."""
        furthest: dict[Block, int] = {}
        for anchor in reversed(self.order):
            furthest[anchor] = max((self.rank[each] for each in anchor.successors), default=0)
            for block in self.anchored[anchor]:
                if furthest[anchor] <= self.rank[block]:
                    self.reconvergences[block] = anchor
                furthest[anchor] = max(furthest[anchor], furthest[block])

    def first(self, blocks: Collection[Block]) -> Block:
        return min(blocks, key=self.rank.__getitem__)

    def loop_at(self, block: Block) -> Loop | None:
        loop = self.loops.innermost[block]
        return loop if loop and loop.header is block else None


class Schedule:
    """What follows from the set of branches on which lanes may disagree."""

    def __init__(self, ranking: Ranking, divergent_branches: Collection[Block]) -> None:
        self.ranking = ranking
        self.divergent_branches = divergent_branches
        self.divergent_loops: set[Loop] = set()
        """Those that some lanes may leave while others go on."""
        self.waiting: dict[Block, frozenset[Block]] = defaultdict(frozenset)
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
        return None if self.ranking.loop_at(block) in self.divergent_loops else self.ranking.reconvergences.get(block)

    def _sweep(self) -> None:
        """Covers only the blocks from where lanes first part to where they last reconverge."""
        ranking = self.ranking
        arriving: dict[Block, frozenset[Block]] = defaultdict(frozenset)
        ranks = [ranking.rank[each] for each in (*self.divergent_branches, *(x.header for x in self.divergent_loops))]
        last = max(ranks, default=-1)
        for rank in range(min(ranks, default=0), len(ranking.order)):
            if rank > last:
                break
            block = ranking.order[rank]
            waiting = arriving[block] - {block}
            if (loop := ranking.loop_at(block)) and loop in self.divergent_loops:
                exits = {target for _, target in loop.exits}
                waiting |= exits
                self.skippable |= exits
            self.waiting[block] = waiting
            if block in ranking.reconvergences or not waiting:
                self.skippable.discard(block)
            if block in self.skippable:
                arriving[ranking.first(waiting)] |= waiting

            forward = [each for each in block.successors if ranking.rank[each] > ranking.rank[block]]
            self.joins |= waiting.intersection(forward)
            is_divergent = block in self.divergent_branches
            for targets in [forward] if is_divergent else [[each] for each in forward]:
                pending = waiting.union(targets)
                following = ranking.first(pending)
                if len(pending) > 1 or waiting:
                    last = max(last, *map(ranking.rank.__getitem__, pending))
                arriving[following] |= pending
                self.skippable.update(each for each in targets if is_divergent or each is not following)
                loop = ranking.loops.innermost[block]
                while loop and not loop.blocks.issuperset(targets):
                    if following in loop.blocks:
                        self.divergent_loops.add(loop)
                    loop = loop.parent
