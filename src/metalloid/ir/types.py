"""The IR's types, with their layout. Each exists once, so `is` compares them."""

from __future__ import annotations

from functools import cache


class Type:
    def __init__(self, text: str, size: int, alignment: int) -> None:
        self.text = text
        self.size = size
        self.alignment = alignment
        self.bits = 8 * size

    def __repr__(self) -> str:
        return self.text


class Int(Type):
    def __init__(self, bits: int) -> None:
        size = 1 << (-(-bits // 8) - 1).bit_length()
        super().__init__(f"i{bits}", size, min(size, 16))
        self.bits = bits


class Float(Type):
    pass


class Pointer(Type):
    def __init__(self, space: int) -> None:
        super().__init__(f"ptr addrspace({space})" if space else "ptr", 8, 8)
        self.space = space


class Vector(Type):
    """Only the CPU back end makes these: a value for each lane of a gang."""

    def __init__(self, element: Type, count: int) -> None:
        super().__init__(f"<{count} x {element}>", element.size * count, element.alignment)
        self.element = element
        self.count = count


class Array(Type):
    def __init__(self, element: Type, count: int) -> None:
        super().__init__(f"[{count} x {element}]", element.size * count, element.alignment)
        self.element = element
        self.count = count


class Struct(Type):
    def __init__(self, fields: tuple[Type, ...], packed: bool) -> None:
        self.fields = fields
        self.offsets: list[int] = []
        end = 0
        for field in fields:
            self.offsets.append(end if packed else align_up(end, field.alignment))
            end = self.offsets[-1] + field.size
        alignment = 1 if packed else max((field.alignment for field in fields), default=1)
        text = "{ " + ", ".join(field.text for field in fields) + " }"
        super().__init__(f"<{text}>" if packed else text, align_up(end, alignment), alignment)


def align_up(number: int, alignment: int) -> int:
    return number + -number % alignment


integer = cache(Int)
pointer = cache(Pointer)
vector = cache(Vector)
array = cache(Array)
_struct = cache(Struct)


def struct(*fields: Type, packed: bool = False) -> Struct:
    return _struct(fields, packed)


def member(aggregate: Type, index: int) -> tuple[int, Type]:
    """The offset and type of one member of an array or struct."""
    if isinstance(aggregate, Array):
        return index * aggregate.element.size, aggregate.element
    assert isinstance(aggregate, Struct)
    return aggregate.offsets[index], aggregate.fields[index]


def members(aggregate: Array | Struct) -> list[tuple[int, Type]]:
    count = aggregate.count if isinstance(aggregate, Array) else len(aggregate.fields)
    return [member(aggregate, index) for index in range(count)]


def innermost(type_: Type) -> Type:
    """The element of an array of any rank."""
    return innermost(type_.element) if isinstance(type_, Array) else type_


def scalar_of(type_: Type) -> Type:
    return type_.element if isinstance(type_, Vector) else type_


def with_scalar(type_: Type, scalar: Type) -> Type:
    """`scalar`, or a vector of it as long as `type_`."""
    return vector(scalar, type_.count) if isinstance(type_, Vector) else scalar


GENERIC, DEVICE, CONSTANT, THREADGROUP = range(4)
"""Clang gives `constant` the number 4, but there LLVM would drop the stores that initialise a global."""

VOID = Type("void", 0, 1)
I1, I8, I16, I32, I64 = map(integer, (1, 8, 16, 32, 64))
HALF = Float("half", 2, 2)
BFLOAT = Float("bfloat", 2, 2)
FLOAT = Float("float", 4, 4)
DOUBLE = Float("double", 8, 8)
PTR = pointer(GENERIC)
