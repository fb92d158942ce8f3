"""Decides, once for every mode, where the SIMD-groups of a threadgroup take turns on a CPU.

Each runs on to the next barrier, but for one case, in which all must read a shared result before one reuses its memory:

    barrier;  m = simd_max(shared[lane]);  s = simd_sum(...);  if (lane == 0) shared[group] = s;  barrier;

That is a race, and the checker says so. But released kernels have it, because a GPU runs the SIMD-groups side by side
and the reduction gives the others time to read. Gangs that run from barrier to barrier would always lose it, so they
yield to each other before such a reduction. That changes nothing for a kernel with no race.
"""

from metalloid.analysis.intervals import Intervals
from metalloid.ir import ops
from metalloid.ir.cfg import Loops, postorder
from metalloid.ir.model import Block, Constant, Instruction, Module, Value
from metalloid.ir.types import THREADGROUP

Facts = frozenset[Value | Block]


def order_simdgroups(module: Module, simd_width: int) -> None:
    if not {ops.THREADGROUP_BARRIER, ops.COMBINE} <= {each.op for each in module.kernel.instructions()}:
        return
    intervals = Intervals(module.kernel)
    graph, loops = intervals.graph, Loops(intervals.graph)

    def arrays(access: Instruction, writes: bool) -> Facts:
        touches = intervals.touches(access) if access.op in ("load", "store") else ()
        return frozenset(each.origin for each in touches if each.space == THREADGROUP and each.writes == writes)

    def note_write(later: Facts, instruction: Instruction, block: Block) -> Facts:
        """What is written before the next barrier, and the blocks of those barriers."""
        return frozenset({block}) if instruction.op == ops.THREADGROUP_BARRIER else later | arrays(instruction, True)

    def note_read(read: Facts, instruction: Instruction, _: Block) -> Facts:
        if instruction.op == ops.THREADGROUP_BARRIER:
            return frozenset()
        found = arrays(instruction, False)
        return read | found if found and _is_alike(instruction.pointer, simd_width) else read

    ahead, behind = intervals.flow(note_write, backwards=True), intervals.flow(note_read)
    barriers = {
        block for block in graph.order if any(each.op == ops.THREADGROUP_BARRIER for each in block.instructions)
    }

    def must_yield(read: Facts, instruction: Instruction, block: Block) -> bool:
        if instruction.op != ops.COMBINE or read.isdisjoint(ahead[instruction]):
            return False
        # Where only some SIMD-groups come, or each works by itself for long, it would only cost time.
        all_come = all(graph.dominates(block, each) for each in ahead[instruction] if isinstance(each, Block))
        return all_come and not ((loop := loops.innermost[block]) and barriers.isdisjoint(loop.blocks))

    for block in graph.order:
        read, instructions, block.instructions = behind[block.instructions[0]], block.instructions, []
        for instruction in instructions:
            if must_yield(read, instruction, block):
                block.instructions.append(Instruction(ops.YIELD, site=instruction.site))
                read = frozenset()
            block.instructions.append(instruction)
            read = note_read(read, instruction, block)


def _is_alike(address: Value, simd_width: int) -> bool:
    """Whether it seems to be the same in every SIMD-group."""

    def inputs(value: Value) -> list[Value]:
        if not isinstance(value, Instruction):
            return []
        if value.op == "phi" and any(isinstance(each, Constant) for each in value.operands):
            return []
        if value.op in ("and", "urem", "srem") and isinstance(by := value.right, Constant):
            return [] if by.bits + (value.op == "and") <= simd_width else value.operands
        return value.operands

    sources = (each for each in postorder(address, inputs) if isinstance(each, Instruction))
    return not any(each.op in (ops.LOCAL_ID, ops.THREAD_INDEX) for each in sources)
