"""Function constants, and the values that a program gives them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

import metalloid
from metalloid.api.enums import NAMES, VALUES
from metalloid.api.objects import Object, Pointer, Range
from metalloid.errors import DispatchError

_DTYPES = {"Float": "f4", "Half": "f2", "BFloat": "u2", "Bool": "?", "Char": "i1", "UChar": "u1"}
_DTYPES |= {"Short": "i2", "UShort": "u2", "Int": "i4", "UInt": "u4", "Long": "i8", "ULong": "u8"}
_TYPE_NAMES = {name.lower(): name for name in VALUES["DataType"]}


def data_type(name: str) -> int:
    """The `MTLDataType` of a type's name, which is `MTLDataTypeNone` unless it is a scalar, a vector or a matrix."""
    return VALUES["DataType"][_TYPE_NAMES.get(name.removeprefix("packed_"), "None")]


def layout_of(name: str) -> tuple[int, int]:
    """The size and alignment of a scalar, a vector or a matrix, by its name in `MTLDataType`."""
    match = re.fullmatch(r"([A-Za-z]+?)(?:(\d)x)?(\d)?", name)
    if not match or match[1] not in _DTYPES:
        raise DispatchError(f"MTLDataType{name} cannot stand in an argument descriptor")
    column = np.dtype(_DTYPES[match[1]]).itemsize * {None: 1, "2": 2}.get(match[3], 4)
    return column * int(match[2] or 1), column


class FunctionConstant(Object):
    def __init__(self, constant: metalloid.FunctionConstant) -> None:
        self.name, self.index, self.type = constant.name, constant.index, data_type(constant.type)


class ConstantValues(Object):
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._values: dict[int | str, tuple[str, Any]] = {}
        """The name of the type and the value, by index or name. Copies share it, so it is replaced and not changed."""

    def set(self, data: Pointer, type_: int, where: int | str | Range) -> None:
        keys = range(where[0], sum(where)) if isinstance(where, tuple) else [where]
        name = NAMES["DataType"].get(type_, "")
        scalar = name.rstrip("234")
        if scalar not in _DTYPES:
            raise DispatchError(f"a function constant is a scalar or a vector, which data type {type_} is not")
        dtype, count = np.dtype(_DTYPES[scalar]), int(name[len(scalar) :] or 1)
        stride = 4 if count == 3 else count
        numbers = data(max(len(keys) * stride - (stride - count), 0) * dtype.itemsize).view(dtype)
        if scalar == "BFloat":
            numbers = (numbers.astype(np.uint32) << 16).view(np.float32)
        for rank, key in enumerate(keys):
            components = numbers[rank * stride :][:count].tolist()
            self._values = self._values | {key: (name, tuple(components) if count > 1 else components[0])}

    def resolve(self, declared: Iterable[metalloid.FunctionConstant]) -> dict[int, Any]:
        """The values of those constants, by index. One that was set by name overrides one that was set by index."""
        resolved = {}
        for constant in declared:
            if given := self._values.get(constant.name) or self._values.get(constant.index):
                type_name, resolved[constant.index] = given
                if type_name.lower() != constant.type:
                    raise DispatchError(
                        f"Constant {constant.name} ({constant.index}) is of type "
                        f"MTLDataType{_TYPE_NAMES[constant.type]} but value found has type MTLDataType{type_name}"
                    )
        return resolved
