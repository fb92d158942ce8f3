"""Whether a kernel that reads an array's bytes as its own type sees the values that the array holds.

Records and structs are compared byte by byte. Each byte has a bit for every part of a scalar that it can be, and none
if it is padding.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloid.dispatch.layout import SCALAR_DTYPES, field_dtype, scalar_of
from metalloid.ir.signature import DataType

DType = np.dtype[Any]

_FIRST_BITS = {"i2": 0, "i4": 2, "i8": 6, "f2": 14, "f4": 16}
"""Signedness does not matter, and a bfloat is its bits."""
_OF_ANY_INTEGER = (1 << 14) - 1
_OF_NO_METAL_TYPE = 1 << 20
_RAW = (1 << 21) - 1
_PADDING = re.compile(r"_+\d*|_*(pad|padding|unused|reserved)_?\d*", re.IGNORECASE)
_AS_BYTES = "pass its bits with .view(np.uint8)"


def elements_fit(dtype: DType, scalar: str) -> bool:
    """Whether the elements of a plain array can be meant as values of a scalar type."""
    if scalar in ("char", "uchar") or _is_raw(dtype):
        return True
    if dtype.name == "bfloat16":
        return scalar in ("bfloat", "short", "ushort")
    if dtype.kind == "c":
        return scalar == "float" and dtype.itemsize == 8
    declared = SCALAR_DTYPES[scalar]
    return dtype == declared or (dtype.kind in "iu" and declared.kind in "iu" and dtype.itemsize == declared.itemsize)


def objection(dtype: DType, data: DataType, is_single: bool) -> str | None:
    """Why an array would be misread as `data`, and the cure. The length of a single record does not matter."""
    scalar = scalar_of(data)
    if data.kind == "void" or not data.size or scalar in ("char", "uchar") or _is_raw(dtype):
        return None
    if dtype.names is None and scalar:
        if elements_fit(dtype, scalar):
            return None
        cure = f"convert it with .astype(np.{SCALAR_DTYPES[scalar].name}), or {_AS_BYTES}"
        if scalar == "bfloat":
            cure = "pass ml_dtypes.bfloat16, or the bits as np.uint16"
        return f"the array holds {dtype}, not {scalar}: {cure}"
    declared = np.dtype({"names": ["value"], "formats": [field_dtype(data)], "itemsize": data.size})
    if dtype.names is None:
        wanted = _parts(declared, with_padding=False)
        given = np.resize(_parts(dtype), wanted.size)
        # An array that fits one member may hold the bits of the others, and words may hold those of all.
        holds_bits = (dtype.kind in "iu" and dtype != np.int64) or (given == wanted).any()
        problem = not holds_bits and _clash(given, wanted, declared) and f"the array holds {dtype}"
    else:
        problem = _record_problem(dtype, declared, data, is_single)
    cure = f"copy its values into an array of the parameter's .dtype, or {_AS_BYTES}"
    return f"{problem}, which does not fit {data.name}: {cure}" if problem else None


def _record_problem(dtype: DType, declared: DType, data: DataType, is_single: bool) -> str | None:
    while data.kind == "array" and data.element:
        data = data.element
    if scalar_of(data):
        keeps_step = not (dtype.itemsize % data.size and data.size % dtype.itemsize)
    else:
        keeps_step = not set(_periods(dtype)).isdisjoint(_periods(declared))
    if not (keeps_step or is_single):
        return f"a record has {dtype.itemsize} bytes and not {data.size}"
    size = (max if keeps_step and not is_single else min)(dtype.itemsize, declared.itemsize)
    given, meant, wanted = (
        np.resize(parts, size) for parts in (_parts(dtype), _parts(dtype, False), _parts(declared, False))
    )
    offsets: dict[str, list[int]] = {}
    for name, _, offset in _fields(declared["value"]):
        offsets.setdefault(name.lower(), []).append(offset)
    for name, field, offset in _fields(dtype):
        if offset not in (known := offsets.get(name.lower(), [offset])) and not _PADDING.fullmatch(name):
            return f"the field '{name}' is at byte {offset} and not {known[0]}"
        covered = wanted[offset : offset + field.itemsize]
        if field.base.kind in "fc" and covered.any() and not covered[0]:
            return f"the field '{name}' starts in padding, at byte {offset}"
    if not offsets and (starts := [offset for _, _, offset in _fields(dtype)]) != sorted(starts):
        return "the fields lie in another order than they print"
    if problem := _clash(given, wanted, declared):
        return f"the record has another type, or no field, at {problem}"
    # Fields of one type look alike, so only their names show that the padding is in the wrong place.
    if meant[wanted == 0].any() and not meant[wanted != 0].all():
        return "the record has its padding where the kernel reads a value"
    return None


def _clash(given: NDArray[np.uint32], wanted: NDArray[np.uint32], declared: DType) -> str | None:
    """The first place at which the kernel would read something else."""
    if not (wrong := np.flatnonzero((wanted != 0) & (given & wanted == 0))).size:
        return None
    names = [name for name, field, start in _fields(declared["value"]) if 0 <= wrong[0] - start < field.itemsize]
    return f"byte {wrong[0]}" + f" ('{'.'.join(names)}')" * bool(names)


def _parts(dtype: DType, with_padding: bool = True) -> NDArray[np.uint32]:
    """What each byte can be. Without padding, the fields that are named as such are left out."""
    if dtype.fields is not None:
        parts = np.zeros(dtype.itemsize, np.uint32)
        for name, (field, offset, *_) in dtype.fields.items():
            if with_padding or not _PADDING.fullmatch(str(name)):
                parts[offset : offset + field.itemsize] |= _parts(field, with_padding)
        return parts
    if dtype.itemsize == 1 and dtype.kind in "biu":
        return np.array([_OF_ANY_INTEGER], np.uint32)
    if _is_raw(dtype.base):
        return np.full(dtype.itemsize, _RAW, np.uint32)
    if dtype.subdtype:
        return np.tile(_parts(dtype.base, with_padding), math.prod(dtype.shape))
    code = {"bfloat16": "i2", "complex64": "f4"}.get(dtype.name) or dtype.str[1:].replace("u", "i")
    if code not in _FIRST_BITS:
        return np.full(dtype.itemsize, _OF_NO_METAL_TYPE, np.uint32)
    return (1 << (_FIRST_BITS[code] + np.arange(dtype.itemsize) % int(code[1]))).astype(np.uint32)


def _is_raw(dtype: DType) -> bool:
    return (dtype.type in (np.void, np.bytes_) and dtype.names is None) or dtype.type in (np.int8, np.uint8)


def _fields(dtype: DType, start: int = 0) -> Iterator[tuple[str, DType, int]]:
    """At every depth, and of an array only its first element."""
    for name, (field, offset, *_) in dtype.base.fields.items() if dtype.base.fields else ():
        yield name, field, start + offset
        yield from _fields(field, start + offset)


def _periods(dtype: DType) -> Iterator[int]:
    """Its size, and that of the records in it if it is only an array of those."""
    yield dtype.itemsize
    yield dtype.base.itemsize
    if dtype.base.names and len(dtype.base.names) == 1 and (only := dtype.base[0]).base.names:
        yield from _periods(only)
