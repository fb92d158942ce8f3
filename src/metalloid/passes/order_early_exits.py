"""Has the lanes that return early touch memory before the others pass a barrier.

Lanes in lock step run the blocks in an order in which every edge leads forward. So where a branch parts the two kinds,
an edge that no lane ever takes, from the early exit to the other side, is all that it needs.
"""

from collections.abc import Collection, Iterator
from itertools import permutations

from metalloid.analysis.schedule import Ranking
from metalloid.analysis.uniformity import CARRIED
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, postorder, split, split_predecessors
from metalloid.ir.model import Block, Function, Instruction, Undefined
from metalloid.ir.types import I1
from metalloid.ir.variables import promote_variables, read_from_variables
from metalloid.passes.cse_and_dce import remove_unused

_BARRIERS = ops.CALLS | {ops.THREADGROUP_BARRIER}


def order_early_exits(function: Function) -> None:
    """Control flow must be canonical, and stays so."""
    if not any(each.op in _BARRIERS for each in function.instructions()):
        return
    ranking = Ranking(function)
    partings = list(_partings(ranking))
    if all(ranking.rank[exit_] < ranking.rank[stay] for _, exit_, stay in partings):
        return
    gates = {split_predecessors(function, [branch], stay, "stay"): (branch, exit_) for branch, exit_, stay in partings}
    for gate, (_, exit_) in gates.items():
        rest, builder = split(function, exit_, len(exit_.phis)), Builder(exit_)
        builder.branch(builder.not_(builder.append(ops.NEVER, I1)), rest, gate)
    _restore_dominance(function, graph := Graph(function.blocks[0]))
    for gate, (branch, _) in gates.items():
        (exit_,) = (each for each in graph.predecessors[gate] if each is not branch)
        for phi in gate.phis:
            phi.operands, phi.targets = [phi.incoming(branch), Undefined(phi.type)], [branch, exit_]
            phi.detail = CARRIED
    remove_unused(function)


def _partings(ranking: Ranking) -> Iterator[tuple[Block, Block, Block]]:
    """Each such branch, with its side that comes to no barrier and its side that does."""
    rank, loops = ranking.rank, ranking.loops.innermost
    forward = {block: [each for each in block.successors if rank[each] > rank[block]] for block in ranking.order}

    def leading_to(wanted: Collection[str]) -> set[Block]:
        found: set[Block] = set()
        for block in reversed(ranking.order):
            if not found.isdisjoint(_taken(block)) or any(each.op in wanted for each in block.instructions):
                found.add(block)
        return found

    staying = leading_to(_BARRIERS)
    leaving = leading_to(ops.ACCESSES) - staying
    for branch in ranking.order:
        for exit_, stay in permutations(_taken(branch), 2):
            is_parting = exit_ in leaving and stay in staying and loops[exit_] is loops[stay]
            if is_parting and exit_ not in postorder(stay, forward.__getitem__):  # or the edge would close a cycle
                forward[exit_].append(stay)
                yield branch, exit_, stay


def _taken(block: Block) -> list[Block]:
    """Its successors, without the latch by which `keep_convergence` holds an early exit in its loop."""
    return block.successors[any(isinstance(c, Instruction) and c.op == ops.NEVER for c in block.terminator.operands) :]


def _restore_dominance(function: Function, graph: Graph) -> None:
    """The new edges go round the definitions of some values."""
    homes = {each: block for block in graph.order for each in block.instructions}
    variables = read_from_variables(graph, lambda value, where: not graph.dominates(homes[value], where))
    for value, variable in variables.items():
        builder = Builder(Block())
        variable.set(builder, value)
        homes[value].instructions[-1:-1] = builder.block.instructions
    promote_variables(function)
