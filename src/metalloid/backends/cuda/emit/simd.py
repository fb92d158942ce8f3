"""Lowers masks, barriers and SIMD-group functions. The whole warp comes to each of them."""

from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.passes.converge import ALL_LANES
from metalloid.backends.cuda.variant import WARP
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewriting
from metalloid.ir.combiners import pairwise_step
from metalloid.ir.model import Instruction, Value, constant
from metalloid.ir.types import I32, I64, VOID

_QUAD = 4


@rewriting
def lower_simd(builder: Builder, instruction: Instruction, warp: Warp) -> Value | None:
    match instruction.op:
        case ops.LANES:
            return warp.lane
        case ops.GANG_ORIGIN:
            return builder.and_(warp.thread, -WARP)
        case ops.ENTRY_MASK:
            return warp.frame.entry_mask
        case ops.MASK:
            return warp.vote(builder, instruction.condition)
        case ops.BLEND:
            return builder.select(warp.is_active(builder, instruction.condition), instruction.yes, instruction.no)
        case ops.THREADGROUP_BARRIER:
            return builder.append("llvm.nvvm.barrier.cta.sync.aligned.all", VOID, constant(I32, 0))
        case ops.YIELD:  # warps run side by side
            return DROP
        case ops.SIMDGROUP_BARRIER | ops.ORDER_LANES:
            return builder.append("llvm.nvvm.bar.warp.sync", VOID, ALL_LANES)
        case ops.SHUFFLE:
            return warp.read(builder, instruction.value, instruction.index)
        case ops.BALLOT:
            votes = builder.and_(instruction.value, warp.is_active(builder, instruction.mask))
            return builder.resize(warp.ballot(builder, votes), I64)
        case ops.COMBINE:
            return _combine(warp, builder, instruction)
    return KEEP


def _combine(warp: Warp, builder: Builder, instruction: Instruction) -> Value:
    """Floats are combined in the same order as on the CPU, so the results have the same bits."""
    combiner, scan, cluster = instruction.combiner, instruction.scan, _QUAD if instruction.in_quads else WARP
    op, identity = pairwise_step(instruction, instruction.type)
    value = builder.select(warp.is_active(builder, instruction.mask), instruction.value, identity)
    distances = [1 << level for level in range(cluster.bit_length() - 1)]

    def from_below(distance: int) -> Value:
        exists = builder.compare("uge", builder.and_(warp.lane, cluster - 1), distance)
        return builder.select(exists, warp.read(builder, value, builder.sub(warp.lane, distance)), identity)

    if scan != "reduce":
        for distance in distances:
            value = builder.binary(op, from_below(distance), value)
        return from_below(1) if scan == "exclusive" else value
    if cluster == WARP and value.type is I32 and combiner != "product" and warp.frame.variant.architecture >= 80:
        return builder.append(f"llvm.nvvm.redux.sync.{combiner.replace('sum', 'add')}", I32, value, ALL_LANES)
    for distance in distances:
        value = builder.binary(op, value, warp.swap(builder, value, distance))
    return value
