"""Lowers loads and stores. A batch takes the first of three ways that its tests allow:

    wide       neighbours share instructions of up to 16 bytes
    single     each access by itself, if the addresses turn out not to be aligned for that
    careful    each through a support routine, which reports what is out of bounds and moves the rest byte by byte

An access that is misaligned or outside the GPU's memory would end the whole context. With guards, none is ever made.
"""

from collections.abc import Callable

from metalloid.backends.cuda.binary import Probe
from metalloid.backends.cuda.emit.clusters import Cluster, Piece
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.memories import constant_parameters
from metalloid.backends.cuda.offsets import Offsets
from metalloid.backends.cuda.passes.batch_accesses import Batch, batch_accesses, moved_type_size
from metalloid.backends.outcome import FaultKind
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import TRUE, Constant, Instruction, Value, constant
from metalloid.ir.types import I32, I64, PTR, VOID, Type, Vector, integer, vector

_WORD = 4

Move = Callable[[Cluster, int, Instruction], Value]
"""Makes one access, which lies at a distance from its cluster's start."""


def survey_offsets(table: ObjectTable) -> Offsets:
    sizes = constant_parameters(table.objects)

    def is_size(value: Instruction) -> bool:
        object_ = value.operands[0] if value.op == "mtl.load" else None
        return value.op == "mtl.argument" or (isinstance(object_, Constant) and object_.bits in sizes)

    return Offsets(table.frame.function, is_size, small_objects=not table.frame.variant.huge)


def lower_memory(table: ObjectTable, warp: Warp, offsets: Offsets) -> None:
    batches = {batch[0]: batch for batch in batch_accesses(table.frame.function, offsets, table.memory_of)}
    loaded: dict[Value, Value] = {}

    def rule(builder: Builder, access: Instruction) -> Value | None:
        if access in batches:
            transfer = _Transfer(table, builder, batches[access], offsets)
            loaded.update(transfer.emit(warp.is_active(builder, access.operands[-1])))
        return DROP if access.op in ("mtl.load", "mtl.store") else KEEP

    rewrite(table.frame.function, rule)
    table.frame.function.substitute(loaded)


def _carrier(piece: Piece) -> Type:
    """The type in which a piece moves."""
    if len(piece.members) == 1:
        access = piece.members[0][1]
        return (access.operands[2] if access.op == "mtl.store" else access).type
    return integer(8 * piece.size) if piece.size <= _WORD else vector(I32, piece.size // _WORD)


class _Transfer:
    def __init__(self, table: ObjectTable, builder: Builder, batch: Batch, offsets: Offsets) -> None:
        self.frame = table.frame
        self.builder = builder
        self.writes = batch[0].op == "mtl.store"
        related: dict[object, list[Instruction]] = {}
        for access in batch:
            related.setdefault((access.operands[0], offsets.sum_of(access.operands[1]).terms), []).append(access)
        self.clusters = [
            Cluster(each, table.extent(builder, each[0].operands[0]), offsets) for each in related.values()
        ]
        self.pieces = [(cluster, piece) for cluster in self.clusters for piece in cluster.pieces]

    def emit(self, is_active: Value) -> dict[Value, Value]:
        """Gives the value of each load."""
        loads = [] if self.writes else [piece for _, piece in self.pieces]

        def nothing() -> list[Value]:
            return [word for piece in loads for word in self.pack(piece, lambda _, each: constant(each.type, 0))]

        words = iter(self.frame.choose(self.builder, is_active, self.tested, nothing))
        values: dict[Value, Value] = {}
        for piece in loads:
            values |= self.unpack(piece, [next(words) for _ in range(self.word_count(piece))])
        return values

    def tested(self) -> list[Value]:
        builder, frame = self.builder, self.frame
        safety, hopes = [], []
        for cluster in self.clusters:
            if frame.variant.guards:
                safety.append(cluster.is_inside(builder, self.writes, not frame.variant.huge))
                safety.append(cluster.is_aligned(builder, cluster.singles))
            hopes.append(cluster.is_aligned(builder, [piece for piece in cluster.pieces if len(piece.members) > 1]))
        is_safe, is_wide = builder.all(safety), builder.all(hopes)

        def otherwise() -> list[Value]:
            if is_wide is TRUE:
                return self.each(self.careful)
            return frame.choose(builder, is_safe, lambda: self.each(self.single), lambda: self.each(self.careful), True)

        return frame.choose(builder, builder.and_(is_safe, is_wide), self.wide, otherwise, likely=True)

    def address(self, cluster: Cluster, distance: int) -> Value:
        return self.builder.offset(self.builder.offset(cluster.extent.base, cluster.offset), distance)

    def wide(self) -> list[Value]:
        builder, words = self.builder, list[Value]()
        for cluster, piece in self.pieces:
            type_, address = _carrier(piece), self.address(cluster, piece.distance)
            if self.writes:
                value, *others = self.pack(piece, lambda _, each: each.operands[2])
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

    def each(self, move: Move) -> list[Value]:
        words = []
        for cluster, piece in self.pieces:
            values = {access: move(cluster, distance, access) for distance, access in piece.members}
            words += [] if self.writes else self.pack(piece, lambda _, each: values[each])  # noqa: B023
        return words

    def single(self, cluster: Cluster, distance: int, access: Instruction) -> Value:
        address = self.address(cluster, distance)
        return (
            self.builder.store(access.operands[2], address) if self.writes else self.builder.load(access.type, address)
        )

    def careful(self, cluster: Cluster, _: int, access: Instruction) -> Value:
        builder, frame, extent, size = self.builder, self.frame, cluster.extent, moved_type_size(access)
        probe = frame.unit.probe(Probe(access.site, FaultKind.WRITE if self.writes else FaultKind.READ, size))
        limit, base = (
            extent.writable if self.writes else extent.readable,
            builder.cast("addrspacecast", extent.base, PTR),
        )
        arguments = frame.status, probe, *access.operands[:2], limit, base, constant(I32, size)
        bits = integer(8 * size)
        if self.writes:
            value = builder.resize(builder.bitcast(access.operands[2], bits), I64)
            return frame.call(builder, "mtl_write", VOID, *arguments, value)
        return builder.bitcast(builder.resize(frame.call(builder, "mtl_read", I64, *arguments), bits), access.type)

    @staticmethod
    def word_count(piece: Piece) -> int:
        return 1 if len(piece.members) == 1 else max(piece.size // _WORD, 1)

    def pack(self, piece: Piece, value_of: Callable[[int, Instruction], Value]) -> list[Value]:
        """The words of a piece. It is they that meet after a test, so halves that are used in pairs stay in pairs."""
        builder = self.builder
        if len(piece.members) == 1:
            return [value_of(*piece.members[0])]
        word = integer(8 * min(piece.size, _WORD))
        words: list[Value] = [constant(word, 0)] * self.word_count(piece)
        for distance, access in piece.members:
            size, (index, byte) = moved_type_size(access), divmod(distance - piece.distance, _WORD)
            bits = builder.bitcast(value_of(distance, access), integer(8 * size))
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
