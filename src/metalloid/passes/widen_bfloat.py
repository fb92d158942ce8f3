"""Computes with bfloats in float. No CPU has instructions for them, and a GPU's would not flush denormals."""

from collections.abc import Collection

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import FALSE, Instruction, Value, constant
from metalloid.ir.types import BFLOAT, FLOAT, I16, I32

_COMPUTING = ops.ARITHMETIC_INTRINSICS | {"fadd", "fsub", "fmul", "fdiv", "fcmp", "sitofp", "uitofp"}
_FLOAT_DIGITS = 24


@rewriting
def widen_bfloat(builder: Builder, instruction: Instruction, also: Collection[str] = ()) -> Value | None:
    """`also` are the further operations that the back end cannot do on bfloats."""
    _round_integer_to_odd(builder, instruction)
    op, operands = instruction.op, instruction.operands
    if not (op in _COMPUTING or op in also) or all(each.type is not BFLOAT for each in (instruction, *operands)):
        return KEEP
    wide = [_widen(builder, each) if each.type is BFLOAT else each for each in operands]
    type_ = FLOAT if instruction.type is BFLOAT else instruction.type
    result = wide[0] if op == "fpext" else builder.append(op, type_, *wide, detail=instruction.detail)
    return builder.cast("fptrunc", result, instruction.type)


def _round_integer_to_odd(builder: Builder, cast: Instruction) -> None:
    """Cuts an integer to what a float holds, and sets the last bit if any was lost. It is then rounded only once."""
    if cast.op in ("sitofp", "uitofp") and cast.type is BFLOAT and (number := cast.value).type.bits > _FLOAT_DIGITS:
        size = builder.append("llvm.abs", number.type, number, FALSE) if cast.op == "sitofp" else number
        zeros = builder.append("llvm.ctlz", number.type, size, FALSE)
        spare = builder.binary("llvm.usub.sat", constant(number.type, number.type.bits - _FLOAT_DIGITS), zeros)
        lost = builder.sub(builder.binary("shl", constant(number.type, 1), spare), 1)
        cast.value = builder.and_(
            builder.or_(number, builder.add(builder.and_(number, lost), lost)), builder.not_(lost)
        )


def _widen(builder: Builder, number: Value) -> Value:
    """By its bits, or LLVM would narrow the operation again."""
    return builder.bitcast(builder.binary("shl", builder.resize(builder.bitcast(number, I16), I32), 16), FLOAT)
