"""Finds whether the bits of a kernel's pointers can be seen: by the kernel itself, as data, or by the host."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from metalloid.analysis.provenance import ANYWHERE, DERIVED, fixed_offset
from metalloid.ir import ops
from metalloid.ir.model import Constant, Function, Global, Instruction, Module, Value
from metalloid.ir.search import reachable
from metalloid.ir.signature import Signature
from metalloid.ir.types import CONSTANT, GENERIC, I8, I32, I64, Array, Pointer, Struct, Type, members

_ORIGINS = ("alloca", ops.PARAMETER, "inttoptr")
_Place = tuple[Value, int]
"""A pointer's origin, and its offset there if every index that varies is zero."""


def shows_pointers(module: Module, signature: Signature) -> bool:
    """Whether a pointer lies in memory that threads share, or in bytes of a variable that also serve as data."""
    if any(each.is_data_buffer and each.data.holds("pointer") for each in signature.parameters):
        return True
    if not any(_is_pointer_access(each) for each in module.instructions()):
        return False
    places = _Places(module)
    pointers: set[Hashable] = set()
    data: set[Hashable] = set()
    for each in module.instructions():
        if _is_pointer_access(each):
            for place in places[each.pointer]:
                if _is_shared(place[0], each, signature):
                    return True
                pointers.update(_bytes(place, I64.size))
        elif each.op == "load" or (each.op == "store" and _may_be_address(each.value)):
            data.update(at for place in places[each.pointer] for at in _bytes(place, each.accessed_type.size))
        elif each.op in ("llvm.memcpy", "llvm.memmove") and isinstance(size := each.length, Constant):
            ends = [*places[each.pointer], *places[each.source]]
            if len({(_variable_type(origin), offset) for origin, offset in ends}) > 1:
                data.update(at for place in ends for at in _bytes(place, size.bits))
    return not pointers.isdisjoint(data)


def stores_addresses(module: Module, signature: Signature) -> bool:
    """Whether more than the low bits of a buffer's address may outlast the dispatch."""
    stores = [each for each in module.instructions() if each.op in ("store", "call", "ret", ops.ATOMIC_AT)]
    stored = reachable((value for each in stores for value in each.operands), _carried)
    places = _Places(module)
    origins = (origin for each in stored if (p := cast_pointer(each)) for origin, _ in places[p])
    if any(each is ANYWHERE or _role(each, signature) in ("buffer", "inttoptr") for each in origins):
        return True
    may_copy = any(each.data.holds("pointer") and each.address_space == "device" for each in signature.parameters)
    return (may_copy or any(map(_is_pointer_access, stores))) and shows_pointers(module, signature)


def _carried(value: Value) -> list[Value]:
    """The operands of which a whole address can survive in the value."""
    if not isinstance(value, Instruction) or isinstance(value.type, Pointer) or value.op in ("load", "icmp", "urem"):
        return []
    return [] if is_low_bits(value) or is_pointer_difference(value) else value.operands


def cast_pointer(value: Value) -> Value | None:
    """The pointer that an integer is cast from."""
    return value.value if isinstance(value, Instruction) and value.op.startswith("ptrto") else None


def is_pointer_difference(value: Instruction) -> bool:
    return value.op == "sub" and value.type is I64 and all(map(cast_pointer, value.operands))


def _role(origin: Value, signature: Signature) -> str:
    """That of a parameter, or else the operation."""
    if not isinstance(origin, Instruction):
        return ""
    return signature.parameters[origin.number].role if origin.op == ops.PARAMETER else origin.op


def is_low_bits(value: Instruction) -> bool:
    return value.op == "and" and isinstance(mask := value.right, Constant) and mask.bits < 1 << 16


def _is_pointer_access(instruction: Instruction) -> bool:
    return instruction.op in ("load", "store") and _holds_pointer(instruction.accessed_type)


def _holds_pointer(type_: Type) -> bool:
    if isinstance(type_, Array | Struct):
        return any(_holds_pointer(each) for each in {each for _, each in members(type_)})
    return isinstance(type_, Pointer)


def _may_be_address(value: Value) -> bool:
    """Or half of one. Zeros, and what the checker fills a new variable with, are not."""
    is_filler = isinstance(value, Constant) or (isinstance(value, Instruction) and value.op == ops.UNDEFINED)
    return value.type in (I32, I64) and not is_filler


def _is_shared(origin: Value, access: Instruction, signature: Signature) -> bool:
    """Textures and constant globals hold pointers too, which only the kernel reads."""
    pointer = access.pointer.type
    assert isinstance(pointer, Pointer)
    if origin is ANYWHERE:
        return pointer.space not in (GENERIC, CONSTANT)
    if isinstance(origin, Global):
        return not origin.is_constant
    return _role(origin, signature) in ("buffer", "threadgroup", "inttoptr")


def _variable_type(origin: Value) -> Type | None:
    return origin.detail if isinstance(origin, Instruction) and origin.op == "alloca" else None


def _bytes(place: _Place, size: int) -> Iterator[tuple[Type, int]]:
    """Variables of one type count as one, and so do the elements of an array, unless it is of untyped bytes."""
    if (variable := _variable_type(place[0])) and variable.size:
        yield from ((variable, _in_first_element(variable, (place[1] + at) % variable.size)) for at in range(size))


def _in_first_element(type_: Type, offset: int) -> int:
    if isinstance(type_, Array) and type_.size and type_.element is not I8:
        return _in_first_element(type_.element, offset % type_.element.size)
    if isinstance(type_, Struct) and (before := [each for each in members(type_) if each[0] <= offset]):
        start, field = before[-1]
        return start + _in_first_element(field, offset - start)
    return offset


class _Places:
    """Follows pointers back through calls too."""

    def __init__(self, module: Module) -> None:
        self._passed: dict[Value, list[Value]] = defaultdict(list)
        for call in module.instructions():
            if call.op == "call" and isinstance(callee := call.callee, Function):
                for argument, value in zip(callee.arguments, call.arguments, strict=False):
                    self._passed[argument].append(value)

    def __getitem__(self, pointer: Value) -> Iterator[_Place]:
        pending, seen = [(pointer, 0)], {pointer}
        while pending:
            value, offset = pending.pop()
            sources = self._passed.get(value, [])
            if isinstance(value, Instruction) and value.op in DERIVED:
                sources = [each for each in value.operands if isinstance(each.type, Pointer)]
                offset += fixed_offset(value) if value.op == "getelementptr" else 0
            elif isinstance(value, Global) or (isinstance(value, Instruction) and value.op in _ORIGINS):
                yield value, offset
            elif not sources and not isinstance(value, Constant):
                yield ANYWHERE, offset
            pending += [(each, offset) for each in sources if each not in seen]
            seen.update(sources)
