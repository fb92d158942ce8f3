"""Lets every SIMD-group read a shared result before one of them reuses its memory.

    barrier;  m = simd_max(shared[lane]);  s = simd_sum(...);  if (lane == 0) shared[group] = s;  barrier;

That is a race, and the checker says so. But released kernels have it, because a GPU runs the SIMD-groups side by side
and the reduction gives the others time to read. Gangs that run from barrier to barrier would always lose it, so here
they wait for each other before such a reduction. A wait changes nothing for a kernel with no race.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from metalloid.analysis.provenance import Provenance
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import TRUE, Block, Constant, Function, Instruction, Value, constant
from metalloid.ir.types import I64, THREADGROUP, VOID, Pointer

Facts = frozenset[Value | Block]

_BARRIER = ops.THREADGROUP_BARRIER
_REDUCTIONS = (ops.COMBINE,)
_MAX_DEPTH = 8


def let_readers_finish(function: Function, simd_width: int) -> None:
    used = {each.op for each in function.instructions()}
    if _BARRIER not in used or used.isdisjoint(_REDUCTIONS):
        return
    graph, provenance = Graph(function.blocks[0]), Provenance(function)

    def objects(access: Instruction) -> Facts:
        pointer = access.operands[-1]
        is_shared = isinstance(pointer.type, Pointer) and pointer.type.space == THREADGROUP
        return provenance[pointer] if is_shared else frozenset()

    def note_write(later: Facts, instruction: Instruction, block: Block) -> Facts:
        """What is written before the next barrier, and the blocks of those barriers."""
        if instruction.op == _BARRIER:
            return frozenset({block})
        return later | objects(instruction) if instruction.op == "store" else later

    backwards = [(block, block.instructions[::-1]) for block in reversed(graph.order)]
    ahead = _flow(backwards, {block: block.successors for block in graph.order}, note_write)
    loops = Loops(graph)
    with_barriers = {block for block in graph.order if any(each.op == _BARRIER for each in block.instructions)}
    lacks_barrier = {loop.header for loop in loops.all if with_barriers.isdisjoint(loop.blocks)}

    def must_wait(read: Facts, instruction: Instruction, block: Block) -> bool:
        if instruction.op not in _REDUCTIONS or read.isdisjoint(ahead[instruction]):
            return False
        # Where only some SIMD-groups come, or each works by itself for long, waiting would only cost time.
        all_come = all(graph.dominates(block, each) for each in ahead[instruction] if isinstance(each, Block))
        return all_come and not ((loop := loops.innermost[block]) and loop.header in lacks_barrier)

    def note_read(read: Facts, instruction: Instruction, _: Block) -> Facts:
        if instruction.op == _BARRIER:
            return frozenset()
        is_read_by_all = instruction.op == "load" and _is_alike(instruction.operands[0], simd_width)
        return read | objects(instruction) if is_read_by_all else read

    behind = _flow([(block, block.instructions) for block in graph.order], graph.predecessors, note_read)
    for block in graph.order:
        read, instructions, block.instructions = behind[block.instructions[0]], block.instructions, []
        for instruction in instructions:
            if must_wait(read, instruction, block):
                block.instructions.append(Instruction(ops.WAIT, VOID, [TRUE, constant(I64, 0)], site=instruction.site))
                read = frozenset()
            block.instructions.append(instruction)
            read = note_read(read, instruction, block)


def _flow(
    blocks: Sequence[tuple[Block, Sequence[Instruction]]],
    sources: Mapping[Block, Iterable[Block]],
    step: Callable[[Facts, Instruction, Block], Facts],
) -> dict[Instruction, Facts]:
    """What may hold as the walk comes to each instruction."""
    found: dict[Instruction, Facts] = {}
    ends: dict[Block, Facts] = {block: frozenset() for block, _ in blocks}
    changed = True
    while changed:
        changed = False
        for block, instructions in blocks:
            facts = frozenset[Value | Block]().union(*(ends[each] for each in sources[block]))
            for instruction in instructions:
                found[instruction], facts = facts, step(facts, instruction, block)
            changed |= facts != ends[block]
            ends[block] = facts
    return found


def _is_alike(value: Value, simd_width: int, depth: int = 0) -> bool:
    """Whether it seems to be the same in every SIMD-group."""
    if not isinstance(value, Instruction):
        return True
    if value.op == "phi":
        return any(isinstance(each, Constant) for each in value.operands)
    if value.op == "and" and isinstance(mask := value.operands[1], Constant) and mask.bits < simd_width:
        return True
    if value.op in (ops.LOCAL_ID, ops.THREAD_INDEX) or depth == _MAX_DEPTH:
        return False
    return all(_is_alike(each, simd_width, depth + 1) for each in value.operands)
