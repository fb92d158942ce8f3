"""Integer arithmetic on values that are known while compiling."""

import operator
from collections.abc import Callable, Sequence

from metalloid.ir.model import Constant, Instruction, Value, constant, is_constant, to_signed
from metalloid.ir.types import Int


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_UNSIGNED: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "udiv": lambda left, right: left // (right or 1),
    "urem": lambda left, right: left % (right or 1),
    "zext": int,
    "trunc": int,
    "select": lambda condition, yes, no: yes if condition else no,
    "llvm.umin": min,
    "llvm.umax": max,
    "llvm.usub.sat": lambda left, right: max(left - right, 0),
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": operator.lt,
    "ule": operator.le,
    "ugt": operator.gt,
    "uge": operator.ge,
}
_SIGNED: dict[str, Callable[..., int]] = {
    "ashr": operator.rshift,
    "sdiv": lambda left, right: _quotient(left, right or 1),
    "srem": lambda left, right: left - _quotient(left, right or 1) * (right or 1),
    "sext": int,
    "llvm.smin": min,
    "llvm.smax": max,
    "slt": operator.lt,
    "sle": operator.le,
    "sgt": operator.gt,
    "sge": operator.ge,
}


def can_evaluate(instruction: Instruction) -> bool:
    op = instruction.op
    known = op in _UNSIGNED or op in _SIGNED or op == "icmp"
    return known and all(isinstance(each.type, Int) for each in instruction.operands)


def evaluate(instruction: Instruction, operands: Sequence[int]) -> int:
    """Takes and gives unsigned numbers. Shifts and division are total, as the back ends make them."""
    name = instruction.detail if instruction.op == "icmp" else instruction.op
    bits = instruction.operands[0].type.bits
    if name in ("shl", "lshr", "ashr"):
        operands = (operands[0], operands[1] % bits)
    if name in _SIGNED:
        result = _SIGNED[name](*(to_signed(operand, bits) for operand in operands))
    else:
        result = _UNSIGNED[name](*operands)
    return result % (1 << instruction.type.bits)


def simplify(instruction: Instruction) -> Value | None:
    """A value that exists already and equals the instruction's result, if there is an obvious one."""
    op, operands = instruction.op, instruction.operands
    if op == "select":
        condition, yes, no = operands
        if isinstance(condition, Constant):
            return yes if condition.bits else no
        return yes if yes is no else None
    numbers = [operand.bits for operand in operands if isinstance(operand, Constant)]
    if not numbers or not can_evaluate(instruction):
        return None
    if len(numbers) == len(operands):
        return constant(instruction.type, evaluate(instruction, numbers))
    if len(operands) != 2:
        return None
    left, right = operands
    if isinstance(left, Constant) and op in ("add", "mul", "and", "or", "xor"):
        left, right = right, left
    ones = (1 << left.type.bits) - 1
    if op in ("add", "sub", "or", "xor", "shl", "lshr", "ashr") and is_constant(right, 0):
        return left
    if (op in ("mul", "udiv") and is_constant(right, 1)) or (op == "and" and is_constant(right, ones)):
        return left
    if (op in ("mul", "and") and is_constant(right, 0)) or (op == "or" and is_constant(right, ones)):
        return right
    return None
