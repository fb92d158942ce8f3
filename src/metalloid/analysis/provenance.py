"""Finds what each pointer may lead into, and how far."""

from collections.abc import Iterator

from metalloid.ir import ops
from metalloid.ir.model import Constant, Function, Global, Instruction, Value, constant
from metalloid.ir.types import GENERIC, I64, PTR, Pointer, Struct, Type, array, member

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


def candidates(object_: Value) -> set[int | Instruction] | None:
    """The numbers and local variables that an object may be, or None if it could be any."""
    found: set[int | Instruction] = set()
    unvisited, seen = [object_], {object_}
    while unvisited:
        value = unvisited.pop()
        if isinstance(value, Constant):
            found.add(value.bits)
        elif isinstance(value, Instruction) and value.op == ops.LOCAL:
            found.add(value)
        elif isinstance(value, Instruction) and value.op in ("phi", "select", ops.BLEND):
            fresh = set(value.operands[value.op != "phi" :]) - seen
            seen |= fresh
            unvisited += fresh
        else:
            return None
    return found


def writes(instruction: Instruction) -> bool:
    """Through its `pointer`."""
    op = instruction.op
    return op == "store" or op in ops.MEMORY_INTRINSICS or (op == ops.ATOMIC_AT and instruction.update != "load")


def space_of(pointer: Value) -> int:
    """Its address space, or that of the pointer from which a generic one was made, as for a method's `this`."""
    while True:
        assert isinstance(pointer.type, Pointer)
        space = pointer.type.space
        if space != GENERIC or not (
            isinstance(pointer, Instruction) and pointer.op in ("getelementptr", "addrspacecast")
        ):
            return space
        pointer = pointer.operands[0]


def scaled_indices(step: Instruction) -> Iterator[tuple[Value, int]]:
    """A `getelementptr` adds the sum of these products. A struct's field counts as its offset, once."""
    indexed: Type = array(step.detail, 0)
    for index in step.indices:
        is_field = isinstance(indexed, Struct)
        distance, indexed = member(indexed, index.bits if is_field and isinstance(index, Constant) else 1)
        yield (constant(I64, distance), 1) if is_field else (index, distance)


def fixed_offset(step: Instruction) -> int:
    """What its constant indices add."""
    return sum(index.signed * scale for index, scale in scaled_indices(step) if isinstance(index, Constant))


def constant_offset(pointer: Value) -> tuple[Value, int]:
    """Splits a pointer into another and a constant distance from that."""
    offset = 0
    while isinstance(pointer, Instruction) and pointer.op in ("getelementptr", "addrspacecast"):
        base, *indices = pointer.operands
        if not all(isinstance(each, Constant) for each in indices):
            break
        offset += fixed_offset(pointer) if indices else 0
        pointer = base
    return pointer, offset
