"""Takes offsets apart into sums, to find those that lie a known distance from each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from metalloid.ir.model import Constant, Instruction, Value, to_signed
from metalloid.ir.types import I32, I64

_NEAR = 1 << 24
_NEVER_WRAPS = {"zext": "nuw", "sext": "nsw"}


class Widened(NamedTuple):
    """A narrower sum, but for its constant."""

    op: str
    terms: Terms


Terms = frozenset[tuple[Value | Widened, int]]


class Sum(NamedTuple):
    """Each of `terms` times its factor, and a constant."""

    terms: Terms
    constant: int


class Sums:
    def __init__(self, ignore_wraps: bool) -> None:
        """With `ignore_wraps`, `x[i + 1]` follows `x[i]` even though a 32-bit `i` may wrap around.

        The two are then gigabytes apart, so unless the object is that large, they are not both inside it.
        """
        self._ignore_wraps = ignore_wraps
        self._sums: dict[Value, Sum] = {}

    def __getitem__(self, value: Value) -> Sum:
        if value not in self._sums:
            self._sums[value] = self._take_apart(value)
        return self._sums[value]

    def related(self, accesses: Iterable[Instruction]) -> list[list[Instruction]]:
        """Groups accesses whose distances are known, each group from its lowest offset up."""
        groups: dict[object, list[Instruction]] = {}
        for access in accesses:
            groups.setdefault((access.object, self[access.offset].terms), []).append(access)
        return [sorted(group, key=lambda each: self[each.offset].constant) for group in groups.values()]

    def _take_apart(self, value: Value) -> Sum:
        if isinstance(value, Constant):
            return Sum(frozenset(), value.signed)
        if isinstance(value, Instruction) and value.type in (I32, I64):
            op, bits = value.op, value.type.bits
            if op in ("add", "sub"):
                return self._combine(bits, (value.left, 1), (value.right, 1 if op == "add" else -1))
            if op in ("mul", "shl") and isinstance(factor := value.right, Constant):
                return self._combine(bits, (value.left, factor.signed if op == "mul" else 1 << factor.bits % bits))
            if op in ("zext", "sext"):
                inner = self._narrow(op, value.value)
                return Sum(frozenset({(Widened(op, inner.terms), 1)}), inner.constant)
        return Sum(frozenset({(value, 1)}), 0)

    def _narrow(self, op: str, value: Value) -> Sum:
        """With a constant that may be added after widening."""
        if value.type is I32 and self._ignore_wraps and self[value].terms and abs(self[value].constant) < _NEAR:
            return self[value]
        match value:
            case Instruction(op="add", operands=[rest, Constant() as addend]) if _NEVER_WRAPS[op] in value.flags:
                return Sum(frozenset({(rest, 1)}), addend.bits if op == "zext" else addend.signed)
        return Sum(frozenset({(value, 1)}), 0)

    def _combine(self, bits: int, *parts: tuple[Value, int]) -> Sum:
        factors: Counter[Value | Widened] = Counter()
        for value, factor in parts:
            for term, own in self[value].terms:
                factors[term] = to_signed(factors[term] + own * factor, bits)
        total = sum(self[value].constant * factor for value, factor in parts)
        return Sum(frozenset(pair for pair in factors.items() if pair[1]), to_signed(total, bits))
