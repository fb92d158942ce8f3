"""Moves an element of a local variable. Each word of it lies beside the same word of the other lanes, as one vector."""

from metalloid.backends.cpu.abi import WORD
from metalloid.backends.cpu.emit.gang import Gang
from metalloid.ir.model import Value, constant
from metalloid.ir.types import I32, I64, Vector, integer

MAX_SEARCHED_BYTES = 64
"""Where offsets differ, visiting every word of so small a variable is faster than a gather."""


class ThreadMemory:
    """`offset` is one for all lanes, or a vector of them for an element of at most a word."""

    def __init__(self, gang: Gang, variable: Value, length: int, offset: Value, size: int) -> None:
        builder = gang.builder
        self.gang = gang
        self.size = size
        self.words = gang.lanes_of(I32)
        self.offsets = offset if isinstance(offset.type, Vector) else None
        count, shift = -(-size // WORD), builder.mul(builder.and_(builder.resize(offset, I32), max(WORD - size, 0)), 8)
        if isinstance(offset.type, Vector):
            count, self.shift = -(-length // WORD), shift
        else:
            variable = builder.offset(variable, builder.mul(builder.and_(offset, -WORD), gang.width))
            self.shift = gang.splat(shift)
        self.rows = [builder.offset(variable, number * self.words.size) for number in range(count)]
        self.held = [builder.load(self.words, row) for row in self.rows]

    def load(self) -> list[Value]:
        builder = self.gang.builder
        words, bit = list[Value](self.held), WORD
        while self.offsets and len(words) > 1:  # Each bit of the offsets halves the rows.
            is_odd = builder.compare("ne", builder.and_(self.offsets, bit), 0)
            pairs = (words[at : at + 2] for at in range(0, len(words), 2))
            words, bit = [builder.select(is_odd, pair[-1], pair[0]) for pair in pairs], 2 * bit
        word = words[0]
        low = builder.resize(builder.binary("lshr", word, self.shift), integer(8 * self.size))
        if self.size <= WORD:
            return [low]
        return [builder.or_(low, builder.binary("shl", builder.resize(self.held[1], I64), 32))]

    def store(self, bits: Value, mask: Value) -> list[Value]:
        gang, builder = self.gang, self.gang.builder
        rows = self.offsets and gang.blend(mask, builder.and_(self.offsets, -WORD), constant(self.words, -1))
        for number, (row, held) in enumerate(zip(self.rows, self.held, strict=True)):
            word = builder.resize(bits if rows else builder.binary("lshr", bits, 32 * number), I32)
            if self.size < WORD:
                others = builder.not_(builder.binary("shl", constant(self.words, (1 << 8 * self.size) - 1), self.shift))
                word = builder.or_(builder.and_(held, others), builder.binary("shl", word, self.shift))
            lanes = gang.mask_of(builder.compare("eq", rows, WORD * number)) if rows else mask
            # LLVM would mask the store, which then forwards to no load, and crawls on an untouched page.
            builder.store(gang.blend(lanes, word, gang.fenced(held)), row)
        return []
