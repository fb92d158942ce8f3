"""Reduces all memory traffic to loads and stores of 1, 2, 4 or 8 bytes."""

import math
from collections.abc import Iterator
from functools import partial

from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import Constant, Function, Instruction, Value, constant
from metalloid.ir.types import I8, I64, Int, Type, integer
from metalloid.ir.unsupported import Unsupported

_MAX_UNROLLED_WORDS = {"llvm.memcpy": 32, "llvm.memset": 8, "llvm.memmove": math.inf}


def expand_memory(function: Function) -> None:
    rewrite(function, partial(_rule, function))


def _rule(function: Function, builder: Builder, instruction: Instruction) -> Value | None:
    op = instruction.op
    if op in ops.MEMORY_INTRINSICS:
        _expand_intrinsic(function, builder, instruction)
        return DROP
    if op == "load" and _is_odd(instruction.type):
        value: Value = constant(instruction.type, 0)
        for offset, piece in _pieces(instruction.type):
            load = builder.load(
                piece, builder.offset(instruction.pointer, offset), math.gcd(instruction.alignment, offset)
            )
            part = builder.resize(load, instruction.type)
            value = builder.or_(value, builder.binary("shl", part, 8 * offset))
        return value
    if op == "store" and _is_odd(instruction.value.type):
        for offset, piece in _pieces(instruction.value.type):
            part = builder.resize(builder.binary("lshr", instruction.value, 8 * offset), piece)
            builder.store(part, builder.offset(instruction.pointer, offset), math.gcd(instruction.alignment, offset))
        return DROP
    return KEEP


def _is_odd(type_: Type) -> bool:
    return isinstance(type_, Int) and type_.bits not in (8, 16, 32, 64)


def _pieces(type_: Type) -> Iterator[tuple[int, Type]]:
    offset, end = 0, -(-type_.bits // 8)
    for size in (8, 4, 2, 1):
        while offset + size <= end:
            yield offset, integer(8 * size)
            offset += size


def _expand_intrinsic(function: Function, builder: Builder, instruction: Instruction) -> None:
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
    before, body, after = builder.block, function.add_block("copy"), function.add_block("copied")
    builder.branch(builder.compare("ne", count, 0), body, after)
    builder.block = body
    index = builder.phi([(before, constant(I64, 0))])
    write(read(builder.mul(index, size)), builder.mul(index, size))
    index.add_incoming(body, following := builder.add(index, 1))
    builder.branch(builder.compare("ult", following, count), body, after)
    builder.block = after
