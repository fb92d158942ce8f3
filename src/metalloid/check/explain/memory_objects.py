"""The buffers, textures and variables of a dispatch, as messages name them."""

from typing import NamedTuple

from metalloid.ir.program import Site
from metalloid.ir.signature import DataType, Parameter


class MemoryObject(NamedTuple):
    name: str
    memory: str
    """"device", "constant", "threadgroup", "thread" or "texture"; empty if the object is unknown."""
    size: int = 0
    element_size: int = 0
    """0 unless it is an array."""
    parameter: Parameter | None = None
    site: Site | None = None
    image: tuple[int, int, int] | None = None
    """For a texture of one plane: the width and height of its first level, and the bytes of a texel."""

    def __str__(self) -> str:
        return f"'{self.name}'" if self.name else "a temporary value"

    @property
    def length(self) -> int:
        """An array's whole elements."""
        return self.size // self.element_size

    @property
    def is_whole_array(self) -> bool:
        return self.element_size > 0 and self.size % self.element_size == 0

    @property
    def declaration(self) -> tuple[Site | None, str]:
        return self.site, f"{self} is declared here"

    def part(self, offset: int) -> str:
        """What lies at an offset, as in "element 5 of 'x'"."""
        if self.memory == "texture":
            width, height, texel = self.image or (1, 0, 1)
            y, x = divmod(offset // texel, width)
            return f"texel ({x}, {y}) of {self}" if 0 <= y < height else f"a texel of {self}"
        data = self.parameter.data if self.parameter else None
        member = _member_at(data, offset % data.size) if data and data.size else ""
        if not self.element_size:
            return f"'{self.name}{member}'" if self.name and 0 <= offset < self.size else f"byte {offset} of {self}"
        where = f"element {offset // self.element_size} of {self}"
        return f"'{member[1:]}' in {where}" if member else where


def _member_at(data: DataType, offset: int) -> str:
    for field in data.fields:
        if field.offset <= offset < field.offset + field.type.size:
            return f".{field.name}{_member_at(field.type, offset - field.offset)}"
    if data.kind == "array" and data.element and data.element.size:
        index, rest = divmod(offset, data.element.size)
        return f"[{index}]{_member_at(data.element, rest)}"
    return ""
