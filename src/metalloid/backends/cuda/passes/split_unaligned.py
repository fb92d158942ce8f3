"""Splits each access that need not be aligned to its size, such as the copy of a `packed_half2`, into ones that are."""

from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import Function, Instruction, Value, constant
from metalloid.ir.types import Pointer, integer


def split_unaligned(function: Function) -> None:
    rewrite(function, _rule)


def _rule(builder: Builder, access: Instruction) -> Value | None:
    if access.op not in ("load", "store"):
        return KEEP
    type_ = access.accessed_type
    if not 0 < access.alignment < type_.size or isinstance(type_, Pointer):
        return KEEP
    whole, piece, starts = integer(type_.bits), integer(8 * access.alignment), range(0, type_.size, access.alignment)
    if access.op == "store":
        bits = builder.bitcast(access.value, whole)
        for start in starts:
            part = builder.resize(builder.binary("lshr", bits, 8 * start), piece)
            builder.store(part, builder.offset(access.pointer, start)).flags = access.flags
        return DROP
    bits = constant(whole, 0)
    for start in starts:
        load = builder.load(piece, builder.offset(access.pointer, start))
        load.flags = access.flags
        bits = builder.or_(bits, builder.binary("shl", builder.resize(load, whole), 8 * start))
    return builder.bitcast(bits, type_)
