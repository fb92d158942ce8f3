"""Splits each access that need not be aligned to its size, such as the copy of a `packed_half2`, into ones that are."""

from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Instruction, Value
from metalloid.ir.types import Pointer, integer
from metalloid.passes.expand_memory import split_access


@rewriting
def split_unaligned(builder: Builder, access: Instruction) -> Value | None:
    if access.op not in ("load", "store"):
        return KEEP
    type_ = access.accessed_type
    if not 0 < access.alignment < type_.size or isinstance(type_, Pointer):
        return KEEP
    piece = integer(8 * access.alignment)
    return split_access(builder, access, ((start, piece) for start in range(0, type_.size, piece.size)))
