"""Packs Python numbers, sequences and dicts into the bytes of a Metal type."""

import math
import numbers
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metalloid.dispatch.layout import SCALAR_DTYPES, scalar_of
from metalloid.ir.signature import DataType
from metalloid.wording import choices, counted, shown

Packer = Callable[[Any], bytes]

_STRUCT_CODES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "long": "q", "ulong": "Q",
    "half": "e", "float": "f",
}  # fmt: skip
_BFLOAT_DIGITS = 8
_BFLOAT_LEAST_EXPONENT = -133


class Misfit(Exception):
    """A value is not one of its type. `path` leads to it from the outermost value, as in `.size[2]`."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path = ""


def packer(data: DataType) -> Packer:
    """A function from one value of the type to its bytes, which raises `Misfit`."""
    if data.kind in ("scalar", "pointer"):
        return scalar_packer(scalar_of(data))
    if data.kind == "struct":
        return _struct_packer(data)
    if data.element is not None:
        return _sequence_packer(data, data.element)
    return _refuse_untyped


def buffer_packer(data: DataType) -> Packer:
    """Like `packer`, for what a pointer leads to: one value, or a sequence of them."""
    pack = packer(data)

    def pack_buffer(value: Any) -> bytes:
        return _pack_each(pack, value) if _holds_many(data, value) else pack(value)

    return pack_buffer


def scalar_packer(scalar: str) -> Packer:
    pack: Packer
    if scalar == "bool":
        pack = _pack_bool
    elif scalar == "bfloat":
        pack = _pack_bfloat
    else:
        pack = struct.Struct("=" + _STRUCT_CODES[scalar]).pack

    def pack_scalar(value: Any) -> bytes:
        try:
            return pack(value)
        except (struct.error, OverflowError, TypeError, ValueError):
            raise Misfit(_scalar_problem(scalar, value)) from None

    return pack_scalar


def _scalar_problem(scalar: str, value: object) -> str:
    if not isinstance(value, numbers.Real):
        return f"{scalar} takes one number, not {shown(value)}"
    if scalar == "bool":
        return f"bool takes True or False, not {shown(value)}"
    if scalar in ("half", "bfloat", "float"):
        largest = {"half": 65504, "bfloat": 3.39e38, "float": 3.4e38}[scalar]
        return f"{shown(value)} does not fit {scalar}, whose largest finite value is {largest:g}"
    if not isinstance(value, numbers.Integral):
        return f"{scalar} takes an integer, not the float {shown(value)}: use int() or //"
    limits = np.iinfo(SCALAR_DTYPES[scalar])
    return f"{shown(value)} does not fit {scalar}, which holds {limits.min} to {limits.max}"


def _pack_bool(value: Any) -> bytes:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise ValueError
    return b"\1" if value else b"\0"


def _pack_bfloat(value: Any) -> bytes:
    if math.isfinite(value):
        # Going by way of float would round twice.
        step = max(math.frexp(value)[1] - _BFLOAT_DIGITS, _BFLOAT_LEAST_EXPONENT)
        value = math.copysign(math.ldexp(round(math.ldexp(value, -step)), step), value)
    return struct.pack("=H", int.from_bytes(struct.pack(">f", value)[:2]))


def _sequence_packer(data: DataType, element: DataType) -> Packer:
    pack = packer(element)
    may_be_short = data.kind == "array"
    wanted = "up to " * may_be_short + counted(data.count, "column" if data.kind == "matrix" else "value")

    def pack_sequence(value: Any) -> bytes:
        if isinstance(value, bytes) and may_be_short and len(value) <= data.size:
            return value.ljust(data.size, b"\0")
        if not _is_sequence(value) or len(value) > data.count or (len(value) < data.count and not may_be_short):
            raise Misfit(f"{data.name} takes a tuple or list of {wanted}, not {shown(value)}")
        return _pack_each(pack, value).ljust(data.size, b"\0")

    return pack_sequence


def _struct_packer(data: DataType) -> Packer:
    fields = {
        field.name: (slice(field.offset, field.offset + field.type.size), packer(field.type)) for field in data.fields
    }

    def pack_struct(value: Any) -> bytes:
        if isinstance(value, np.void) and value.dtype.names:
            value = {name: value[name] for name in value.dtype.names}
        elif isinstance(value, tuple) and hasattr(value, "_asdict"):
            value = value._asdict()
        elif isinstance(value, tuple | list) and len(value) <= len(fields):
            value = dict(zip(fields, value, strict=False))
        elif not isinstance(value, Mapping):
            raise Misfit(f"{data.name} takes a dict of its {counted(len(fields), 'field')}, not {shown(value)}")
        packed = bytearray(data.size)
        for name, item in value.items():
            if name not in fields:
                raise Misfit(f"{data.name} has no field {shown(name)}; {choices(name, fields)}")
            place, pack = fields[name]
            try:
                packed[place] = pack(item)
            except Misfit as misfit:
                misfit.path = f".{name}{misfit.path}"
                raise
        return bytes(packed)

    return pack_struct


def _refuse_untyped(value: Any) -> bytes:
    raise Misfit(f"void gives {shown(value)} no type to be packed as: pass bytes, an array or a NumPy scalar")


def _pack_each(pack: Packer, values: Any) -> bytes:
    parts: list[bytes] = []
    try:
        for value in values:
            parts.append(pack(value))
    except Misfit as misfit:
        misfit.path = f"[{len(parts)}]{misfit.path}"
        raise
    return b"".join(parts)


def _is_sequence(value: object) -> bool:
    return isinstance(value, tuple | list | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _holds_many(data: DataType, value: Any) -> bool:
    """Whether `value` is a sequence of values of the type, and not a single one. Its first item decides."""
    if not _is_sequence(value):
        return False
    if data.kind == "struct":
        first = data.fields[0].type if data.fields else None
    else:
        first = None if data.kind == "pointer" else data.element
    if first is None or len(value) == 0:
        return True
    if isinstance(value[0], Mapping | np.void):
        return data.kind == "struct" and (first.kind != "struct" or not isinstance(value, tuple))
    return _holds_many(first, value[0])
