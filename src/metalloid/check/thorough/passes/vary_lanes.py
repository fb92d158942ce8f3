"""Switches for what SIMD-groups do: their order, and the reductions and votes whose data may get lost."""

from collections.abc import Callable

from metalloid.backends.cpu.placement import GangPlacement
from metalloid.backends.cpu.variant import Variant
from metalloid.check.passes.context import as_bits, candidates, changes_nothing, threadgroup_objects
from metalloid.check.passes.taint import is_non_finite
from metalloid.check.thorough.passes.board import Board, closure
from metalloid.check.thorough.switches import FIRST_GANG, LATER_GANGS, Switch, Word
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Block, Constant, Function, Instruction, Value, constant
from metalloid.ir.types import Float
from metalloid.passes.place_threads import LANE_AXIS

_HUGE = 0x7149_72CA
"""As a float, as an integer, and in its low half as a half."""
_ADDING = ("add", "fadd", "llvm.maxnum", "llvm.smax", "llvm.umax")


def list_atomics(function: Function, board: Board) -> None:
    """Without an atomic operation whose effect depends on the order, only a race could show it."""
    users = function.users()
    for each in function.instructions():
        if each.op != ops.ATOMIC:
            continue
        if (users[each] and each.detail != "store") or (
            each.detail in ("fadd", "xchg", "store") and not changes_nothing(each)
        ):
            objects = tuple(sorted(number for number in candidates(each.object) or () if isinstance(number, int)))
            board.add(Switch("atomic", each.site, each.detail, objects))


def reverse_gangs(function: Function, board: Board, variant: Variant) -> None:
    placement = GangPlacement(variant)

    def rule(builder: Builder, each: Instruction) -> Value | None:
        if each.op != ops.GANG_ORIGIN:
            return KEEP
        placement.builder = builder
        builder.block.instructions.append(origin := each.copy(each.operands))
        is_index = each.axis == LANE_AXIS
        size = placement.thread_count() if is_index else placement.size(each.axis)
        last = builder.and_(builder.sub(size, 1), -(variant.width if is_index else placement.extent[each.axis]))
        return builder.select(board.is_on(builder, Switch("order", None)), builder.sub(last, origin), origin)

    if any(each.cause == "atomic" for each in board.switches):
        rewrite(function, rule)


def vary_reductions(kernel: Function, board: Board, variant: Variant) -> None:
    _Reductions(kernel, board, variant).run()


class _Reductions:
    def __init__(self, kernel: Function, board: Board, variant: Variant) -> None:
        self.kernel, self.board, self.width = kernel, board, variant.width
        self.placement, self.users = GangPlacement(variant), kernel.users()
        self.on_chip = threadgroup_objects(board.objects)
        self.loops = Loops(Graph(kernel.blocks[0])).innermost
        self.picks_a_gang = any(map(self.picks_by_position, kernel.instructions()))

    def run(self) -> None:
        homes = {each: block for block in self.kernel.blocks for each in block.instructions}
        # All is decided before anything is replaced.
        plans = {each: plan for each, block in homes.items() if (plan := self.choose(each, block))}

        def rule(builder: Builder, each: Instruction) -> Value | None:
            if each not in plans:
                return KEEP
            self.placement.builder = builder
            builder.block.instructions.append(result := each.copy(each.operands))
            return plans[each](builder, result)

        rewrite(self.kernel, rule)

    def choose(self, each: Instruction, block: Block) -> Callable[[Builder, Instruction], Value] | None:
        if each.op == ops.BALLOT:
            return self.watch_vote if self.is_cut_short(each) else None
        is_reduction = each.op == ops.COMBINE and each.scan == "reduce" and not each.in_quads
        if not (is_reduction or (each.op == ops.SHUFFLE and self.is_added(each))):
            return None
        sources = self.sources(each.value)
        is_own, is_shared = any(map(self.is_own, sources)), any(map(self.reads_on_chip, sources))
        if is_own and not is_shared and self.picks_a_gang:
            return self.spoil
        loop = self.loops[block]
        is_in_step = not loop or any(i.op == ops.THREADGROUP_BARRIER for part in loop.blocks for i in part.instructions)
        return self.complete if is_reduction and is_shared and not is_own and is_in_step else None

    def sources(self, value: Value) -> set[Instruction]:
        """All that it follows from, but for what a remainder makes the same in every SIMD-group."""

        def inputs(each: Instruction) -> list[Value]:
            is_remainder = each.op in ("and", "urem", "srem") and isinstance(by := each.right, Constant)
            is_lane = is_remainder and isinstance(by, Constant) and by.bits + (each.op == "and") <= self.width
            is_position = is_lane and all(part.op.is_pure for part in closure([each], lambda part: part.operands))
            return [] if is_position else each.operands

        return closure([value], inputs)

    def is_own(self, each: Instruction) -> bool:
        """Whether it may differ between SIMD-groups, whatever its operands."""
        return each.op in (ops.GANG_ORIGIN, ops.ATOMIC, ops.GET) or (each.op == ops.LOAD and "private" in each.flags)

    def reads_on_chip(self, each: Instruction) -> bool:
        return each.op == ops.LOAD and bool((candidates(each.object) or set()) & self.on_chip)

    def picks_by_position(self, test: Instruction) -> bool:
        """As `if (index == 0)` does, whatever the data's size."""
        if test.op != "icmp" or not isinstance(test.right, Constant) or test.right.bits > self.width:
            return False
        kinds = {each.op for each in self.sources(test.left)}
        return ops.GANG_ORIGIN in kinds and all(op.is_pure for op in kinds)

    def is_added(self, shuffle: Instruction) -> bool:
        copies = closure(
            [shuffle],
            lambda each: (user for user in self.users[each] if user.op in ("bitcast", "trunc", "llvm.canonicalize")),
        )
        return any(user.op in _ADDING for each in copies for user in self.users[each])

    def is_cut_short(self, ballot: Instruction) -> bool:
        def takes_low_half(user: Instruction) -> bool:
            is_mask = user.op == "and" and isinstance(user.right, Constant) and user.right.bits == 2**32 - 1
            return is_mask or (user.op == "trunc" and user.type.bits == 32)

        is_written = self.board.written.has(ballot, "simd_ballot", "simd_active_threads_mask")
        return self.width > 32 and is_written and all(map(takes_low_half, self.users[ballot]))

    def watch_vote(self, builder: Builder, ballot: Instruction) -> Value:
        number = self.board.add(Switch("vote", ballot.site))
        self.board.witness(builder, number, builder.compare("uge", ballot, 2**32))
        return ballot

    def spoil(self, builder: Builder, result: Instruction) -> Value:
        """Replaces a result that holds data, in the first SIMD-group or in the others, by one that would show."""
        number, bits = self.board.add(Switch("unused", result.site)), as_bits(builder, result)
        own = builder.select(
            builder.compare("eq", self.placement.first_lane(), 0), constant(bits.type, FIRST_GANG), LATER_GANGS
        )
        is_chosen = builder.and_(
            builder.compare("eq", self.board.read(builder, number), own), builder.compare("ne", bits, 0)
        )
        if isinstance(result.type, Float):
            is_chosen = builder.and_(is_chosen, builder.not_(is_non_finite(builder, result)))
        self.board.witness(builder, number, is_chosen)
        combiner = result.combiner if result.op == ops.COMBINE else ""
        extreme = {"min": _HUGE | 1 << 31, "umin": 0}.get(combiner, _HUGE)
        return builder.bitcast(builder.select(builder.not_(is_chosen), bits, extreme), result.type)

    def complete(self, builder: Builder, result: Instruction) -> Value:
        """All SIMD-groups reduce the same data here, so one that lacks lanes can take the first one's result."""
        number, bits = self.board.add(Switch("short", result.site), is_shared=False), as_bits(builder, result)
        start = self.placement.first_lane()
        self.board.write(builder, number, Word.SCRATCH, bits, builder.compare("eq", start, 0))
        is_short = builder.compare("ult", builder.sub(self.placement.thread_count(), start), self.width)
        is_chosen = builder.and_(is_short, builder.compare("ne", self.board.read(builder, number), 0))
        return builder.bitcast(
            builder.select(is_chosen, self.board.read(builder, number, Word.SCRATCH), bits), result.type
        )
