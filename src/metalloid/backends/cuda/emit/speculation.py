"""Takes the branches of guards out of code that no other thread can observe.

Such a region is copied. In the copy, an access that fails its guard goes to a harmless place and raises a doubt. If
there is one when the thread would leave the copy, what it has computed is dropped, and it runs the original.

The first region reaches from the kernel's start to its first effects, and may write the thread's own variables. The
others are loops that only read.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from metalloid.backends.cuda.emit.clusters import TENTATIVE
from metalloid.backends.cuda.emit.frame import Frame
from metalloid.backends.cuda.emit.objects import is_local
from metalloid.backends.cuda.passes.converge import needs_whole_warp
from metalloid.backends.faults import FAULT_KINDS
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops, copy_blocks, split, split_predecessors
from metalloid.ir.model import FALSE, TRUE, Block, Function, Instruction, Value
from metalloid.ir.search import reachable
from metalloid.ir.types import I1, Int
from metalloid.ir.variables import promote_variables, read_from_variables
from metalloid.passes.canonical_cfg import canonicalise_loops

_MOST_INSTRUCTIONS = 4000

_LEAST_GUARDS = 4
"""For code without loops to be worth a copy."""


class Speculation(NamedTuple):
    rare: set[Block]
    """The blocks that seldom run, because a faster copy stands in for them."""
    bails: set[Value]
    """The conditions on which loops end early. After a doubt they might go round for ever."""


def speculate(frame: Frame) -> Speculation:
    """Control flow must be canonical, and stays so."""
    made = Speculation(set(), set())
    for region in list(_regions(frame)) if frame.variant.guards else ():
        if sum(len(block.instructions) for block in region) <= _MOST_INSTRUCTIONS:
            made.bails.update(_copy_region(frame, region))
            made.rare.update(region)
    if made.rare:
        canonicalise_loops(frame.function)
    return made


def _can_repeat(instruction: Instruction, from_the_start: bool) -> bool:
    op = instruction.op
    if needs_whole_warp(instruction):  # A mask is pure, but a thread that starts again would vote alone.
        return False
    if op in (ops.LOAD, ops.STORE):
        return "volatile" not in instruction.flags and (
            op == ops.LOAD or (from_the_start and is_local(instruction.object))
        )
    return op.is_pure or op in ("phi", "br", ops.NEVER) or op in FAULT_KINDS


def _regions(frame: Frame) -> Iterator[list[Block]]:
    """Each has accesses in a loop or in many blocks, and is entered at its first block, which has no phis."""
    function = frame.function
    _split_at_first_effects(frame)
    graph = Graph(function.blocks[0])
    loops = Loops(graph)

    def spoilt(from_the_start: bool) -> list[Block]:
        return [b for b in graph.order if not all(_can_repeat(each, from_the_start) for each in b.instructions)]

    def accesses(loop: Loop) -> bool:
        return any(each.op in ops.ACCESSES for block in loop.blocks for each in block.instructions)

    later = set(reachable(spoilt(frame.is_kernel), graph.successors))
    firsts = [block for loop in loops.all if loop.header not in later and accesses(loop) for block in loop.blocks]
    guards = {block: count for block in graph.order if block not in later and (count := _guards(block.instructions))}
    if firsts := firsts + [*guards] * (sum(guards.values()) >= _LEAST_GUARDS):
        ways = set(reachable(firsts, graph.predecessors.__getitem__))
        yield [block for block in graph.order if block in ways]
    writing, taken = set(spoilt(False)), set[Block]()
    for loop in loops.all:
        if loop.header in later and loop.header not in taken and writing.isdisjoint(loop.blocks) and accesses(loop):
            taken |= loop.blocks
            start = split_predecessors(function, [graph.dominator[loop.header]], loop.header, "retry")
            function.substitute({phi: phi.operands[0] for phi in start.phis})
            del start.instructions[:-1]
            yield [start, *(block for block in graph.order if block in loop.blocks)]


def _split_at_first_effects(frame: Frame) -> None:
    """So that the loads before them can be part of the first region."""
    graph = Graph(frame.function.blocks[0])
    loops, later = Loops(graph), set[Block]()
    for block in graph.order:
        effects = (n for n, each in enumerate(block.instructions) if not _can_repeat(each, frame.is_kernel))
        if not later.isdisjoint(graph.predecessors[block]):
            later.add(block)
        elif (first := next(effects, None)) is not None:
            later.add(block)
            if not loops.innermost[block] and _guards(block.instructions[:first]) >= _LEAST_GUARDS:
                Builder(block).jump(split(frame.function, block, first))


def _guards(instructions: list[Instruction]) -> int:
    """About how many there would be. Loads share one unless they wait for each other."""
    count, waiting = 0, set[Value]()
    for each in instructions:
        waits = not waiting.isdisjoint(each.operands)
        if each.op == ops.LOAD and not is_local(each.object):
            if waits or not count:
                count, waiting = count + 1, set()
            waiting.add(each)
        elif waits:
            waiting.add(each)
    return count


def _copy_region(frame: Frame, region: list[Block]) -> list[Value]:
    """Gives the bails."""
    function, fork = frame.function, Builder(region[0])
    region[0] = start = split(function, fork.block, 0, "retry")
    inside = set(region)
    for source, exit_ in [(block, each) for block in region for each in block.successors if each not in inside]:
        split_predecessors(function, [source], exit_, "tried")
    doubt = frame.prologue.variable(I1, "doubt")
    fork.store(FALSE, doubt)
    fork.jump(start)
    own: set[Value] = {each for block in region for each in block.instructions}
    _recompute_outside(function, inside)
    graph = Graph(function.blocks[0])
    loops = Loops(graph)
    variables = read_from_variables(graph, lambda value, where: value in own and where not in inside)
    for block in region:
        sets = Builder(Block())
        for value in (each for each in block.instructions if each in variables):
            variables[value].set(sets, value)
        block.instructions[-1:-1] = sets.block.instructions

    copies = copy_blocks(function, region)
    fork.block.instructions.pop()
    fork.branch(frame.prologue.append("freeze", I1, TRUE), copies[start], start, likely=True)
    frame.forks[doubt] = fork.block.terminator
    bails = []
    for loop in (each for each in loops.all if each.header in inside):
        (latch,), own_exits = loop.latches, [block for block, _ in loop.exits if loops.innermost[block] is loop]
        # Through one of the loop's exits if it can: with a new one, the warp would not join again after the loop.
        if tests := [block for block in own_exits if graph.dominates(block, latch)]:
            bails.append(_leave_in_doubt(copies[tests[-1]], tests[-1].successors[0] in loop.blocks, doubt))
        else:
            bails.append(_retry_on_the_way(function, copies[latch], copies[loop.header], doubt, start))
    for original, copy in copies.items():
        _make_tentative(copy, doubt)
        for exit_ in (each for each in original.successors if each not in inside):
            _retry_on_the_way(function, copy, exit_, doubt, start)
    _hide_positions(frame, region)
    promote_variables(function)
    return bails


def _hide_positions(frame: Frame, region: list[Block]) -> None:
    """Or LLVM would keep all that the copy has computed in registers, in case the original needs it."""
    hidden: dict[Value, Value] = {}
    for block in region:
        builder, instructions, block.instructions = Builder(block), block.instructions, []
        for each in instructions:
            each.operands = [hidden.get(operand, operand) for operand in each.operands]
            block.instructions.append(each)
            if each.op in (ops.GANG_ORIGIN, ops.LANES, ops.GROUP_ID):
                hidden[each] = frame.hide(builder, each)


def _leave_in_doubt(test: Block, goes_on: bool, doubt: Value) -> Value:
    builder = Builder(Block())
    branch, is_in_doubt = test.terminator, builder.load(I1, doubt)
    if goes_on:
        branch.condition = builder.and_(branch.condition, builder.not_(is_in_doubt))
    else:
        branch.condition = builder.or_(branch.condition, is_in_doubt)
    test.instructions[-1:-1] = builder.block.instructions
    return is_in_doubt


def _retry_on_the_way(function: Function, source: Block, target: Block, doubt: Value, start: Block) -> Value:
    builder = Builder(split_predecessors(function, [source], target, "trusted"))
    builder.block.instructions.pop()
    is_in_doubt = builder.load(I1, doubt)
    builder.branch(builder.not_(is_in_doubt), target, start, likely=True)
    return is_in_doubt


def _recompute_outside(function: Function, inside: set[Block]) -> None:
    """Offsets then keep the forms that their guards rely on."""
    graph = Graph(function.blocks[0])
    loops = Loops(graph)
    homes = {each: block for block in inside for each in block.instructions if loops.innermost[block] is None}
    made: defaultdict[Block, dict[Value, Value]] = defaultdict(dict)
    builders = {block: Builder(Block()) for block in graph.order}
    tops: dict[Block, Block] = {}
    """For each block outside, the first of its dominators that is outside too."""
    for block in (each for each in graph.order if each not in inside):
        above = graph.dominator[block]
        tops[block] = tops[above] if above in tops and above is not function.blocks[0] else block

    def again(value: Value, top: Block) -> Value:
        if not (isinstance(value, Instruction) and value in homes and value.op.is_pure and isinstance(value.type, Int)):
            return value
        if value not in made[top]:
            made[top][value] = builders[top].copy(value, [again(each, top) for each in value.operands])
        return made[top][value]

    for block in tops:
        for user in block.instructions:
            uses = zip(user.operands, user.places_of_use(block), strict=True)
            user.operands = [again(value, tops[where]) if where in tops else value for value, where in uses]
    for block in made:
        block.instructions[len(block.phis) : len(block.phis)] = builders[block].block.instructions


def _make_tentative(block: Block, doubt: Value) -> None:
    for each in block.instructions:
        if each.op in ops.ACCESSES or each.op in FAULT_KINDS:
            each.flags, each.detail = (*each.flags, TENTATIVE), doubt
