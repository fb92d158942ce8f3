"""Gives each counted inner loop a twin with no guards and no polls, and one test before them that chooses.

The twin runs if the loop is short enough not to need a poll, and if every access that moves in even steps is safe at
both ends of its way. With no branch in it, NVIDIA's compiler can unroll it and overlap its loads.
"""

from collections.abc import Callable

from metalloid.backends.cuda.emit.clusters import SAFE, Cluster, OffsetFacts
from metalloid.backends.cuda.emit.objects import ObjectTable, is_local
from metalloid.backends.cuda.induction import Induction
from metalloid.backends.cuda.variant import INNER_PERIOD
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Block, Function, Instruction, Value
from metalloid.ir.types import VOID
from metalloid.passes.insert_polls import loop_site

_MOST_INSTRUCTIONS = 1500


def version_loops(table: ObjectTable, is_collective: Callable[[Instruction], bool]) -> set[Block]:
    """Control flow must be canonical. Returns the headers of the twins."""
    function = table.frame.function
    graph, offset_facts = Graph(function.blocks[0]), OffsetFacts(table, exact=True)
    loops = Loops(graph).all
    outer, twins = {loop.parent for loop in loops}, set()
    for loop in loops:
        body = [each for block in graph.order if block in loop.blocks for each in block.instructions]
        # Threads choose for themselves, so the loop must need no other thread.
        if loop not in outer and len(body) <= _MOST_INSTRUCTIONS and not any(map(is_collective, body)):
            twins |= _version_loop(table, offset_facts, graph, loop)
    function.blocks = Graph(function.blocks[0]).order
    return twins


def _version_loop(table: ObjectTable, offset_facts: OffsetFacts, graph: Graph, loop: Loop) -> set[Block]:
    function, preheader = table.frame.function, graph.dominator[loop.header]
    builder = Builder(Block(), loop_site(loop))
    induction = Induction(loop, preheader, builder)
    for test, _ in reversed(loop.exits):
        branch = test.terminator
        if graph.dominates(test, loop.latches[0]) and (
            count := induction.most_trips(branch.condition, goes_on=branch.targets[0] in loop.blocks)
        ):
            break
    else:
        return set()
    trips, is_fast = count
    always = [
        each
        for block in graph.order
        if block in loop.blocks and graph.dominates(block, test)
        for each in block.instructions
    ]
    safe: set[Instruction] = set()
    for accesses in offset_facts.sums.related(
        each for each in always if each.op in ops.ACCESSES and table.frame.variant.guards
    ):
        if is_safe := _is_safe(table, offset_facts, induction, accesses, trips):
            is_fast = builder.and_(is_fast, is_safe)
            safe.update(accesses)

    copies = _copy_loop(function, [block for block in graph.order if block in loop.blocks], loop, safe)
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
) -> Value | None:
    builder, (object_, offset) = induction.builder, map(induction.line, (accesses[0].object, accesses[0].offset))
    if not (object_ and object_.step is None and offset) or is_local(object_.first):
        return None
    has_atomics = any(each.op == ops.ATOMIC for each in accesses)
    cluster = Cluster(accesses, table.extent(builder, object_.first, has_atomics), offset_facts)
    writes = any(each.op != ops.LOAD and each.detail != "load" for each in accesses)
    last, is_straight = induction.last(offset, trips)
    tests = [is_straight, *(cluster.is_inside(builder, end, writes) for end in (offset.first, last))]
    second = builder.add(offset.first, offset.step or 0)
    return builder.all(
        [*tests, *(cluster.is_aligned(builder, each, cluster.singles) for each in (offset.first, second))]
    )


def _copy_loop(function: Function, order: list[Block], loop: Loop, safe: set[Instruction]) -> dict[Block, Block]:
    blocks = {block: function.add_block(block.name) for block in order}
    values: dict[Value, Value] = {}
    for block in order:
        for original in block.instructions:
            values[original] = copy = original.copy(original.operands)
            copy.targets = [blocks.get(each, each) for each in original.targets]
            copy.flags += (SAFE,) * (original in safe)
            blocks[block].instructions.append(copy)
    for copy in (each for block in blocks.values() for each in block.instructions):
        copy.operands = [values.get(each, each) for each in copy.operands]
    for source, exit_ in loop.exits:
        for phi in exit_.phis:
            phi.add_incoming(blocks[source], values.get(phi.incoming(source), phi.incoming(source)))
    return blocks
