"""Lets the lanes of a gang run a loop one after another, where vectors would only gather, scatter and wait.

That is so for the rows of a sparse matrix, whose lengths differ, and for rows that are written. The loop gets a twin
whose inputs are read from one lane, so that all of it is uniform and becomes scalar code. Short rows are not worth the
turns, so the gang chooses each time that it comes to the loop.

    if any lane has many iterations:
        for each lane that is here:
            if it is this one: the twin
    else: the loop
"""

from metalloid.analysis.chasing import chases_loads
from metalloid.analysis.thread_dependence import Depends
from metalloid.backends.cpu.passes.row_loops import RowLoop
from metalloid.backends.cpu.passes.turns import Turns, is_readable
from metalloid.ir import ops
from metalloid.ir.builder import Builder, combined
from metalloid.ir.cfg import split_predecessors
from metalloid.ir.model import TRUE, Block, Instruction, Undefined, Value
from metalloid.ir.types import I32, I64

_MANY_ITERATIONS = 12
_STEPS_FOR_A_TURN, _STEPS_FOR_A_WALK, _STEPS_FOR_A_GATHER = 10, 10, 34
"""In iterations of the twin: what it costs to begin a turn, and an iteration in vectors that only walks, or gathers."""
_MOST_ARITHMETIC = 3
"""For each access. Vectors win where there is more."""
_ADDRESSING = {"phi", "br", "load", "store", "getelementptr", "zext", "sext", "trunc", "bitcast"}


def gains_from_scalarising(loop: RowLoop) -> bool:
    if not (ends := _counter_ends(loop)):
        return False
    varying = loop.changing
    accesses = [each for each in loop.accesses if each in varying and loop.depends[each.pointer]]
    if sum(each.op not in _ADDRESSING for each in varying) > 2 + _MOST_ARITHMETIC * len(accesses):
        return False

    if chases_loads([loop.body]):  # One lane alone would wait for each.
        return False

    def is_loaded(value: Value) -> bool:
        return Depends.LOADED_FOR_COLUMN in loop.depends[value]

    # An address that is computed from the position may lie beside that of the next thread, and need no gather.
    computed = [each for each in accesses if loop.depends[each.pointer] & Depends.POSITION]
    if any(each.op == "store" and loop.walks_along_row(each) for each in accesses):
        return all(map(loop.walks_along_row, computed))
    return any(map(is_loaded, ends)) and not computed


def scalarise_loops(loop: RowLoop, before: Block) -> None:
    """`before` leads into the loop alone, and holds its invariants."""
    function, body = loop.function, loop.body
    ends = _counter_ends(loop)
    assert ends
    (exit_,) = (each for each in body.successors if each is not body)
    join = split_predecessors(function, [body], exit_, "turns.join")
    results = _lead_results_through(loop, join)
    start, twin, after = map(function.add_block, ("turns", "turn.body", "turn.over"))

    builder = Builder(before, before.instructions.pop().site)
    builder.branch(_turns_are_faster(builder, builder.sub(ends[1], ends[0]), loop), start, body)

    builder.block = start
    turns = Turns(builder, function, builder.append(ops.BALLOT, I64, TRUE))
    kept = [builder.phi([(start, Undefined(each.type))]) for each in results]
    turns.first.instructions.sort(key=lambda each: each.op != "phi")
    copies = _copy_body(loop, before, twin, turns)
    twin.terminator.targets = [twin if each is body else after for each in body.successors]
    twin.terminator.detail = None
    builder.branch(builder.compare("eq", builder.append(ops.SIMD_LANE, I32), turns.lane), twin, after)

    builder.block = after
    for result, so_far in zip(results, kept, strict=True):
        value = result.incoming(body)
        merged = builder.phi([(turns.first, so_far), (twin, copies.get(value, value))])
        so_far.add_incoming(after, merged)
        result.add_incoming(after, merged)
    turns.close(join)


def _turns_are_faster(builder: Builder, iterations: Value, loop: RowLoop) -> Value:
    """Vectors that only read win unless a few long rows keep the other lanes waiting."""
    iterations = builder.binary("llvm.smin", builder.binary("llvm.smax", iterations, 0), 1 << 20)
    iterations = builder.resize(iterations, I32)
    longest = combined(builder, iterations, "max")
    if loop.writes:
        return builder.compare("sgt", longest, _MANY_ITERATIONS)
    in_turns = combined(builder, builder.add(iterations, _STEPS_FOR_A_TURN), "sum")
    gathers = any(loop.steps.get(each.pointer, 0) is None for each in loop.accesses)
    steps = _STEPS_FOR_A_GATHER if gathers else _STEPS_FOR_A_WALK
    return builder.compare("sgt", builder.mul(longest, steps), in_turns)


def _counter_ends(loop: RowLoop) -> tuple[Value, Value] | None:
    """Where its counter starts, and about where it stops."""
    test = loop.body.terminator.condition if len(loop.body.successors) == 2 else None
    if isinstance(test, Instruction) and test.op == "icmp":
        for counter in (phi for phi in loop.body.phis if loop.steps[phi] == 1 and phi.type in (I32, I64)):
            for tested, bound in (test.operands, test.operands[::-1]):
                if tested in (counter, counter.incoming(loop.body)) and loop.is_invariant(bound):
                    return counter.operands[counter.targets[0] is loop.body], bound
    return None


def _lead_results_through(loop: RowLoop, join: Block) -> list[Instruction]:
    """Gives the phis of `join`, which then are the only users of the loop's values outside it."""
    inside, phis = set[Value](loop.body.instructions), dict[Value, Instruction]()
    for block in (each for each in loop.function.blocks if each is not loop.body and each is not join):
        for user in block.instructions:
            for index, value in enumerate(user.operands):
                if value in inside:
                    if value not in phis:
                        phis[value] = Builder(Block()).phi([(loop.body, value)])
                    user.operands[index] = phis[value]
    join.instructions[:0] = phis.values()
    return join.phis


def _copy_body(loop: RowLoop, before: Block, twin: Block, turns: Turns) -> dict[Value, Instruction]:
    """What cannot be read from one lane stays a vector, which is slow but right."""
    copies: dict[Value, Instruction] = {each: each.copy(each.operands) for each in loop.body.instructions}
    for original in loop.body.instructions:
        copy = copies[original]
        copy.operands = [
            copies.get(each) or (turns.read(each) if is_readable(each) else each) for each in original.operands
        ]
        copy.targets = [turns.first if each is before else twin for each in original.targets]
        twin.instructions.append(copy)
    return copies
