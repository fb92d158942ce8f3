"""Moves lanes whose addresses follow no pattern, by the processor's gathers and scatters.

That is several times as fast as a call of `lanes.c`, but slow to compile, so a kernel gets only so many.
"""

from collections.abc import Sequence

from metalloid.backends.cpu.emit.gang import Gang
from metalloid.backends.cpu.layout import WORD
from metalloid.backends.cpu.passes.group_accesses import Access
from metalloid.ir.model import TRUE, Value, constant
from metalloid.ir.types import I1, I8, I32, PTR, VOID, integer

_MAX_ELEMENTS = 4
_MAX_LANES_A_KERNEL = 512

# Offsets are 32 bits wide here. Each of their two parts stays below this, and so the sum cannot wrap around.
_REACH = 1 << 30


def may_gather(gang: Gang, access: Access) -> bool:
    """If so, the access is charged to the kernel's budget."""
    lanes = gang.gathered_lanes + gang.width * len(access.deltas)
    if access.size < WORD or len(access.deltas) > _MAX_ELEMENTS or lanes > _MAX_LANES_A_KERNEL:
        return False
    gang.gathered_lanes = lanes
    return True


class Gather:
    """Building it emits the offsets, and the test of whether all active lanes may use them."""

    def __init__(self, gang: Gang, access: Access, base: Value, index: Value, mask: Value, limit: Value) -> None:
        self.gang = gang
        self.access = access
        self.mask = mask
        builder = gang.builder
        is_near: Value = TRUE
        if index.type.bits > 32:
            wide = builder.add(gang.vector(base), builder.mul(gang.vector(index), access.scale))
            self.offsets = builder.resize(wide, I32)
            self._is_exact = builder.compare("ult", wide, _REACH)
        else:
            indices = builder.resize(gang.vector(index), I32, access.is_signed)
            start = gang.splat(builder.resize(gang.scalar(base), I32))
            steps = gang.constants(I32, gang.divergence[base].pattern or [0] * gang.width)
            self.offsets = builder.add(builder.add(builder.mul(indices, access.scale), steps), start)
            reach = _REACH // max(abs(access.scale), 1)
            self._is_exact = builder.compare(
                "ult", builder.add(indices, reach * access.is_signed), reach << access.is_signed
            )
            is_near = builder.compare("ult", builder.add(gang.scalar(base), _REACH), 2 * _REACH)
        end = builder.binary("llvm.umin", builder.binary("llvm.usub.sat", limit, access.span - 1), _REACH)
        self._end = builder.resize(builder.select(is_near, end, 0), I32)

    def is_possible(self, alignment: int = 1) -> Value:
        gang, builder = self.gang, self.gang.builder
        is_fine = builder.and_(self._is_exact, builder.compare("ult", self.offsets, gang.splat(self._end)))
        if alignment > 1:
            is_fine = builder.and_(is_fine, builder.compare("eq", builder.and_(self.offsets, alignment - 1), 0))
        return builder.compare("eq", builder.and_(self.mask, builder.not_(gang.mask_of(is_fine))), 0)

    def interleave(self) -> None:
        """Turns offsets of words in a local variable into those of thread memory."""
        gang, builder = self.gang, self.gang.builder
        own_words = gang.constants(I32, range(0, WORD * gang.width, WORD))
        self.offsets = builder.add(builder.mul(self.offsets, gang.width), own_words)

    def load(self, memory: Value) -> list[Value]:
        """Idle lanes read the object's start, since a gather with no mask needs no branches on any processor."""
        gang = self.gang
        type_ = gang.lanes_of(integer(8 * self.access.size))
        offsets = gang.blend(self.mask, self.offsets, constant(self.offsets.type, 0))
        everywhere, blank = constant(gang.lanes_of(I1), 1), constant(type_, 0)
        addresses = (self._addresses(memory, offsets, delta) for delta in self.access.deltas)
        return [gang.builder.append("llvm.masked.gather", type_, each, everywhere, blank) for each in addresses]

    def store(self, memory: Value, values: Sequence[Value]) -> list[Value]:
        builder = self.gang.builder
        active = builder.bitcast(self.mask, self.gang.lanes_of(I1))
        for value, delta in zip(values, self.access.deltas, strict=True):
            builder.append("llvm.masked.scatter", VOID, value, self._addresses(memory, self.offsets, delta), active)
        return []

    def _addresses(self, memory: Value, offsets: Value, delta: int) -> Value:
        builder = self.gang.builder
        return builder.append(
            "getelementptr", self.gang.lanes_of(PTR), builder.offset(memory, delta), offsets, detail=I8
        )
