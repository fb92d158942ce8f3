"""Finds what each pointer may lead into."""

from metalloid.ir import ops
from metalloid.ir.model import Constant, Function, Global, Instruction, Value
from metalloid.ir.types import PTR, Pointer

ANYWHERE = Value(PTR)
"""The origin of a pointer that comes from memory, an integer or a caller."""

DERIVED = ("getelementptr", "addrspacecast", "bitcast", "freeze", "phi", "select")


class Provenance:
    """An origin is a parameter, a global, a local variable or ANYWHERE. Null has none."""

    def __init__(self, function: Function) -> None:
        derived = [each for each in function.instructions() if isinstance(each.type, Pointer) and each.op in DERIVED]
        self._origins: dict[Value, frozenset[Value]] = dict.fromkeys(derived, frozenset())
        changed = True
        while changed:
            changed = False
            for pointer in derived:
                sources = (self[each] for each in pointer.operands if isinstance(each.type, Pointer))
                origins = frozenset[Value]().union(*sources)
                if origins != self._origins[pointer]:
                    self._origins[pointer], changed = origins, True

    def __getitem__(self, pointer: Value) -> frozenset[Value]:
        if pointer in self._origins:
            return self._origins[pointer]
        if isinstance(pointer, Constant | Function):
            return frozenset()
        is_root = isinstance(pointer, Instruction) and pointer.op in ("alloca", ops.PARAMETER)
        return frozenset({pointer if is_root or isinstance(pointer, Global) else ANYWHERE})

    def parameters(self, pointer: Value) -> set[int]:
        """The positions of the parameters among its origins."""
        return {each.number for each in self[pointer] if isinstance(each, Instruction) and each.op == ops.PARAMETER}
