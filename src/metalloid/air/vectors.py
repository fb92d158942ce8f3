"""AIR's vector types, which last only from reading to scalarising."""

from collections.abc import Iterator
from functools import cache

from metalloid.ir.types import Array, Struct, Type, members

MATRIX_ELEMENTS = 64


class ShortVector(Array):
    """An array with a vector's size and alignment.

    A SIMD-group matrix takes the room of its 64 elements, but a thread holds only the first two.
    """

    def __init__(self, element: Type, length: int) -> None:
        super().__init__(element, 2 if length == MATRIX_ELEMENTS else length)
        self.length = length
        self.text = f"<{length} x {element}>"
        self.size = self.alignment = element.size << (length - 1).bit_length()


short_vector = cache(ShortVector)


@cache
def holds_vectors(type_: Type) -> bool:
    if isinstance(type_, Array):
        return isinstance(type_, ShortVector) or holds_vectors(type_.element)
    return isinstance(type_, Struct) and any(map(holds_vectors, type_.fields))


def leaves(type_: Type, start: int = 0) -> Iterator[tuple[int, Type]]:
    """The offset and type of each scalar."""
    if isinstance(type_, Array | Struct):
        for offset, member in members(type_):
            yield from leaves(member, start + offset)
    else:
        yield start, type_


def scalars(type_: Type) -> list[Type]:
    return [leaf for _, leaf in leaves(type_)]
