"""Holds a bfloat as its 16 bits, and computes in float. LLVM would call a function for each lane."""

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Constant, Function, Instruction, Undefined, Value, constant
from metalloid.ir.types import BFLOAT, FLOAT, I16, I32

_COMPUTING = ops.ARITHMETIC_INTRINSICS | {"fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp", "sitofp", "uitofp"}


def soften_bfloat(function: Function) -> None:
    bfloats = {value for each in function.instructions() for value in (each, *each.operands) if value.type is BFLOAT}
    if not bfloats:
        return
    for value in bfloats:
        if isinstance(value, Instruction):
            value.type = I16
    twins: dict[Value, Value] = {
        each: Undefined(I16) if isinstance(each, Undefined) else constant(I16, each.bits)
        for each in bfloats
        if isinstance(each, Constant)
    }

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        op, operands = instruction.op, instruction.operands
        if instruction not in bfloats and bfloats.isdisjoint(operands):
            return KEEP
        if op == "bitcast":
            return builder.bitcast(twins.get(operands[0], operands[0]), instruction.type)
        if op not in _COMPUTING and op not in ("fpext", "fptrunc"):
            return KEEP
        wide = [_widen(builder, twins.get(each, each)) if each in bfloats else each for each in operands]
        result = wide[0]
        if op in _COMPUTING:
            type_ = FLOAT if instruction in bfloats else instruction.type
            result = builder.append(op, type_, *wide, detail=instruction.detail)
        return _narrow(builder, result) if instruction in bfloats else result

    rewrite(function, rule)
    function.substitute(twins)


def _widen(builder: Builder, bits: Value) -> Value:
    return builder.bitcast(builder.binary("shl", builder.resize(bits, I32), 16), FLOAT)


def _narrow(builder: Builder, number: Value) -> Value:
    """Rounds to nearest, and ties to even."""
    bits = builder.bitcast(number, I32)
    rounded = builder.add(bits, builder.add(builder.and_(builder.binary("lshr", bits, 16), 1), 0x7FFF))
    bits = builder.select(builder.compare_floats("uno", number, number), builder.or_(bits, 0x400000), rounded)
    return builder.resize(builder.binary("lshr", bits, 16), I16)
