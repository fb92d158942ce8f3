"""Finds how many of each integer's lowest bits are zero."""

from collections.abc import Callable

from metalloid.analysis.sums import Terms, Widened
from metalloid.ir import ops
from metalloid.ir.model import Constant, Function, Instruction, Value
from metalloid.ir.types import Int

_ALL_BITS = 64
_LEAST_OF_OPERANDS = frozenset(
    {"add", "sub", "or", "xor", "phi", "zext", "sext", "trunc", "llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax"}
)


class Alignment:
    def __init__(self, function: Function, given: Callable[[Instruction], int] = lambda _: 0) -> None:
        """`given` says how many bits to take for zero in a value that arithmetic tells nothing of.

        It starts from the hope that all bits are zero, and gives up only what it must.
        """
        self._given = given
        integers = [each for each in function.instructions() if isinstance(each.type, Int)]
        self._zeros: dict[Value, int] = dict.fromkeys(integers, _ALL_BITS)
        changed = True
        while changed:
            changed = False
            for instruction in integers:
                if (count := self._infer(instruction)) < self._zeros[instruction]:
                    self._zeros[instruction], changed = count, True

    def of(self, terms: Terms) -> int:
        """A power of two that divides their sum."""
        return 1 << self._of_terms(terms)

    def _of_terms(self, terms: Terms) -> int:
        return min((self.zeros(term) + _trailing_zeros(factor) for term, factor in terms), default=_ALL_BITS)

    def zeros(self, term: Value | Widened) -> int:
        if isinstance(term, Widened):
            return self._of_terms(term.terms)
        return _trailing_zeros(term.bits) if isinstance(term, Constant) else self._zeros.get(term, 0)

    def _infer(self, instruction: Instruction) -> int:
        op, known = instruction.op, [*map(self.zeros, instruction.operands)]
        if op in _LEAST_OF_OPERANDS:
            return min(known)
        if op in ("select", ops.BLEND):
            return min(known[1:])
        if op in ("mul", "and"):
            return sum(known) if op == "mul" else max(known)
        if op in ("shl", "lshr", "ashr") and isinstance(distance := instruction.right, Constant):
            bits = distance.bits % instruction.type.bits
            return known[0] + bits if op == "shl" else max(min(known[0], instruction.type.bits) - bits, 0)
        return known[0] if op == "shl" else self._given(instruction)


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else _ALL_BITS
