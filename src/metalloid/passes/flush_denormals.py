"""Keeps arithmetic flushing denormal floats, even where LLVM folds it away.

LLVM knows that `x + y` flushes, but turns `x * 1` into `x` all the same, and folds its intrinsics as if nothing did. So
constants are flushed beforehand, and so is an operand whose partner may turn out to be such a neutral constant.
"""

from metalloid.analysis.provenance import ANYWHERE, Provenance
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Constant, Function, Global, Instruction, Value, constant
from metalloid.ir.types import BFLOAT, FLOAT, GENERIC, pointer
from metalloid.passes.cse_and_dce import remove_unused

_FLUSH = "llvm.canonicalize"
_FLUSHED_TYPES = (FLOAT, BFLOAT)
_HAVE_NEUTRALS = ("fadd", "fsub", "fmul", "fdiv")


def flush_denormals(function: Function) -> None:
    provenance = Provenance(function)
    unknown: set[Value] = set()
    """What comes from the dispatch's memory, and so can never be folded."""

    def is_loaded(each: Instruction) -> bool:
        if each.op != "load" or each.pointer.type is pointer(GENERIC):
            return False
        return not any(origin is ANYWHERE or isinstance(origin, Global) for origin in provenance[each.pointer])

    def rule(builder: Builder, each: Instruction) -> None:
        if is_loaded(each) or (each.op in ops.FLUSHING and not unknown.isdisjoint(each.operands)):
            unknown.add(each)
        if each.op not in ops.FLUSHING or each.operands[0].type not in _FLUSHED_TYPES:
            return
        each.operands = [*map(_flush_constant, each.operands)]
        for index, partner in enumerate(each.operands[::-1]) if each.op in _HAVE_NEUTRALS else ():
            may_be_neutral = _is_neutral(partner) if isinstance(partner, Constant) else partner not in unknown
            if may_be_neutral and not is_flushed(operand := each.operands[index]):
                each.operands[index] = builder.append(_FLUSH, operand.type, operand)

    rewrite(function, rule)


def drop_needless_flushes(function: Function) -> None:
    """Those whose users have stayed arithmetic, now that constants are known."""

    def rule(_: Builder, each: Instruction) -> Value | None:
        if each.op in ops.FLUSHING and not (each.op in _HAVE_NEUTRALS and any(map(_may_pick_neutral, each.operands))):
            each.operands = [_flush_constant(_unflushed(operand)) for operand in each.operands]
        return KEEP

    rewrite(function, rule)
    remove_unused(function)


def is_flushed(value: Value) -> bool:
    """Whether arithmetic would leave it as it is."""
    is_computed = isinstance(value, Instruction) and (value.op in ops.FLUSHING or value.op in ("sitofp", "uitofp"))
    return is_computed or isinstance(value, Constant)


def _unflushed(value: Value) -> Value:
    return value.value if isinstance(value, Instruction) and value.op == _FLUSH else value


def _magnitude(number: Constant) -> int:
    """Its bits as a float's, without the sign."""
    return number.bits << (FLOAT.bits - number.type.bits) & 0x7FFFFFFF


def _flush_constant(value: Value) -> Value:
    if isinstance(value, Constant) and value.type in _FLUSHED_TYPES and 0 < _magnitude(value) < 0x800000:
        return constant(value.type, value.bits & 1 << (value.type.bits - 1))
    return value


def _is_neutral(number: Constant) -> bool:
    return _magnitude(number) in (0, 0x3F800000)


def _may_pick_neutral(value: Value) -> bool:
    value = _unflushed(value)
    choices = value.operands if isinstance(value, Instruction) and value.op in ("select", "phi") else [value]
    return any(isinstance(each, Constant) and each.type is value.type and _is_neutral(each) for each in choices)
