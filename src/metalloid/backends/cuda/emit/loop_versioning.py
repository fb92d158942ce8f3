"""Gives each counted inner loop a twin with no guards and no polls, and one test before them that chooses.

The twin runs if the loop is short enough not to need a poll, and if every access that moves in even steps is safe at
both ends of its way. With no branch in it, NVIDIA's compiler can unroll it and overlap its loads.
"""

from metalloid.backends.cuda.emit.clusters import SAFE, TENTATIVE, Cluster, OffsetFacts, Piece
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.speculation import Speculation
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.induction import Induction
from metalloid.backends.cuda.passes.converge import ALL_LANES
from metalloid.backends.cuda.variant import INNER_PERIOD
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops, copy_blocks
from metalloid.ir.model import FALSE, Block, Instruction, Value
from metalloid.ir.types import VOID
from metalloid.passes.insert_polls import loop_site

_MOST_INSTRUCTIONS = 4000


def version_loops(table: ObjectTable, warp: Warp, collective: set[Block], speculation: Speculation) -> set[Block]:
    """Control flow must be canonical. `collective` are the blocks that need a whole warp. Gives the twins' headers."""
    function = table.frame.function
    graph, offset_facts = Graph(function.blocks[0]), OffsetFacts(table, exact=True)
    loops = Loops(graph).all
    passed_over, twins = (
        {loop.parent for loop in loops} | {loop for loop in loops if loop.header in speculation.rare},
        set(),
    )
    for loop in loops:
        if loop not in passed_over and sum(len(block.instructions) for block in loop.blocks) <= _MOST_INSTRUCTIONS:
            together = None if collective.isdisjoint(loop.blocks) else warp
            if twin := _version_loop(table, offset_facts, graph, loop, together, speculation.bails):
                twins |= twin
                speculation.rare.update(loop.blocks)
    function.blocks = Graph(function.blocks[0]).order
    return twins


def _version_loop(
    table: ObjectTable, offset_facts: OffsetFacts, graph: Graph, loop: Loop, warp: Warp | None, bails: set[Value]
) -> set[Block]:
    """Given a `warp`, its threads must all choose alike."""
    function, preheader = table.frame.function, graph.dominator[loop.header]
    builder = Builder(Block(), loop_site(loop))
    order = [block for block in graph.order if block in loop.blocks]
    body = [each for block in order for each in block.instructions]
    # Speculation has left no effect in such a loop, and a load that it does not need is harmless before it.
    accesses = [each for each in body if each.op in ops.ACCESSES]
    only_reads = all(each.op == ops.LOAD and TENTATIVE in each.flags for each in accesses)
    induction = Induction(loop, preheader, builder, only_reads)
    for test, _ in reversed(loop.exits):
        branch = test.terminator
        if graph.dominates(test, loop.latches[0]) and (
            count := induction.most_trips(branch.condition, goes_on=branch.targets[0] in loop.blocks)
        ):
            break
    else:
        return set()
    trips, is_fast = count
    always = [each for block in order if graph.dominates(block, test) for each in block.instructions]
    safe: dict[Instruction, int] = {}
    for accesses in offset_facts.sums.related(
        each for each in always if each.op in ops.ACCESSES and table.frame.variant.guards
    ):
        if found := _is_safe(table, offset_facts, induction, accesses, trips):
            is_fast = builder.and_(is_fast, found[0])
            safe |= dict.fromkeys(accesses, 0) | {piece.members[0][1]: piece.size for piece in found[1]}
    # To be rid of the polls alone is not worth a test on each trip of an outer loop, nor a copy of a collective one.
    if not safe and (warp or (loop.parent and len(loop.exits) > 1)):
        return set()
    if warp:
        is_fast = builder.compare("eq", warp.vote(builder, is_fast), ALL_LANES)

    copies = copy_blocks(function, order)
    known: dict[Value, Value] = {}
    for original, copy in zip(body, (each for block in order for each in copies[block].instructions), strict=True):
        if original in safe:
            copy.flags, copy.alignment = (*copy.flags, SAFE), safe[original]
        if original in induction.hoisted:
            known[copy] = induction.hoisted[original]
        elif original in bails:  # The twin is sure to end, so a doubt can wait until it has.
            known[copy] = FALSE
    function.substitute(known)
    entries = [Builder(function.add_block(name), builder.site) for name in ("fast", "guarded")]
    entries[0].append(ops.POLL, VOID, entries[0].compare("uge", trips, INNER_PERIOD))
    for entry, header in zip(entries, (copies[loop.header], loop.header), strict=True):
        entry.jump(header)
        for phi in header.phis:
            phi.retarget(preheader, entry.block)
    builder.branch(is_fast, entries[0].block, entries[1].block, likely=True)
    preheader.instructions[-1:] = builder.block.instructions
    return {copies[loop.header]}


def _is_safe(
    table: ObjectTable, offset_facts: OffsetFacts, induction: Induction, accesses: list[Instruction], trips: Value
) -> tuple[Value, list[Piece]] | None:
    """Also tests the alignment of the wide pieces, and gives those."""
    builder, (object_, offset) = induction.builder, map(induction.line, (accesses[0].object, accesses[0].offset))
    if not (object_ and object_.step is None and offset):
        return None
    has_atomics = any(each.op == ops.ATOMIC for each in accesses)
    cluster = Cluster(accesses, table.extent(builder, object_.first, has_atomics), offset_facts)
    writes = any(each.op != ops.LOAD and each.detail != "load" for each in accesses)
    second = builder.add(offset.first, offset.step or 0)
    tests = [cluster.is_aligned(builder, each, cluster.singles + cluster.pieces) for each in (offset.first, second)]
    if cluster.element and (index := induction.line(cluster.element.index)):
        index = index._replace(first=builder.add(index.first, cluster.element.shift))
        tests.append(induction.stays_below(index, trips, cluster.element_count(builder, cluster.element, writes)))
    else:
        last, is_straight = induction.last(offset, trips)
        tests += [is_straight, *(cluster.is_inside(builder, end, writes) for end in (offset.first, last))]
    return builder.all(tests), cluster.pieces
