"""Predicts the pattern of an index that the analysis could not prove, and builds the scalar test for it.

`a[clamp(i + 1, 0, n - 1)]` is contiguous but at the edges, and so is `a[i + j]` unless the sum wraps around.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from metalloid.analysis.shape import Pattern, combine_patterns, normal_pattern
from metalloid.analysis.uniformity import Uniformity
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.model import Constant, Instruction, Value, constant
from metalloid.passes.define_poison import define_instruction

_CLAMPS = ("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax", "llvm.usub.sat")

PREDICTABLE = (
    ops.DIVISIONS | ops.SHIFTS | {"add", "sub", "mul", "and", "zext", "sext", "trunc", "icmp", "select", *_CLAMPS}
)
MAX_DEPTH = 10


def is_clamped(value: Value) -> bool:
    """As in `for (x = max(own - radius, 0); ...)`, which away from the edges has the pattern of `own`."""
    match value:
        case Instruction(op="add", operands=[rest, Constant()]):
            return is_clamped(rest)
    return isinstance(value, Instruction) and value.op in _CLAMPS


class Prediction(NamedTuple):
    """If all conditions hold, lane `i` holds `first + pattern[i]`."""

    first: Value
    pattern: Pattern
    conditions: tuple[Value, ...] = ()


@dataclass
class Predictor:
    """Looks at one run of a gang's lanes. `scalar` gives the code for a value whose shape is known.

    Unless it `is_bold`, it bets on nothing but that sums do not wrap around.
    """

    builder: Builder
    uniformity: Uniformity
    scalar: Callable[[Value], Value]
    lanes: tuple[int, ...]
    is_bold: bool
    known: dict[Value, Prediction | None] = field(default_factory=dict)
    is_shaky: bool = False
    """Whether it has bet on a divisor that it does not know, and which may be hardly larger than a gang."""

    def predict(self, value: Value, depth: int = 0) -> Prediction | None:
        if value not in self.known:
            self.known[value] = self._predict(value, depth)
        return self.known[value]

    def _predict(self, value: Value, depth: int) -> Prediction | None:
        if (pattern := self.uniformity[value].pattern) is not None:
            steps = [pattern[lane] for lane in self.lanes] if pattern else [0]
            pattern = normal_pattern((step - steps[0] for step in steps), value.type.bits)
            return None if pattern is None else Prediction(self.builder.add(self.scalar(value), steps[0]), pattern)
        if not isinstance(value, Instruction) or value.op not in PREDICTABLE or depth > 2 * MAX_DEPTH:
            return None
        operands = []
        for operand in value.operands:
            if (prediction := self.predict(operand, depth + 1)) is None:
                return None
            operands.append(prediction)
        conditions = [condition for operand in operands for condition in operand.conditions]
        pattern = self._pattern(value, operands, conditions) if any(each.pattern for each in operands) else ()
        if pattern is None:
            return None
        first = value.copy(operand.first for operand in operands)
        define_instruction(self.builder, first)
        result = self.builder.compute(first.op, first.type, *first.operands, detail=first.detail)
        return Prediction(result, pattern, tuple(dict.fromkeys(conditions)))

    def _pattern(self, value: Instruction, operands: list[Prediction], conditions: list[Value]) -> Pattern | None:
        """Adds what must hold to `conditions`."""
        op, bits = value.op, value.type.bits
        left, right = operands[0], operands[-1]
        if op in ("add", "sub"):
            return combine_patterns(op, left.pattern, right.pattern, bits)
        if op in ("zext", "sext"):
            conditions.append(self.no_wrap(left, op == "sext"))
        if op in ("zext", "sext", "trunc"):
            return normal_pattern(left.pattern, bits)
        if op == "select":
            return right.pattern if not left.pattern and operands[1].pattern == right.pattern else None
        if op in _CLAMPS and op != "llvm.usub.sat" and not left.pattern:
            left, right = right, left
        if right.pattern:
            return None
        if op in _CLAMPS and self.is_bold:
            sign, is_lower = op[5], not op.endswith("min")
            edge = self.builder.add(left.first, (min if is_lower else max)(left.pattern))
            inside = self.builder.compare(sign + ("ge" if is_lower else "le"), edge, right.first)
            conditions += [self.no_wrap(left, sign == "s"), inside]
            return left.pattern
        number = right.first.bits if isinstance(right.first, Constant) else None
        if op in ("mul", "shl") and number is not None:
            factor = number if op == "mul" else 1 << number % bits
            return normal_pattern((step * factor for step in left.pattern), bits)
        return self._within_period(op, left, right.first, conditions) if self.is_bold else None

    def _within_period(self, op: str, dividend: Prediction, other: Value, conditions: list[Value]) -> Pattern | None:
        """A quotient is mostly the same in all lanes, and then the remainder keeps the pattern."""
        builder, type_ = self.builder, other.type
        if op in ("lshr", "ashr") and isinstance(other, Constant):
            period: Value = constant(type_, 1 << other.bits % type_.bits)
        elif op == "and" and isinstance(other, Constant) and other.bits & (other.bits + 1) == 0:
            period = constant(type_, other.bits + 1)
        elif op in ops.DIVISIONS:
            period = other
        else:
            return None
        reach = max(dividend.pattern)
        if min(dividend.pattern) < 0 or (isinstance(period, Constant) and period.bits <= 2 * reach):
            return None
        self.is_shaky |= not isinstance(period, Constant)
        is_positive = builder.compare("sgt", period, 0)
        remainder = builder.binary("urem", dividend.first, builder.select(is_positive, period, 1))
        conditions += [is_positive, builder.compare("ult", builder.add(remainder, reach), period)]
        conditions.append(builder.compare("ult", dividend.first, (1 << (type_.bits - 1)) - reach))
        return dividend.pattern if op in ("urem", "srem", "and") else ()

    def no_wrap(self, lanes: Prediction, signed: bool) -> Value:
        low, high = min(lanes.pattern, default=0), max(lanes.pattern, default=0)
        greatest = (1 << (lanes.first.type.bits - signed)) - 1
        return self.builder.compare(
            "sle" if signed else "ule", self.builder.add(lanes.first, low), greatest - high + low
        )
