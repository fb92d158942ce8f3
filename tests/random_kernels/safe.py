"""Builds expressions that cannot overflow, by knowing the span of values that each may have."""

from itertools import product

from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import COMPARISONS, OPERATORS, common_type, promoted

Span = tuple[int, int]
Operand = s.Expression | int
UNSIGNED = {8: s.UCHAR, 16: s.USHORT, 32: s.UINT, 64: s.ULONG}
STORED_FLOATS = (-s.STORED_FLOAT_LIMIT, s.STORED_FLOAT_LIMIT)


def fits(span: Span, type: s.Scalar) -> bool:
    return type.low <= span[0] and span[1] <= type.high


def lift(operand: Operand) -> s.Expression:
    return s.Const(s.INT, operand) if isinstance(operand, int) else operand


def element(base: s.Expression, index: Operand | None = None) -> s.Index:
    return s.Index(base.type.element, base, None if index is None else lift(index))


def member(base: s.Expression, position: int) -> s.Member:
    return s.Member(s.parts_of(base.type)[position], base, position)


def moved(pointer: s.Expression, distance: Operand) -> s.Binary:
    return s.Binary(pointer.type, "+", pointer, lift(distance))


def test(symbol: str, left: Operand, right: Operand) -> s.Binary:
    return s.Binary(s.BOOL, symbol, lift(left), lift(right))


class SafeBuilder:
    def __init__(self) -> None:
        self.spans: dict[s.Expression, Span] = {}
        """What is known of expressions beyond what their operands tell."""

    def known(self, expression: s.Expression, low: int, high: int) -> s.Expression:
        self.spans[expression] = low, high
        return expression

    def span(self, expression: s.Expression) -> Span:
        type = expression.type
        span = self.spans.get(expression) or self._unwrapped_span(expression)
        if span is None and type.floating:
            return STORED_FLOATS
        return span if span and fits(span, type) else (type.low, type.high)

    def _span_as(self, type: s.Scalar, expression: s.Expression) -> Span:
        span = self.span(expression)
        return span if fits(span, type) else (type.low, type.high)

    def _unwrapped_span(self, expression: s.Expression) -> Span | None:
        match expression:
            case s.Const(_, value):
                return value, value
            case s.Cast(_, operand):
                return self.span(operand)
            case s.Unary(_, "-", operand):
                low, high = self.span(operand)
                return -high, -low
            case s.Select(_, _, if_true, if_false):
                ends = *self.span(if_true), *self.span(if_false)
                return min(ends), max(ends)
            case s.Builtin(_, "min" | "max" as name, arguments):
                lows, highs = zip(*map(self.span, arguments), strict=True)
                return (min(lows), min(highs)) if name == "min" else (max(lows), max(highs))
            case s.Builtin(_, "clamp", (_, low, high)):
                return self.span(low)[0], self.span(high)[1]
            case s.Binary(type, symbol, left, right) if symbol in OPERATORS:
                return _operation_span(symbol, self._span_as(type, left), self._span_as(type, right))
        return None

    def cast(self, type: s.Scalar, operand: Operand) -> s.Expression:
        operand = lift(operand)
        if operand.type == type:
            return operand
        if isinstance(operand, s.Const) and fits((operand.value, operand.value), type):
            return s.Const(type, operand.value)
        if type != s.BOOL and (type.floating or operand.type.floating) and not fits(self.span(operand), type):
            operand = self.cast(s.INT, operand) if operand.type.floating else operand
            operand = s.Cast(s.CHAR, operand) if type.floating else operand
        return operand if operand.type == type else s.Cast(type, operand)

    def storable(self, type: s.Scalar, value: s.Expression) -> s.Expression:
        """`value` as a `type` that a variable or a buffer may hold."""
        value = self.cast(type, value)
        if type.floating and max(map(abs, self.span(value))) > s.STORED_FLOAT_LIMIT:
            return self.function("clamp", value, *STORED_FLOATS)
        return value

    def function(self, name: str, first: s.Expression, *others: Operand) -> s.Builtin:
        return s.Builtin(first.type, name, (first, *(self.cast(first.type, other) for other in others)))

    def select(self, condition: s.Expression, if_true: s.Expression, if_false: Operand) -> s.Select:
        return s.Select(if_true.type, condition, if_true, self.cast(if_true.type, if_false))

    def op(self, symbol: str, left: Operand, right: Operand) -> s.Expression:
        """The operation as it is if that is safe, and else the nearest one that is."""
        left, right = lift(left), lift(right)
        if symbol in COMPARISONS:
            return test(symbol, left, right)
        if symbol in ("<<", ">>"):
            type = promoted(left.type)
            low, high = self.span(right)
            if low < 0 or high >= type.bits:
                right = self.op("&", right, type.bits - 1)
        else:
            type = common_type(left.type, right.type)
            if symbol in "/%" and self.span(right)[0] <= 0:
                return self.op(symbol, left, self.op("+", self.op("&", right, 15), 1))
        result = s.Binary(type, symbol, left, right)
        if type.signed and symbol in ("+", "-", "*", "<<"):
            span = self._unwrapped_span(result)
            if span is None or not fits(span, type):
                if type.floating:
                    return self.function("max", left, right)
                return self.op(symbol, self.cast(UNSIGNED[type.bits], left), right)
        return result


def _operation_span(symbol: str, left: Span, right: Span) -> Span | None:
    natural = left[0] >= 0 and right[0] >= 0
    match symbol:
        case "&":
            highs = [high for low, high in (left, right) if low >= 0]
            return (0, min(highs)) if highs else None
        case "|" | "^":
            return (0, (1 << max(left[1], right[1]).bit_length()) - 1) if natural else None
        case "%":
            return 0 if left[0] >= 0 else 1 - right[1], right[1] - 1
        case "<<" if not natural:
            return None
    corners = [OPERATORS[symbol](*corner) for corner in product(left, right)]
    return min(corners), max(corners)
