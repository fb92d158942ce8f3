"""Computes with bfloats in float. No CPU has instructions for them, and a GPU's would not flush denormals."""

from collections.abc import Collection

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Instruction, Value
from metalloid.ir.types import BFLOAT, FLOAT, I16, I32

_COMPUTING = ops.ARITHMETIC_INTRINSICS | {"fadd", "fsub", "fmul", "fdiv", "fcmp"}


@rewriting
def widen_bfloat(builder: Builder, instruction: Instruction, also: Collection[str] = ()) -> Value | None:
    """`also` are the further operations that the back end cannot do on bfloats."""
    op, operands = instruction.op, instruction.operands
    if not (op in _COMPUTING or op in also) or all(each.type is not BFLOAT for each in (instruction, *operands)):
        return KEEP
    wide = [_widen(builder, each) if each.type is BFLOAT else each for each in operands]
    type_ = FLOAT if instruction.type is BFLOAT else instruction.type
    result = wide[0] if op == "fpext" else builder.append(op, type_, *wide, detail=instruction.detail)
    return builder.cast("fptrunc", result, instruction.type)


def _widen(builder: Builder, number: Value) -> Value:
    """By its bits, or LLVM would narrow the operation again."""
    return builder.bitcast(builder.binary("shl", builder.resize(builder.bitcast(number, I16), I32), 16), FLOAT)
