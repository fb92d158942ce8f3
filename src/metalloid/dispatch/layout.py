"""Metal's types as NumPy dtypes."""

from typing import Any

import numpy as np

from metalloid.ir.signature import DataType

SCALAR_DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(np.bool_),
    "char": np.dtype(np.int8),
    "uchar": np.dtype(np.uint8),
    "short": np.dtype(np.int16),
    "ushort": np.dtype(np.uint16),
    "int": np.dtype(np.int32),
    "uint": np.dtype(np.uint32),
    "long": np.dtype(np.int64),
    "ulong": np.dtype(np.uint64),
    "half": np.dtype(np.float16),
    "bfloat": np.dtype(np.uint16),  # NumPy has no such type, so these are its bits.
    "float": np.dtype(np.float32),
}


def scalar_of(data: DataType) -> str:
    """The one scalar type that all of `data` is made of, or "" for a struct or void."""
    while data.kind in ("vector", "matrix", "array") and data.element is not None:
        data = data.element
    return "ulong" if data.kind == "pointer" else data.scalar


def dtype_of(data: DataType) -> np.dtype[Any]:
    """A dtype of the same size and offsets. Outside a struct, that gives a `float3` a fourth component."""
    if data.kind == "struct":
        fields = {field.name: field for field in data.fields}.values()  # A member hides its base class's namesake.
        return np.dtype(
            {
                "names": [field.name for field in fields],
                "formats": [field_dtype(field.type) for field in fields],
                "offsets": [field.offset for field in fields],
                "itemsize": data.size,
            }
        )
    if data.kind in ("scalar", "pointer"):
        return SCALAR_DTYPES[scalar_of(data)]
    if data.element is None:
        return np.dtype(np.uint8)
    return _repeated(dtype_of(data.element), data.size // max(data.element.size, 1))


def field_dtype(data: DataType) -> np.dtype[Any]:
    if data.kind == "vector" and data.element is not None:
        return _repeated(dtype_of(data.element), data.count)
    return dtype_of(data)


def _repeated(element: np.dtype[Any], count: int) -> np.dtype[Any]:
    return np.dtype((element.base, (count, *element.shape)))
