"""The oracle's memory: objects made of cells, one for each scalar, and the buffers' first contents."""

from collections.abc import Hashable
from functools import cache
from typing import Any

import numpy as np

from tests.random_kernels import rounding
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import Undefined, wrapped
from tests.random_kernels.layout import dtype_of, layout_of, rounded_up

_SEVERAL = object()


class Memory:
    """One object. A cell that holds None is uninitialised. If all are of one `unit`, it may be read as wider."""

    __slots__ = ("cells", "unit")

    def __init__(self, cells: list[Any], unit: s.Scalar | None = None) -> None:
        self.cells = cells
        self.unit = unit

    def reach(self, start: int, count: int) -> bool:
        """Whether these cells exist."""
        if start < 0 or start + count > len(self.cells):
            raise Undefined("an address lies outside its object")
        return True

    def span_of(self, type: s.Type) -> int:
        """How many cells a value of this type takes."""
        return layout_of(type).size * 8 // self.unit.bits if self.unit else cell_count(type)


class SharedMemory(Memory):
    def __init__(self, cells: list[Any], space: str, writable: bool = True) -> None:
        super().__init__(cells)
        self.space = space
        self.writable = writable
        self._users: dict[Hashable, tuple[object, object]] = {}

    def note(self, unordered: Hashable, user: object, kind: str) -> None:
        """Records one of the accesses that share a key. Several users may only all read, or all do one atomic."""
        first_user, first_kind = self._users.get(unordered, (user, kind))
        users = user if user == first_user else _SEVERAL
        kinds = kind if kind == first_kind else _SEVERAL
        if users is _SEVERAL and kinds in (_SEVERAL, "write"):
            raise Undefined("a data race")
        self._users[unordered] = users, kinds


class BufferMemory(SharedMemory):
    """It grows as the kernel reaches further, unless the buffer has a length of its own."""

    def __init__(self, buffer: s.Buffer) -> None:
        type = buffer.type
        super().__init__([], type.space, writable=type.space == "device" and not type.const)
        self.buffer = buffer
        self.unit = type.element if isinstance(type.element, s.Scalar) else unit_of(type.element)
        self.alignment = layout_of(type.element).alignment
        pixels = isinstance(type, s.Texture) and type.width * type.height
        self._used = (buffer.length or pixels or 1) * cell_count(type.element)
        self._grow()

    def reach(self, start: int, count: int) -> bool:
        end = start + count
        if start >= 0 and end <= self._used:
            return True
        if self.buffer.length:
            if start < self._used and end > 0:
                raise Undefined("an access lies partly outside its buffer")
            return False
        if start < 0 or end > s.BUFFER_LIMIT:
            raise Undefined("an address lies outside its object")
        self._used = rounded_up(end, cell_count(self.buffer.type.element))
        self._grow()
        return True

    def _grow(self) -> None:
        if len(self.cells) < self._used + 64:
            self.cells += first_contents(self.buffer, 2 * self._used + 512)[len(self.cells) :]

    def check_cast(self, type: s.Type, start: int) -> None:
        alignment = layout_of(type).alignment
        if start * layout_of(self.buffer.type.element).size % alignment:
            raise Undefined("a pointer is misaligned")
        self.alignment = max(self.alignment, alignment)

    def contents(self) -> list[int]:
        """The cells in use, rounded up so that the buffer's end is aligned as its start must be."""
        size, _, cells = layout_of(self.buffer.type.element)
        return self.cells[: rounded_up(self._used, len(cells) * max(self.alignment // size, 1))]


def unit_of(type: s.Type) -> s.Scalar | None:
    return type.element if isinstance(type, s.Union) else None


@cache
def cell_count(type: s.Type) -> int:
    return sum(map(cell_count, s.parts_of(type))) if isinstance(type, s.Aggregate) else 1


def joined(cells: list[int], narrow: s.Scalar, wide: s.Scalar) -> list[int]:
    """Narrow integers read as wide ones, with the low bytes first."""
    ratio, mask = wide.bits // narrow.bits, (1 << narrow.bits) - 1
    groups = [cells[at : at + ratio] for at in range(0, len(cells), ratio)]
    return wrapped(wide, [sum((cell & mask) << at * narrow.bits for at, cell in enumerate(each)) for each in groups])


def parted(cells: list[int], wide: s.Scalar, narrow: s.Scalar) -> list[int]:
    return wrapped(narrow, [cell >> shift for cell in cells for shift in range(0, wide.bits, narrow.bits)])


def first_contents(buffer: s.Buffer, count: int) -> list[int]:
    """Numbers of every magnitude. They come from a bare bit generator, whose stream NumPy keeps stable."""
    if buffer.seed is None:
        return [0] * count
    bits = np.random.PCG64(buffer.seed).random_raw(max(count, buffer.permutation))
    cells, scalars = [0] * len(bits), layout_of(buffer.type.element).cells
    for at, (_, scalar) in enumerate(scalars):
        own = bits[at :: len(scalars)]
        if scalar.floating:
            limit = min(buffer.float_limit, scalar.high)
            column = (own % np.uint64(2 * limit + 1)).astype(np.int64) - limit
        elif isinstance(scalar, s.Real):
            column = _reals(scalar, own, sixteenths=(1, 2, 8)[buffer.seed % 3])
        else:
            column = _integers(scalar, own).astype(dtype_of(scalar))
        cells[at :: len(scalars)] = column.tolist()
    cells[: buffer.permutation] = np.argsort(bits[: buffer.permutation], kind="stable").tolist()
    return cells[:count]


def _integers(scalar: s.Scalar, bits: np.ndarray) -> np.ndarray:
    column = np.where(bits >> 62, bits * np.uint64(0x9E3779B97F4A7C15), bits % 9)
    if scalar.bits < 64:
        return column
    kind, number, offset = bits >> 59 & 7, (bits >> 8) % 12, bits % 64 - 16
    return np.select([kind < 2, kind == 2], [(number << 40) + offset, s.HOST_ADDRESS + (number << 32) + offset], column)


def _reals(scalar: s.Real, bits: np.ndarray, sixteenths: int) -> np.ndarray:
    """That many are edges, a few have any exponent, and the rest lie near 1 so that their sums round and cancel."""
    edges, kind, number = np.array(rounding.edges(scalar), np.uint64), bits >> 60, bits >> 32 & 0xFFFFFF
    field = np.where(kind == 15, number % (2 * scalar.bias + 1), scalar.bias - 2 + number % 4)
    ordinary = bits & (scalar.high ^ scalar.infinity) | field << scalar.fraction_bits
    return np.where(kind < sixteenths, edges[number % len(edges)], ordinary)
