"""Keeps arithmetic flushing denormal floats, even where LLVM folds it away.

LLVM knows that `x + y` flushes, but turns `x * 1` into `x` all the same, and folds its intrinsics as if nothing did. So
constants are flushed beforehand, and so is an operand whose partner may turn out to be such a neutral constant, and a
fused multiply-add that may be folded.
"""

from collections.abc import Callable

from metalloid.analysis.provenance import ANYWHERE, Provenance
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite, rewriting
from metalloid.ir.cfg import postorder
from metalloid.ir.model import Constant, Function, Global, Instruction, Value, constant
from metalloid.ir.types import BFLOAT, FLOAT, GENERIC, pointer
from metalloid.passes.cse_and_dce import remove_unused

_FLUSH, _FENCE = "llvm.canonicalize", "llvm.arithmetic.fence"
_FLUSHED_TYPES = (FLOAT, BFLOAT)
_NEUTRALS = {"fadd": 0, "fsub": 0, "fmul": 0x3F800000, "fdiv": 0x3F800000}
"""Their bits, with either sign."""
_COPIES = ("phi", "select", ops.BLEND, "fneg", "llvm.fabs")
_MOST_COPIES = 32


def flush_denormals(function: Function) -> None:
    provenance = Provenance(function)
    unknown: set[Value] = set()
    """What comes from the dispatch's memory, and so can never be folded."""

    def is_loaded(each: Instruction) -> bool:
        if each.op != "load" or each.pointer.type is pointer(GENERIC):
            return False
        return not any(origin is ANYWHERE or isinstance(origin, Global) for origin in provenance[each.pointer])

    def may_be_neutral(value: Value, op: str) -> bool:
        return _may_pick_neutral(value, op) if isinstance(value, Constant) else value not in unknown

    def rule(builder: Builder, each: Instruction) -> Value | None:
        if is_loaded(each) or (each.op in ops.FLUSHING and not unknown.isdisjoint(each.operands)):
            unknown.add(each)
        if each.op not in ops.FLUSHING or each.operands[0].type not in _FLUSHED_TYPES:
            return KEEP
        each.operands = [*map(_flush_constant, each.operands)]
        if each.op == "fcmp" and each.detail.endswith(("eq", "ne")):
            each.operands = [operand if operand in unknown else _fenced(builder, operand) for operand in each.operands]
        for index, partner in enumerate(each.operands[::-1]) if each.op in _NEUTRALS else ():
            if may_be_neutral(partner, each.op) and not _is_flushed(operand := each.operands[index]):
                each.operands[index] = builder.append(_FLUSH, operand.type, operand)
        if each.op == "llvm.fma" and (unknown.isdisjoint(each.operands[:2]) or _may_pass_on(each, may_be_neutral)):
            return builder.append(_FLUSH, each.type, builder.copy(each))
        return KEEP

    rewrite(function, rule)


def drop_needless_flushes(function: Function) -> None:
    """Those whose users have stayed arithmetic, now that constants are known."""

    def rule(_: Builder, each: Instruction) -> Value | None:
        if each.op == _FLUSH and isinstance(each.value, Instruction) and each.value.op == "llvm.fma":
            is_product_known = all(isinstance(factor, Constant) for factor in each.value.operands[:2])
            return KEEP if is_product_known or _may_pass_on(each.value, _may_pick_neutral) else each.value
        if each.op in ops.FLUSHING and not (
            each.op in _NEUTRALS and any(_may_pick_neutral(v, each.op) for v in each.operands)
        ):
            each.operands = [_flush_constant(_unflushed(operand)) for operand in each.operands]
        return KEEP

    rewrite(function, rule)
    remove_unused(function)


@rewriting
def fence_comparisons(builder: Builder, each: Instruction) -> None:
    """Comparisons flush too. But LLVM would test the bits for `x == 0`, and make a minimum of `x < y ? x : y`."""
    if each.op in ("fcmp", "llvm.is.fpclass") and each.operands[0].type is FLOAT:  # LLVM makes the one of the other.
        each.operands = [_fenced(builder, operand) if operand.type is FLOAT else operand for operand in each.operands]


def _may_pass_on(fma: Instruction, may_be_neutral: Callable[[Value, str], bool]) -> bool:
    """Whether a fused multiply-add may come to no more than one of its factors."""
    *factors, addend = fma.operands
    return may_be_neutral(addend, "fadd") and any(may_be_neutral(factor, "fmul") for factor in factors)


def _fenced(builder: Builder, value: Value) -> Value:
    is_fenced = isinstance(value, Instruction) and value.op == _FENCE
    return value if is_fenced or _is_flushed(value) else builder.append(_FENCE, value.type, value)


def _is_flushed(value: Value) -> bool:
    """Whether arithmetic would leave it as it is."""
    sources, seen = [value], {value}
    while sources and len(seen) <= _MOST_COPIES:
        each = sources.pop()
        if isinstance(each, Instruction) and each.op in _COPIES:
            fresh = {operand for operand in each.operands if operand.type is each.type} - seen
            seen |= fresh
            sources += fresh
        elif isinstance(each, Instruction):
            if each.op not in ops.FLUSHING and each.op not in ("sitofp", "uitofp"):
                return False
        elif not isinstance(each, Constant) or _flush_constant(each) is not each:
            return False
    return not sources


def _unflushed(value: Value) -> Value:
    return value.value if isinstance(value, Instruction) and value.op == _FLUSH else value


def _magnitude(number: Constant) -> int:
    """Its bits as a float's, without the sign."""
    return number.bits << (FLOAT.bits - number.type.bits) & 0x7FFFFFFF


def _flush_constant(value: Value) -> Value:
    if isinstance(value, Constant) and value.type in _FLUSHED_TYPES and 0 < _magnitude(value) < 0x800000:
        return constant(value.type, value.bits & 1 << (value.type.bits - 1))
    return value


def _bases(pointer: Value) -> list[Value]:
    return [pointer.pointer] if isinstance(pointer, Instruction) and pointer.op == "getelementptr" else []


def _may_pick_neutral(value: Value, op: str) -> bool:
    value = _unflushed(value)
    if isinstance(value, Instruction) and value.op == "load":  # A table may be folded late.
        return any(isinstance(each, Global) and each.data for each in postorder(value.pointer, _bases))
    choices = value.operands if isinstance(value, Instruction) and value.op in ("select", "phi") else [value]
    return any(
        isinstance(each, Constant) and each.type is value.type and _magnitude(each) == _NEUTRALS[op] for each in choices
    )
