"""Puts a SIMD-group barrier where a kernel may count on lock step instead of one.

Apple's lanes run in lock step, so one of them may read or overwrite what another has just written to threadgroup
memory. NVIDIA's threads may drift apart, and its compiler reorders what looks independent. Where they have stayed
together, the barrier costs nothing.
"""

from collections.abc import Collection
from functools import cache

from metalloid.analysis.intervals import BARRIERS
from metalloid.analysis.shape import Pattern
from metalloid.analysis.sums import Sums
from metalloid.analysis.uniformity import Uniformity
from metalloid.analysis.waiting import waiting_loops
from metalloid.backends.cuda.variant import WARP
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loop, Loops
from metalloid.ir.model import Block, Constant, Function, Instruction, Module, Value, constant
from metalloid.ir.types import I32, VOID


def keep_lock_step(module: Module, threadgroup_objects: set[int]) -> None:
    """Control flow must be canonical."""
    # Left to itself, a warp may keep spinning on a lock and never let the lane that holds it go on.
    for _, loop, watcher in list(waiting_loops(module)):
        loop.header.instructions.insert(len(loop.header.phis), _barrier(watcher))
    for function in module.functions:
        _order_accesses(function, threadgroup_objects)


def _barrier(cause: Instruction) -> Instruction:
    return Instruction(ops.SIMDGROUP_BARRIER, VOID, [constant(I32, 0)], site=cause.site)


def _order_accesses(function: Function, threadgroup_objects: set[int]) -> None:
    graph, uniformity, sums = Graph(function.blocks[0]), Uniformity(function, WARP), Sums(ignore_wraps=True)
    crowded = {block for block, loop in Loops(graph).innermost.items() if loop and _takes_short_steps(loop)}

    def is_shared(access: Instruction) -> bool:
        object_ = access.object
        return object_.bits in threadgroup_objects if isinstance(object_, Constant) else "private" not in access.flags

    def may_share(access: Instruction, objects: Collection[Value]) -> bool:
        is_known = isinstance(access.object, Constant)
        return any(each is access.object or not (is_known and isinstance(each, Constant)) for each in objects)

    def may_see(load: Instruction, store: Instruction) -> bool:
        """Whether a lane may read what another has stored."""
        read, written, pattern = sums[load.offset], sums[store.offset], uniformity[load.offset].pattern
        if load.object is not store.object:
            return may_share(load, [store.object])
        if read.terms != written.terms or pattern is None:
            return True
        gap = written.constant - read.constant
        return not _distances(pattern).isdisjoint(range(gap + 1 - load.type.size, gap + store.value.type.size))

    def walk(block: Block, written: set[Value]) -> tuple[list[Instruction], set[Value]]:
        """Takes and gives the objects in threadgroup memory that may have been written since the last barrier."""
        instructions, stores = [], list[Instruction]()
        for each in block.instructions:
            needs_barrier = "volatile" in each.flags and "private" not in each.flags
            if each.op == ops.LOAD and is_shared(each):
                needs_barrier |= may_share(each, written) or any(may_see(each, store) for store in stores)
            elif each.op == ops.STORE and is_shared(each):
                needs_barrier |= may_share(each, written) and block in crowded
            if needs_barrier:
                instructions.append(_barrier(each))
            if needs_barrier or each.op in (*BARRIERS, ops.ORDER_LANES):
                written, stores = set(), []
            if each.op == ops.STORE and is_shared(each):
                stores.append(each)
            instructions.append(each)
        return instructions, written | {store.object for store in stores}

    before = {block: set[Value]() for block in graph.order}
    known = -1
    while known < (count := sum(map(len, before.values()))):
        known = count
        for block in graph.order:
            _, written = walk(block, before[block])
            for successor in block.successors:
                before[successor] |= written
    for block in graph.order:
        block.instructions, _ = walk(block, before[block])


@cache
def _distances(pattern: Pattern) -> frozenset[int]:
    """Between the offsets of any two lanes."""
    steps = pattern or (0, 0)
    return frozenset(a - b for i, a in enumerate(steps) for j, b in enumerate(steps) if i != j)


def _takes_short_steps(loop: Loop) -> bool:
    """In `for (i = lane; i < n; i += 8)`, a lane comes to where another has been."""
    for phi in loop.header.phis:
        match phi.incoming(loop.latches[0]):
            case Instruction(op="add", operands=[counter, Constant() as step]) if counter is phi:
                if abs(step.signed) < WARP and not any(isinstance(each, Constant) for each in phi.operands):
                    return True
    return False
