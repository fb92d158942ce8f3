"""Lowers loads and stores. A batch takes the first of three ways that its tests allow:

    wide       neighbours share instructions of up to 16 bytes
    single     each access by itself, if the addresses turn out not to be aligned for that
    slow path  through a support routine, which reports what is out of bounds and moves the rest byte by byte

An access that is misaligned or outside the GPU's memory would end the whole context. With guards, none is ever made.
"""

from collections.abc import Callable, Sequence

from metalloid.backends.cuda.emit.clusters import Cluster, OffsetFacts, Piece
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.slow_path import move_by_slow_path
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.passes.batch_accesses import Batch, batch_accesses
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import TRUE, Instruction, Value, constant
from metalloid.ir.types import I32, I64, Type, Vector, align_up, integer, vector

_WORD = 4


def lower_memory(table: ObjectTable, warp: Warp, offset_facts: OffsetFacts) -> None:
    batches = {batch[0]: batch for batch in batch_accesses(table.frame.function, offset_facts.sums, table.memory_of)}
    loaded: dict[Value, Value] = {}

    def rule(builder: Builder, access: Instruction) -> Value | None:
        if access in batches:
            transfer = _MemoryAccess(table, builder, batches[access], offset_facts)
            loaded.update(transfer.emit(warp.is_active(builder, access.mask)))
        return DROP if access.op in (ops.LOAD, ops.STORE) else KEEP

    rewrite(table.frame.function, rule)
    table.frame.function.substitute(loaded)


def _carrier(piece: Piece) -> Type:
    """The type in which a piece moves."""
    if len(piece.members) == 1:
        return piece.members[0][1].accessed_type
    return integer(8 * piece.size) if piece.size <= _WORD else vector(I32, piece.size // _WORD)


class _MemoryAccess:
    def __init__(self, table: ObjectTable, builder: Builder, batch: Batch, offset_facts: OffsetFacts) -> None:
        self.frame = table.frame
        self.builder = builder
        self.writes = batch[0].op == ops.STORE
        self.offset_facts = offset_facts
        related = offset_facts.sums.related(batch)
        self.clusters = [Cluster(each, table.extent(builder, each[0].object), offset_facts) for each in related]
        self.pieces = [(cluster, piece) for cluster in self.clusters for piece in cluster.pieces]

    def emit(self, is_active: Value) -> dict[Value, Value]:
        """Gives the value of each load."""
        loads = [] if self.writes else [piece for _, piece in self.pieces]

        def nothing() -> list[Value]:
            return [word for piece in loads for word in self.pack(piece, lambda each: constant(each.type, 0))]

        words = iter(self.builder.choose(is_active, self.tested, nothing))
        values: dict[Value, Value] = {}
        for piece in loads:
            values |= self.unpack(piece, [next(words) for _ in range(self.word_count(piece))])
        return values

    def tested(self) -> Sequence[Value]:
        builder, frame = self.builder, self.frame
        safety, hopes = [], []
        for cluster in self.clusters:
            if frame.variant.guards and not cluster.is_safe:
                safety.append(cluster.is_inside(builder, cluster.offset, self.writes))
                safety.append(cluster.is_aligned(builder, cluster.offset, cluster.singles))
            merged = [piece for piece in cluster.pieces if len(piece.members) > 1]
            hopes.append(cluster.is_aligned(builder, cluster.offset, merged))
        is_safe, is_wide = builder.all(safety), builder.all(hopes)
        starts = {cluster: builder.offset(cluster.extent.base, cluster.offset) for cluster in self.clusters}

        def wide() -> list[Value]:
            return self.move([builder.offset(starts[cluster], piece.distance) for cluster, piece in self.pieces])

        def otherwise() -> Sequence[Value]:
            if is_wide is TRUE:
                return self.slow_path()
            return builder.choose(is_safe, lambda: self.single(starts), self.slow_path, likely=True)

        return builder.choose(builder.and_(is_safe, is_wide), wide, otherwise, likely=True)

    def move(self, addresses: list[Value]) -> list[Value]:
        """Each piece in one instruction. Gives the words that were read."""
        builder, words = self.builder, list[Value]()
        for (_, piece), address in zip(self.pieces, addresses, strict=True):
            type_ = _carrier(piece)
            if self.writes:
                value, *others = self.pack(piece, lambda each: each.value)
                if others:
                    parts, value = enumerate((value, *others)), constant(type_, 0)
                    for index, part in parts:
                        value = builder.append("insertelement", type_, value, part, constant(I32, index))
                move = builder.store(value, address, piece.size)
            else:
                move = builder.load(type_, address, piece.size)
                words += [builder.lane(move, n) for n in range(type_.count)] if isinstance(type_, Vector) else [move]
            move.flags = ("volatile",) * ("volatile" in piece.members[0][1].flags)
        return words

    def single(self, starts: dict[Cluster, Value]) -> list[Value]:
        builder, loaded = self.builder, dict[Instruction, Value]()
        for cluster, piece in self.pieces:
            for distance, access in piece.members:
                address = builder.offset(starts[cluster], distance)
                if self.writes:
                    builder.store(access.value, address)
                else:
                    loaded[access] = builder.load(access.type, address)
        return [word for _, piece in self.pieces if loaded for word in self.pack(piece, loaded.__getitem__)]

    def slow_path(self) -> list[Value]:
        starts, places, end = [], dict[Instruction, int](), 0
        for _, piece in self.pieces:
            starts.append(start := align_up(end, piece.size))
            places |= {access: start + distance - piece.distance for distance, access in piece.members}
            end = start + piece.size
        values = self.frame.reserve_values(self.builder, end)
        addresses = [self.builder.offset(values, start) for start in starts]
        if self.writes:
            self.move(addresses)
        for cluster in self.clusters:
            move_by_slow_path(self.frame, self.builder, cluster, self.offset_facts.exact_sums, places)
        return [] if self.writes else self.move(addresses)

    @staticmethod
    def word_count(piece: Piece) -> int:
        return 1 if len(piece.members) == 1 else max(piece.size // _WORD, 1)

    def pack(self, piece: Piece, value_of: Callable[[Instruction], Value]) -> list[Value]:
        """The words of a piece. It is they that meet after a test, so halves that are used in pairs stay in pairs."""
        builder = self.builder
        if len(piece.members) == 1:
            return [value_of(piece.members[0][1])]
        word = integer(8 * min(piece.size, _WORD))
        words: list[Value] = [constant(word, 0)] * self.word_count(piece)
        for distance, access in piece.members:
            size, (index, byte) = access.accessed_type.size, divmod(distance - piece.distance, _WORD)
            bits = builder.bitcast(value_of(access), integer(8 * size))
            for step in range(max(size // _WORD, 1)):
                part = builder.resize(builder.binary("lshr", bits, 32 * step), word)
                words[index + step] = builder.or_(words[index + step], builder.binary("shl", part, 8 * byte))
        return words

    def unpack(self, piece: Piece, words: list[Value]) -> dict[Value, Value]:
        builder = self.builder
        if len(piece.members) == 1:
            return {piece.members[0][1]: words[0]}
        values: dict[Value, Value] = {}
        for distance, access in piece.members:
            size, (index, byte) = access.type.size, divmod(distance - piece.distance, _WORD)
            bits = builder.resize(builder.binary("lshr", words[index], 8 * byte), integer(8 * size))
            if size > _WORD:
                bits = builder.or_(bits, builder.binary("shl", builder.resize(words[index + 1], I64), 32))
            values[access] = builder.bitcast(bits, access.type)
        return values
