"""Where the scalars of a type lie in memory, by the sizes and alignments in Metal's specification."""

from functools import cache
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.random_kernels import syntax as s


class Layout(NamedTuple):
    size: int
    alignment: int
    cells: tuple[tuple[int, s.Scalar], ...]
    """Each scalar, with its offset."""


@cache
def layout_of(type: s.Type) -> Layout:
    if isinstance(type, s.Atomic):
        return layout_of(type.element)
    if isinstance(type, s.Scalar):
        return Layout(type.bits // 8, type.bits // 8, ((0, type),))
    size, alignment, cells = 0, 1, []
    for part in map(layout_of, s.parts_of(type)):
        wanted = 1 if isinstance(type, s.Struct) and type.packed else part.alignment
        start = rounded_up(size, wanted)
        cells += [(start + offset, scalar) for offset, scalar in part.cells]
        size, alignment = start + part.size, max(alignment, wanted)
    if isinstance(type, s.Union):
        alignment = max(layout_of(field).alignment for _, field in type.fields)
    if isinstance(type, s.Vector) and not type.packed:
        alignment *= 4 if type.length == 3 else type.length
    return Layout(rounded_up(size, alignment), alignment, tuple(cells))


def rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def dtype_of(scalar: s.Scalar) -> np.dtype:
    if scalar == s.BFLOAT:
        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(f"{'f' if scalar.floating else 'i' if scalar.signed else 'u'}{scalar.bits // 8}")


def _columns(type: s.Type, data: np.ndarray) -> list[np.ndarray]:
    size, _, cells = layout_of(type)
    return [np.ndarray(len(data) // size, dtype_of(scalar), data, offset, size) for offset, scalar in cells]


def encoded(type: s.Type, cells: list[int]) -> np.ndarray:
    """The bytes of an array of this type."""
    size, _, own = layout_of(type)
    data = np.zeros(len(cells) // len(own) * size, np.uint8)
    for at, column in enumerate(_columns(type, data)):
        column[:] = cells[at :: len(own)]
    return data


def decoded(type: s.Type, data: np.ndarray) -> list[int]:
    """The scalars in these bytes. Padding is left out, since a copy may or may not write it."""
    columns = [column.tolist() for column in _columns(type, data)]
    return [cell for row in zip(*columns, strict=True) for cell in row]
