"""Brings accesses together, so that one test guards many of them and neighbours can share a wide instruction.

A guard is a branch, and NVIDIA's compiler moves no load across one. Loads that each had their own would wait for memory
one after another. So within a block loads move up to the first of their batch, and stores move down to the last.
"""

from collections.abc import Callable, Hashable

from metalloid.analysis.sums import Sums
from metalloid.ir import ops
from metalloid.ir.model import Function, Instruction, Value

Batch = list[Instruction]
MemoryOf = Callable[[Value], Hashable | None]
"""Objects in different memories cannot overlap. None stands for any."""

MOST_BYTES = 256
"""Of a batch's values, which are all in registers at once."""


def batch_accesses(function: Function, sums: Sums, memory_of: MemoryOf) -> list[Batch]:
    """Every load and store is in one batch, whose members now follow each other and have one mask."""
    batches: list[Batch] = []
    for block in function.blocks:
        block.instructions = _raise_loads(block.instructions, sums, memory_of, batches)
        block.instructions = _sink_stores(block.instructions, sums, memory_of, batches)
    return batches


def _leaves_memory_alone(instruction: Instruction) -> bool:
    return instruction.op.is_removable and instruction.op not in (ops.TILE_MULTIPLY, ops.ENTRY_MASK)


def _is_plain(instruction: Instruction, op: str) -> bool:
    return instruction.op == op and "volatile" not in instruction.flags


def _has_room(batch: Batch, access: Instruction) -> bool:
    same_mask = batch[0].mask is access.mask
    return same_mask and sum(each.accessed_type.size for each in (*batch, access)) <= MOST_BYTES


def _may_overlap(first: Hashable | None, second: Hashable | None) -> bool:
    return first is None or second is None or first == second


def _raise_loads(
    instructions: list[Instruction], sums: Sums, memory_of: MemoryOf, batches: list[Batch]
) -> list[Instruction]:
    before: list[Instruction] = []
    batch: Batch = []
    after: dict[Value, Instruction] = {}
    """The open batch, and all that has to stay behind it."""
    obstacles: list[Instruction] = []

    def may_pass(load: Instruction, other: Instruction) -> bool:
        if not _is_plain(other, ops.STORE):
            return False
        return not _may_overlap(memory_of(load.object), memory_of(other.object)) or are_apart(sums, load, other)

    for each in instructions:
        is_free = not any(operand in after for operand in each.operands)
        if _is_plain(each, ops.LOAD):
            if batch and is_free and _has_room(batch, each) and all(may_pass(each, other) for other in obstacles):
                batch.append(each)
            else:
                before += _batch_first(batch, after)
                batch, after, obstacles = [each], {}, []
                batches.append(batch)
            after[each] = each
        elif not batch or (is_free and each.op.is_pure):
            before.append(each)
        else:
            after[each] = each
            obstacles += [each] * (not _leaves_memory_alone(each))
        if each.op == ops.LOAD and not _is_plain(each, ops.LOAD):
            batches.append([each])
    return before + _batch_first(batch, after)


def _batch_first(batch: Batch, after: dict[Value, Instruction]) -> list[Instruction]:
    members = set(batch)
    return batch + [each for each in after.values() if each not in members]


def _sink_stores(
    instructions: list[Instruction], sums: Sums, memory_of: MemoryOf, batches: list[Batch]
) -> list[Instruction]:
    """Stores of a batch lie at known distances and do not overlap, so their order does not matter."""
    mine: list[Batch] = []
    open_: dict[Hashable | None, Batch] = {}
    for each in instructions:
        if _leaves_memory_alone(each):
            continue
        is_plain = _is_plain(each, ops.STORE) or _is_plain(each, ops.LOAD)
        memory = memory_of(each.object) if is_plain else None
        batch = open_.get(memory) if _is_plain(each, ops.STORE) else None
        open_ = {other: stores for other, stores in open_.items() if not _may_overlap(memory, other)}
        if each.op == ops.STORE:
            if not (batch and _has_room(batch, each) and all(are_apart(sums, each, other) for other in batch)):
                mine.append(batch := [])
            batch.append(each)
            if is_plain:
                open_[memory] = batch
    batches += mine
    ends = {batch[-1]: batch for batch in mine}
    return [moved for each in instructions for moved in (ends.get(each, ()) if each.op == ops.STORE else (each,))]


def are_apart(sums: Sums, first: Instruction, second: Instruction) -> bool:
    one, other = sums[first.offset], sums[second.offset]
    if first.object is not second.object or one.terms != other.terms:
        return False
    return not -first.accessed_type.size < one.constant - other.constant < second.accessed_type.size
