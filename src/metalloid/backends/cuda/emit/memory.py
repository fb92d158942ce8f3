"""Lowers loads and stores. A batch takes the first of four ways that its tests allow:

    wide       neighbours share instructions of up to 16 bytes
    single     each access by itself, if the addresses turn out not to be aligned for that
    guarded    each access behind a guard of its own, if they are few and sure to be aligned
    slow path  through a support routine, which reports what is out of bounds and moves the rest byte by byte

An access that is misaligned or outside the GPU's memory would end the whole context. With guards, none is ever made.
"""

from collections.abc import Callable, Sequence

from metalloid.backends.cuda.emit.clusters import SAFE, TENTATIVE, Cluster, OffsetFacts, Piece
from metalloid.backends.cuda.emit.objects import Extent, ObjectTable
from metalloid.backends.cuda.emit.skewing import Swap, plan_swaps, skew
from metalloid.backends.cuda.emit.slow_path import move_by_slow_path
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.passes.batch_accesses import Batch, batch_accesses
from metalloid.backends.outcome import FaultKind
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import TRUE, Instruction, Value, constant
from metalloid.ir.types import I32, I64, THREADGROUP, Type, Vector, align_up, integer, pointer, vector

_WORD = 4
_MOST_GUARDED_SINGLY = 128
"""Past so many accesses in a function, their code would cost more than the registers of the slow path."""


def lower_memory(table: ObjectTable, warp: Warp, offset_facts: OffsetFacts) -> None:
    batches = {batch[0]: batch for batch in batch_accesses(table.frame.function, offset_facts.sums, table.memory_of)}
    loaded: dict[Value, Value] = {}
    guarded = sum({SAFE, TENTATIVE}.isdisjoint(each.flags) for batch in batches.values() for each in batch)

    def rule(builder: Builder, access: Instruction) -> Value | None:
        if access in batches:
            transfer = _MemoryAccess(table, warp, builder, batches[access], offset_facts)
            loaded.update(transfer.emit(warp.is_active(builder, access.mask), guarded <= _MOST_GUARDED_SINGLY))
        return DROP if access.op in (ops.LOAD, ops.STORE) else KEEP

    rewrite(table.frame.function, rule)
    table.frame.function.substitute(loaded)


def _carrier(piece: Piece) -> Type:
    """The type in which a piece moves."""
    if len(piece.members) == 1:
        return piece.members[0][1].accessed_type
    return integer(8 * piece.size) if piece.size <= _WORD else vector(I32, piece.size // _WORD)


class _MemoryAccess:
    def __init__(
        self, table: ObjectTable, warp: Warp, builder: Builder, batch: Batch, offset_facts: OffsetFacts
    ) -> None:
        self.frame = table.frame
        self.warp = warp
        self.builder = builder
        self.writes = batch[0].op == ops.STORE
        self.offset_facts = offset_facts
        related = offset_facts.sums.related(batch)
        self.clusters = [Cluster(each, table.extent(builder, each[0].object), offset_facts) for each in related]
        self.pieces = [(cluster, piece) for cluster in self.clusters for piece in cluster.pieces]
        self.loads = [] if self.writes else [piece for _, piece in self.pieces]
        self.doubt: Value | None = batch[0].detail if all(TENTATIVE in each.flags for each in batch) else None

    def emit(self, is_active: Value, singly: bool) -> dict[Value, Value]:
        """Gives the value of each load."""
        words = iter(self.builder.choose(is_active, lambda: self.tested(singly), self.zeros))
        values: dict[Value, Value] = {}
        for piece in self.loads:
            values |= self.unpack(piece, [next(words) for _ in range(self.word_count(piece))])
        return values

    def zeros(self) -> list[Value]:
        return [word for piece in self.loads for word in self.pack(piece, lambda each: constant(each.type, 0))]

    def tested(self, singly: bool) -> Sequence[Value]:
        builder, frame = self.builder, self.frame
        safety, alignments, hopes = [], [], []
        for cluster in self.clusters:
            if frame.variant.guards and not cluster.is_safe:
                safety.append(cluster.is_inside(builder, cluster.offset, self.writes))
                alignments.append(cluster.is_aligned(builder, cluster.offset, cluster.singles))
            merged = [piece for piece in cluster.pieces if len(piece.members) > 1]
            hopes.append(cluster.is_aligned(builder, cluster.offset, merged))
        is_aligned, is_wide = builder.all(alignments), builder.all(hopes)
        is_safe = builder.and_(builder.all(safety), is_aligned)
        starts = {cluster: builder.offset(cluster.extent.base, cluster.offset) for cluster in self.clusters}
        failed = self.guarded_singly if is_aligned is TRUE and singly else self.slow_path
        if self.doubt:
            frame.raise_doubt(builder, self.doubt, builder.not_(is_safe))
            failed = self.zeros
            harmless = {
                each: each.start_or_refuge(builder, is_safe, self.writes, frame, self.doubt) for each in self.clusters
            }
            if all(harmless.values()):
                starts, is_safe = {cluster: start for cluster, start in harmless.items() if start}, TRUE

        def wide() -> list[Value]:
            if swaps := self.swaps():
                return self.store_skewed(starts[self.clusters[0]], swaps)
            return self.move([builder.offset(starts[cluster], piece.distance) for cluster, piece in self.pieces])

        def otherwise() -> Sequence[Value]:
            if is_wide is TRUE:
                return failed()
            return builder.choose(is_safe, lambda: self.single(starts), failed, likely=True)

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

    def swaps(self) -> list[Swap]:
        cluster, kinds = self.clusters[0], {(piece.size, _carrier(piece)) for _, piece in self.pieces}
        is_shared = self.writes and len(self.clusters) == 1 and cluster.extent.base.type is pointer(THREADGROUP)
        if not (is_shared and len(kinds) == 1 and cluster.pieces[0].size <= _WORD):
            return []
        return plan_swaps(cluster.offset, [piece.distance for piece in cluster.pieces])

    def store_skewed(self, start: Value, swaps: list[Swap]) -> list[Value]:
        builder, pieces = self.builder, self.clusters[0].pieces
        values = [self.pack(piece, lambda each: each.value)[0] for piece in pieces]
        shifts, values = skew(builder, self.warp, swaps, [piece.distance for piece in pieces], values)
        for piece, shift, value in zip(pieces, shifts, values, strict=True):
            builder.store(value, builder.offset(builder.offset(start, shift), piece.distance), piece.size)
        return []

    def single(self, starts: dict[Cluster, Value]) -> list[Value]:
        builder = self.builder
        return self.each(lambda cluster, distance, access: self.make(access, builder.offset(starts[cluster], distance)))

    def guarded_singly(self) -> list[Value]:
        return self.each(lambda cluster, _, access: self.guarded(access, cluster.extent))

    def each(self, make: Callable[[Cluster, int, Instruction], Sequence[Value]]) -> list[Value]:
        made = {each: make(cluster, at, each) for cluster, piece in self.pieces for at, each in piece.members}
        return [word for piece in self.loads for word in self.pack(piece, lambda each: made[each][0])]

    def make(self, access: Instruction, address: Value) -> list[Value]:
        move = self.builder.store(access.value, address) if self.writes else self.builder.load(access.type, address)
        move.flags = ("volatile",) * ("volatile" in access.flags)
        return [] if self.writes else [move]

    def guarded(self, access: Instruction, extent: Extent) -> Sequence[Value]:
        builder, frame, size = self.builder, self.frame, access.accessed_type.size
        offset, limit = (frame.hide(builder, each) for each in (access.offset, extent.limit(self.writes)))

        def skip() -> list[Value]:
            kind = FaultKind.WRITE if self.writes else FaultKind.READ
            frame.report(builder, access, kind, size, access.object, offset, limit)
            return [] if self.writes else [constant(access.type, 0)]

        is_inside = builder.compare("ult", offset, builder.binary("llvm.usub.sat", limit, size - 1))
        return builder.choose(is_inside, lambda: self.make(access, builder.offset(extent.base, offset)), skip)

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
