"""Computes with bfloats in float, as the CPU does. The GPU's own instructions for them would not flush denormals."""

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Function, Instruction, Value
from metalloid.ir.types import BFLOAT, FLOAT, I16, I32

_COMPUTING = ops.ARITHMETIC_INTRINSICS | {"fadd", "fsub", "fmul", "fdiv", "fcmp"}


def widen_bfloat(function: Function) -> None:
    rewrite(function, _rule)


def _rule(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.op not in _COMPUTING or instruction.operands[0].type is not BFLOAT:
        return KEEP
    operands = (_widen(builder, each) if each.type is BFLOAT else each for each in instruction.operands)
    type_ = FLOAT if instruction.type is BFLOAT else instruction.type
    result = builder.append(instruction.op, type_, *operands, detail=instruction.detail)
    return builder.cast("fptrunc", result, instruction.type)


def _widen(builder: Builder, number: Value) -> Value:
    """By its bits, or LLVM would narrow the operation again."""
    return builder.bitcast(builder.binary("shl", builder.resize(builder.bitcast(number, I16), I32), 16), FLOAT)
