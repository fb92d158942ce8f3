"""Metal's pixel formats, as `include/functions/texture/format.h` reads them."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple


class Encoding(IntEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    SMALL_FLOAT = 2
    SHARED_EXPONENT = 3
    UNORM = 4
    SRGB = 5
    SNORM = 6
    UNSIGNED_INTEGER = 7
    SIGNED_INTEGER = 8


class PixelFormat(NamedTuple):
    name: str
    encoding: Encoding
    size: int
    """Of a texel, in bytes."""
    offsets: tuple[int, ...]
    """The first bits of red, green, blue and alpha."""
    widths: tuple[int, ...]
    """Zero for a channel that is absent."""

    @property
    def code(self) -> int:
        channels = (offset | width << 7 for offset, width in zip(self.offsets, self.widths, strict=True))
        return self.encoding | self.size << 4 | sum(bits << 9 + 13 * rank for rank, bits in enumerate(channels))

    @property
    def reads_as(self) -> str:
        """The kind of number that a kernel sees: "float", "int" or "uint"."""
        return {Encoding.SIGNED_INTEGER: "int", Encoding.UNSIGNED_INTEGER: "uint"}.get(self.encoding, "float")


def _format(name: str, encoding: Encoding, channels: str, *widths: int) -> PixelFormat:
    """`channels` names the fields from the lowest bits up."""
    fields = {channel: (sum(widths[:rank]), widths[rank]) for rank, channel in enumerate(channels)}
    offsets, ordered_widths = zip(*(fields.get(channel, (0, 0)) for channel in "rgba"), strict=True)
    return PixelFormat(name, encoding, sum(widths) // 8, offsets, ordered_widths)


_NORMALISED = {"Unorm": Encoding.UNORM, "Snorm": Encoding.SNORM}
_INTEGERS = {"Uint": Encoding.UNSIGNED_INTEGER, "Sint": Encoding.SIGNED_INTEGER}
_ENCODINGS_BY_WIDTH = {
    8: _NORMALISED | _INTEGERS | {"Unorm_srgb": Encoding.SRGB},
    16: _NORMALISED | _INTEGERS | {"Float": Encoding.FLOAT16},
    32: _INTEGERS | {"Float": Encoding.FLOAT32},
}


@cache
def pixel_formats() -> dict[str, PixelFormat]:
    """All formats, by the names that `MTLPixelFormat` has in Swift, in lower case."""
    formats = [
        _format(f"{channels}{width}{suffix}", encoding, channels, *[width] * len(channels))
        for channels in ("r", "rg", "rgba")
        for width, encodings in _ENCODINGS_BY_WIDTH.items()
        for suffix, encoding in encodings.items()
    ]
    formats += [
        _format("a8Unorm", Encoding.UNORM, "a", 8),
        _format("bgra8Unorm", Encoding.UNORM, "bgra", 8, 8, 8, 8),
        _format("bgra8Unorm_srgb", Encoding.SRGB, "bgra", 8, 8, 8, 8),
        _format("b5g6r5Unorm", Encoding.UNORM, "bgr", 5, 6, 5),
        _format("a1bgr5Unorm", Encoding.UNORM, "abgr", 1, 5, 5, 5),
        _format("abgr4Unorm", Encoding.UNORM, "abgr", 4, 4, 4, 4),
        _format("bgr5A1Unorm", Encoding.UNORM, "bgra", 5, 5, 5, 1),
        _format("rgb10a2Unorm", Encoding.UNORM, "rgba", 10, 10, 10, 2),
        _format("rgb10a2Uint", Encoding.UNSIGNED_INTEGER, "rgba", 10, 10, 10, 2),
        _format("bgr10a2Unorm", Encoding.UNORM, "bgra", 10, 10, 10, 2),
        _format("rg11b10Float", Encoding.SMALL_FLOAT, "rgb", 11, 11, 10),
        _format("rgb9e5Float", Encoding.SHARED_EXPONENT, "rgbe", 9, 9, 9, 5),
        _format("depth16Unorm", Encoding.UNORM, "r", 16),
        _format("depth32Float", Encoding.FLOAT32, "r", 32),
        _format("stencil8", Encoding.UNSIGNED_INTEGER, "r", 8),
    ]
    return {each.name.lower(): each for each in formats}
