"""Reduces all memory traffic to loads and stores of 1, 2, 4 or 8 bytes."""

import math
from collections.abc import Iterable, Iterator

from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewriting
from metalloid.ir.model import Constant, Instruction, Value, constant
from metalloid.ir.types import I8, I64, Int, Type, integer
from metalloid.ir.unsupported import Unsupported

_MAX_UNROLLED_WORDS = {"llvm.memcpy": 32, "llvm.memset": 8, "llvm.memmove": math.inf}


@rewriting
def expand_memory(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.op in ops.MEMORY_INTRINSICS:
        _expand_intrinsic(builder, instruction)
        return DROP
    is_odd = instruction.op in ("load", "store") and _is_odd(instruction.accessed_type)
    return split_access(builder, instruction, _pieces(instruction.accessed_type)) if is_odd else KEEP


def split_access(builder: Builder, access: Instruction, pieces: Iterable[tuple[int, Type]]) -> Value:
    """Builds a load or a store of several smaller ones, each given by its offset and type, for a rule to return."""
    whole = integer(access.accessed_type.bits)
    bits = builder.bitcast(access.value, whole) if access.op == "store" else constant(whole, 0)
    for offset, piece in pieces:
        alignment = math.gcd(access.alignment, offset)
        if access.op == "store":
            part = builder.resize(builder.binary("lshr", bits, 8 * offset), piece)
            builder.store(part, builder.offset(access.pointer, offset), alignment).flags = access.flags
        else:
            load = builder.load(piece, builder.offset(access.pointer, offset), alignment)
            load.flags = access.flags
            bits = builder.or_(bits, builder.binary("shl", builder.resize(load, whole), 8 * offset))
    return DROP if access.op == "store" else builder.bitcast(bits, access.type)


def _is_odd(type_: Type) -> bool:
    return isinstance(type_, Int) and type_.bits not in (8, 16, 32, 64)


def _pieces(type_: Type) -> Iterator[tuple[int, Type]]:
    offset, end = 0, -(-type_.bits // 8)
    for size in (8, 4, 2, 1):
        while offset + size <= end:
            yield offset, integer(8 * size)
            offset += size


def _expand_intrinsic(builder: Builder, instruction: Instruction) -> None:
    target, source, length = instruction.pointer, instruction.source, instruction.length
    # A byte array may be copied in words as well, since no access needs to be aligned.
    size = next(size for size in (4, 2, 1) if length.bits % size == 0) if isinstance(length, Constant) else 1
    word = integer(8 * size)
    count = builder.binary("udiv", builder.resize(length, I64), size)

    def alignment(offset: Value) -> int:
        return math.gcd(instruction.alignment or 1, offset.bits if isinstance(offset, Constant) else size)

    def read(offset: Value) -> Value:
        if source.type is I8:
            return builder.mul(builder.resize(source, word), 0x01010101)
        return builder.load(word, builder.offset(source, offset), alignment(offset))

    def write(value: Value, offset: Value) -> None:
        builder.store(value, builder.offset(target, offset), alignment(offset))

    if isinstance(count, Constant) and count.bits <= _MAX_UNROLLED_WORDS[instruction.op]:
        offsets = [constant(I64, index * size) for index in range(count.bits)]
        for value, offset in zip([*map(read, offsets)], offsets, strict=True):
            write(value, offset)
        return
    if instruction.op == "llvm.memmove":
        raise Unsupported("memmove is not part of Metal", instruction.site)
    before, body, after = builder.block, *map(builder.function.add_block, ("copy", "copied"))
    builder.branch(builder.compare("ne", count, 0), body, after)
    builder.block = body
    index = builder.phi([(before, constant(I64, 0))])
    write(read(builder.mul(index, size)), builder.mul(index, size))
    index.add_incoming(body, following := builder.add(index, 1))
    builder.branch(builder.compare("ult", following, count), body, after)
    builder.block = after
