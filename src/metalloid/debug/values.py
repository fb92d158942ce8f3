"""Bytes as the values that users see: numbers, arrays, dicts for structs, and pointers."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloid.dispatch.layout import SCALAR_DTYPES, dtype_of, scalar_of
from metalloid.ir.signature import DataType

_TILE = re.compile(r"simdgroup_(matrix<.*>|\w+8x8)")
_LANES = np.arange(32)
_TILE_ROWS, _TILE_COLUMNS = (_LANES >> 2 & 4) | (_LANES >> 1 & 3), (_LANES >> 1 & 4) | (_LANES << 1 & 2)
_MOST_SHOWN = 16


class Pointer(NamedTuple):
    """Where a pointer leads. It may be outside its buffer."""

    buffer: str | None
    """None for a null pointer, and for one that leads nowhere."""
    element: int
    """A flat index, as for `Trace.origin`."""
    byte: int = 0
    """How far into that element."""

    def __repr__(self) -> str:
        if self.buffer is None:
            return hex(self.element) if self.element else "nullptr"
        return f"&{self.buffer}[{self.element}]" + f" + {self.byte} bytes" * bool(self.byte)


@dataclass(frozen=True)
class Memory:
    """How the bytes of a buffer, a texture or an array are counted and read."""

    name: str
    size: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_bfloat: bool = False

    @staticmethod
    def of(name: str, size: int, data: DataType | None, array: NDArray[Any] | None = None) -> "Memory":
        """The user's array decides, unless it is only bytes. Without one, the declared type does."""
        declared = dtype_of(data) if data and data.size else np.dtype(np.uint8)
        is_bfloat = bool(data and scalar_of(data) == "bfloat")
        if array is not None and array.itemsize and (array.dtype != np.uint8 or declared.base.itemsize == 1):
            shape = array.shape if array.nbytes == size else (size // array.itemsize,)
            is_bfloat = (is_bfloat and array.itemsize == 2) or array.dtype.name == "bfloat16"
            return Memory(name, size, np.dtype(np.uint16) if is_bfloat else array.dtype, shape, is_bfloat)
        shape = declared.shape if size == declared.itemsize else (size // declared.itemsize, *declared.shape)
        return Memory(
            name,
            size,
            declared.base,
            shape if size % declared.itemsize == 0 and shape else (size // declared.base.itemsize,),
            is_bfloat,
        )

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def array(self, data: NDArray[np.uint8]) -> NDArray[Any]:
        elements = data[: self.count * self.dtype.itemsize].view(self.dtype).reshape(self.shape)
        return widen_bfloat(elements) if self.is_bfloat else elements

    def element(self, data: NDArray[np.uint8], index: int) -> Any:
        one = data[index * self.dtype.itemsize :][: self.dtype.itemsize].view(self.dtype)
        return _plain((widen_bfloat(one) if self.is_bfloat else one)[0])

    def accessed(self, offset: int, size: int, bits: int, type_: str) -> Iterator[tuple[str, Any]]:
        """The elements in one access, of LLVM's type `type_`, by such names as `out[3]` and `points[2].x`."""
        data, at = bits.to_bytes(8, "little")[:size], 0
        outside = "" if 0 <= offset <= self.size - size else " (outside)"
        while at < size:
            path, dtype, rest = _locate(
                self.dtype, offset + at, self.count > 1 or bool(self.shape and not self.dtype.names)
            )
            scalar = "bfloat" if self.is_bfloat else ""
            # Memory that is declared as one type often serves as another.
            if type_ in SCALAR_DTYPES and not (dtype.kind == "f" and dtype.itemsize == size and not rest):
                scalar, dtype = type_, SCALAR_DTYPES[type_]
            elif rest or dtype.itemsize > size - at or dtype.itemsize == 1 < size:
                scalar, dtype = "", np.dtype(f"u{1 << (size - at).bit_length() - 1}")
            number = np.frombuffer(data, dtype, 1, at)
            is_bfloat = scalar == "bfloat" and dtype.itemsize == 2
            yield (
                f"{self.name}{path}" + f"+{rest}" * bool(rest) + outside,
                (widen_bfloat(number) if is_bfloat else number).item(),
            )
            at += dtype.itemsize


def _locate(dtype: np.dtype[Any], offset: int, is_array: bool) -> tuple[str, np.dtype[Any], int]:
    """The path to the scalar at an offset in an array, its type, and how far into it that is."""
    index, offset = divmod(offset, dtype.itemsize)
    path = f"[{index}]" * is_array
    for name, (member, start, *_) in (dtype.fields or {}).items():
        if start <= offset < start + member.itemsize:
            inner, scalar, rest = _locate(member.base, offset - start, bool(member.shape))
            return f"{path}.{name}{inner}", scalar, rest
    return path, np.dtype(np.uint8) if dtype.kind == "V" else dtype, offset


def bytes_at(address: int, size: int) -> NDArray[np.uint8]:
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address)) if size else np.zeros(0, np.uint8)


def widen_bfloat(bits: NDArray[Any]) -> NDArray[np.float32]:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _plain(element: Any) -> Any:
    if isinstance(element, np.void) and element.dtype.names:
        return {name: _plain(element[name]) for name in element.dtype.names}
    return element.copy() if isinstance(element, np.ndarray) else element.item()


def holds_tiles(data: DataType) -> bool:
    parts = [data.element] if data.kind == "array" and data.element else [each.type for each in data.fields]
    return bool(_TILE.fullmatch(data.name)) or any(map(holds_tiles, parts))


def decode(data: DataType, lanes: Sequence[bytes], own: bytes, offset: int, follow: Callable[[int], Pointer]) -> Any:
    """`own` holds the thread's variable. A `simdgroup_matrix` needs the same of all `lanes`."""
    if _TILE.fullmatch(data.name) and data.fields and len(lanes) >= len(_LANES):
        pairs = np.array([_numbers(data.fields[0].type, each, offset) for each in lanes[: len(_LANES)]])
        tile = np.empty((8, 8), pairs.dtype)
        tile[_TILE_ROWS, _TILE_COLUMNS], tile[_TILE_ROWS, _TILE_COLUMNS + 1] = pairs.T
        return tile
    if data.kind == "pointer":
        return follow(int.from_bytes(own[offset : offset + 8], "little"))
    if data.kind == "struct":
        return {each.name: decode(each.type, lanes, own, offset + each.offset, follow) for each in data.fields}
    if data.element and data.holds("struct", "pointer"):
        items = [decode(data.element, lanes, own, offset + at * data.element.size, follow) for at in range(data.count)]
        return np.array(items) if items and isinstance(items[0], np.ndarray) else items
    numbers = _numbers(data, own, offset)
    return numbers if numbers.ndim else numbers.item()


def _numbers(data: DataType, raw: bytes, offset: int) -> NDArray[Any]:
    shape, strides = [], []
    while data.element:
        shape.append(data.count)
        strides.append(data.element.size)
        data = data.element
    numbers = np.ndarray(shape, SCALAR_DTYPES[data.scalar or "uchar"], raw, offset, strides)
    return widen_bfloat(numbers.reshape(-1)).reshape(shape) if data.scalar == "bfloat" else numbers.copy()


def show(value: Any, most: int = _MOST_SHOWN) -> str:
    """On one line, as the source would write it, with about `most` numbers."""
    if isinstance(value, np.ndarray | np.generic):
        value = _plain(value) if isinstance(value, np.void) else value.tolist()
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {show(each, max(most // 2, 4))}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        inner = len(value[0]) if value and isinstance(value[0], list | dict) else 1
        shown = value[: max(most // max(inner, 1), 1)]
        parts = [show(each, most) for each in shown] + [f"… {len(value)} in all"] * (len(shown) < len(value))
        return f"[{', '.join(parts)}]"
    if isinstance(value, float):
        return (
            str(single).removesuffix(".0")
            if abs(value) < 3.5e38 and float(single := np.float32(value)) == value
            else repr(value)
        )
    return str(value).lower() if isinstance(value, bool) else str(value)


def changes(name: str, old: Any, new: Any) -> Iterator[tuple[str, Any]]:
    """Of a struct or a long array, only the parts that differ, unless most do."""
    parts: list[tuple[str, Any, Any]] = []
    if isinstance(new, dict) and isinstance(old, dict) and new.keys() == old.keys():
        parts = [(f"{name}.{key}", old[key], new[key]) for key in new]
    elif isinstance(new, list | np.ndarray) and type(old) is type(new) and len(old) == len(new) and np.size(new) > 8:
        parts = [(f"{name}[{at}]", *pair) for at, pair in enumerate(zip(old, new, strict=True))]
    changed = [each for each in parts if for_json(each[1]) != for_json(each[2])]
    if not 0 < len(changed) <= max(len(parts) // 2, 1):
        yield name, new
    else:
        yield from (found for each in changed for found in changes(*each))


def for_json(value: Any) -> Any:
    """JSON has no numbers for NaN and the infinities, so they become strings."""
    if isinstance(value, np.ndarray | np.generic):
        value = _plain(value) if isinstance(value, np.void) else value.tolist()
    if isinstance(value, Pointer):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {name: for_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(for_json, value))
    return (
        str(value)
        if isinstance(value, complex | bytes) or (isinstance(value, float) and not math.isfinite(value))
        else value
    )
