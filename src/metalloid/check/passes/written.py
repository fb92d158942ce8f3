"""Tells the operations that the source wrote from those inside the library, even after inlining.

An inlined operation has the place of its call, so it is known by that place. Nothing is added to the code.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from metalloid.ir.model import Function, Instruction, Module
from metalloid.ir.signature import Builtin, Place

_OPAQUE = "library"


class Written:
    """Made from Clang's output. A vector's operator counts as its operations, and a function only by its name."""

    def __init__(self, module: Module, builtins: Mapping[str, Builtin]) -> None:
        self.library = {each for each in module.functions if not any(i.site for i in each.instructions())}
        self.operators: set[Function] = set()
        """The library's functions that stand for what the source wrote."""

        @cache
        def inside(function: Function) -> frozenset[str]:
            if (builtin := builtins.get(function.name)) and builtin.kind != "subscript":
                return frozenset({_OPAQUE, builtin.name})
            self.operators.add(function)
            return frozenset().union(*map(words, function.instructions()))

        def words(each: Instruction) -> frozenset[str]:
            if each.op == "call" and isinstance(each.callee, Function) and each.callee in self.library:
                return inside(each.callee)
            return frozenset({each.op + " nsw" * ("nsw" in each.flags)})

        self._words: dict[Place, set[str]] = defaultdict(set)
        for instruction in module.instructions():
            if instruction.site:
                self._words[instruction.site.place] |= words(instruction)

    def has(self, instruction: Instruction, *words: str) -> bool:
        """Whether any of these operations or functions stands at its place."""
        return instruction.site is not None and not self._words[instruction.site.place].isdisjoint(words)

    def is_surely(self, instruction: Instruction, *words: str) -> bool:
        """Whether it is one of these, as the source wrote it. A macro may put a call in the same place."""
        return self.has(instruction, *words) and not self.has(instruction, _OPAQUE)

    def is_signed(self, instruction: Instruction) -> bool:
        """Of a sum or a product. A template may be unsigned in the same place."""
        return self.is_surely(instruction, f"{instruction.op} nsw") and not self.has(instruction, instruction.op)
