"""Rewrites the idioms that would hide from the analysis how a value differs from lane to lane."""

from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Constant, Instruction, Value
from metalloid.ir.operations import operation
from metalloid.ir.types import integer


@rewriting
def reveal_shapes(builder: Builder, instruction: Instruction) -> Value | None:
    match instruction.op:
        case "freeze":  # no lane will hold poison
            return instruction.value
        case "or" if "disjoint" in instruction.flags:  # LLVM's way to write some sums
            instruction.op, instruction.flags = operation("add"), ("nuw", "nsw")
        case "udiv" | "urem" if isinstance(by := instruction.right, Constant) and by.bits.bit_count() == 1:
            op, number = ("lshr", by.bits.bit_length() - 1) if instruction.op == "udiv" else ("and", by.bits - 1)
            return builder.binary(op, instruction.left, number)
        case "ashr":
            return _sign_extension(builder, instruction)
    return KEEP


def _sign_extension(builder: Builder, shift: Instruction) -> Value | None:
    """LLVM writes a conversion to a narrower signed type as two shifts."""
    raised, down = shift.operands
    if not (isinstance(raised, Instruction) and raised.op == "shl" and isinstance(down, Constant)):
        return KEEP
    value, up = raised.operands
    if not isinstance(up, Constant) or up.bits < down.bits or value.type.bits - up.bits not in (8, 16, 32):
        return KEEP
    narrow = builder.resize(value, integer(value.type.bits - up.bits))
    return builder.binary("shl", builder.resize(narrow, value.type, signed=True), up.bits - down.bits)
