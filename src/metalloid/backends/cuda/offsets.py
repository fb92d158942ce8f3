"""What can be known of the offsets of a function's accesses: how far apart they lie, and how they are aligned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from metalloid.ir.model import Constant, Function, Instruction, Value, to_signed
from metalloid.ir.types import I32, I64, Int

_ALL_BITS = 64
_LIKELY_ZEROS = 4
_NEAR = 1 << 24
_NEVER_WRAPS = {"zext": "nuw", "sext": "nsw"}
_LEAST_OF_OPERANDS = frozenset(
    {"add", "sub", "or", "xor", "phi", "zext", "sext", "trunc", "llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax"}
)


class Widened(NamedTuple):
    """A narrower sum, but for its constant."""

    op: str
    terms: Terms


Terms = frozenset[tuple[Value | Widened, int]]


class Sum(NamedTuple):
    """Each of `terms` times its factor, and a constant. Offsets with the same terms are a known distance apart."""

    terms: Terms
    constant: int


class Offsets:
    def __init__(self, function: Function, is_size: Callable[[Instruction], bool], small_objects: bool) -> None:
        """`is_size` picks out the values, such as strides, that are mostly round numbers.

        If a 32-bit index wraps around between two accesses, they are gigabytes apart. With `small_objects`, one of them
        is then out of bounds.
        """
        self._small_objects = small_objects
        self._sums: dict[Value, Sum] = {}
        self._sure_zeros = _low_zeros(function, lambda _: False)
        self._likely_zeros = _low_zeros(function, is_size)

    def sum_of(self, value: Value) -> Sum:
        if value not in self._sums:
            self._sums[value] = self._take_apart(value)
        return self._sums[value]

    def sure_alignment(self, terms: Terms) -> int:
        return 1 << _zeros_of_terms(terms, self._sure_zeros)

    def likely_alignment(self, terms: Terms) -> int:
        return 1 << _zeros_of_terms(terms, self._likely_zeros)

    def _take_apart(self, value: Value) -> Sum:
        if isinstance(value, Constant):
            return Sum(frozenset(), value.signed)
        if isinstance(value, Instruction) and value.type in (I32, I64):
            op, operands, bits = value.op, value.operands, value.type.bits
            if op in ("add", "sub"):
                return self._combine(bits, (operands[0], 1), (operands[1], 1 if op == "add" else -1))
            if op in ("mul", "shl") and isinstance(factor := operands[1], Constant):
                return self._combine(bits, (operands[0], factor.signed if op == "mul" else 1 << factor.bits % bits))
            if op in ("zext", "sext") and (widened := self._widen(op, operands[0])):
                return widened
        return Sum(frozenset({(value, 1)}), 0)

    def _widen(self, op: str, narrow: Value) -> Sum | None:
        if narrow.type is I32 and self._small_objects:
            inner = self.sum_of(narrow)
            if inner.terms and abs(inner.constant) < _NEAR:
                return Sum(frozenset({(Widened(op, inner.terms), 1)}), inner.constant)
            return None
        rest, distance = narrow, 0
        match narrow:
            case Instruction(op="add", operands=[first, Constant() as addend]) if _NEVER_WRAPS[op] in narrow.flags:
                rest, distance = first, addend.bits if op == "zext" else addend.signed
        return Sum(frozenset({(Widened(op, frozenset({(rest, 1)})), 1)}), distance)

    def _combine(self, bits: int, *parts: tuple[Value, int]) -> Sum:
        factors: Counter[Value | Widened] = Counter()
        for value, factor in parts:
            for term, own in self.sum_of(value).terms:
                factors[term] = to_signed(factors[term] + own * factor, bits)
        total = sum(self.sum_of(value).constant * factor for value, factor in parts)
        return Sum(frozenset(pair for pair in factors.items() if pair[1]), to_signed(total, bits))


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else _ALL_BITS


def _zeros_of_terms(terms: Terms, zeros: dict[Value, int]) -> int:
    def of_term(term: Value | Widened) -> int:
        return _zeros_of_terms(term.terms, zeros) if isinstance(term, Widened) else zeros.get(term, 0)

    return min((of_term(term) + _trailing_zeros(factor) for term, factor in terms), default=_ALL_BITS)


def _low_zeros(function: Function, is_size: Callable[[Instruction], bool]) -> dict[Value, int]:
    """How many of each integer's lowest bits are zero. Starts from all of them, and gives up what it must."""
    integers = [each for each in function.instructions() if isinstance(each.type, Int)]
    zeros: dict[Value, int] = dict.fromkeys(integers, _ALL_BITS)

    def infer(instruction: Instruction) -> int:
        op, operands = instruction.op, instruction.operands
        known = [_trailing_zeros(each.bits) if isinstance(each, Constant) else zeros.get(each, 0) for each in operands]
        if op in _LEAST_OF_OPERANDS:
            return min(known)
        if op in ("select", "mtl.blend"):
            return min(known[1:])
        if op in ("mul", "and"):
            return sum(known) if op == "mul" else max(known)
        if op in ("shl", "lshr", "ashr") and isinstance(distance := operands[1], Constant):
            return (
                known[0] + distance.bits
                if op == "shl"
                else max(min(known[0], instruction.type.bits) - distance.bits, 0)
            )
        return known[0] if op == "shl" else _LIKELY_ZEROS * is_size(instruction)

    changed = True
    while changed:
        changed = False
        for instruction in integers:
            if (count := infer(instruction)) < zeros[instruction]:
                zeros[instruction], changed = count, True
    return zeros
