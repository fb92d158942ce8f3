"""Holds a bfloat as its 16 bits. LLVM would call a function for each lane."""

from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Constant, Function, Instruction, Undefined, Value, constant
from metalloid.ir.types import BFLOAT, I16, I32
from metalloid.passes.widen_bfloat import widen_bfloat


def soften_bfloat(function: Function) -> None:
    if not any(value.type is BFLOAT for each in function.instructions() for value in (each, *each.operands)):
        return
    widen_bfloat(function, also=("frem", "fneg", "fpext"))
    for each in function.instructions():
        each.operands = [*map(_as_bits, each.operands)]
    rewrite(function, _rule)


def _as_bits(value: Value) -> Value:
    if value.type is not BFLOAT or not isinstance(value, Constant):
        return value
    return Undefined(I16) if isinstance(value, Undefined) else constant(I16, value.bits)


def _rule(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.type is BFLOAT:
        instruction.type = I16
        if instruction.op == "fptrunc":
            return _narrow(builder, instruction.value)
    is_idle = instruction.op == "bitcast" and instruction.type is I16 and instruction.value.type in (I16, BFLOAT)
    return instruction.value if is_idle else KEEP


def _narrow(builder: Builder, number: Value) -> Value:
    """Rounds to nearest, and ties to even."""
    bits = builder.bitcast(number, I32)
    rounded = builder.add(bits, builder.add(builder.and_(builder.binary("lshr", bits, 16), 1), 0x7FFF))
    bits = builder.select(builder.compare_floats("uno", number, number), builder.or_(bits, 0x400000), rounded)
    return builder.resize(builder.binary("lshr", bits, 16), I16)
