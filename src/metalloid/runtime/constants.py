"""Checks the values that are given for function constants."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from metalloid.dispatch.layout import SCALAR_DTYPES
from metalloid.errors import DispatchError
from metalloid.ir.signature import ConstantValue, DataType, FunctionConstant
from metalloid.runtime.binding.packing import Misfit, packer
from metalloid.wording import choices, shown

_INDICES = range(65536)


def resolve_constants(
    declared: Sequence[FunctionConstant], given: Mapping[Any, Any] | None
) -> dict[int, ConstantValue]:
    """The values by index, each as its type holds it."""
    if not isinstance(given, Mapping | None):
        raise DispatchError(f"constants= takes a dict from names or indices to values, not {shown(given)}")
    known: dict[object, FunctionConstant] = {key: c for c in declared for key in (c.name, c.index)}
    values: dict[int, ConstantValue] = {}
    for key, value in (given or {}).items():
        if key not in known:
            if isinstance(key, numbers.Integral) and int(key) in _INDICES:
                continue  # As in Metal, where hosts hand one table of values to many libraries.
            names = (constant.name for constant in declared)
            raise DispatchError(f"the library has no function constant {shown(key)}; {choices(key, names)}")
        constant = known[key]
        subject = f"function constant {constant.index}, '{constant.name}' ({constant.type})"
        if constant.index in values:
            raise DispatchError(f"{subject} is given twice")
        try:
            values[constant.index] = _convert(constant.type, value)
        except Misfit as misfit:
            raise DispatchError(f"{subject}: {misfit}") from None
    return dict(sorted(values.items()))


def _convert(type_name: str, value: object) -> ConstantValue:
    scalar = type_name.rstrip("234")
    dtype, count = SCALAR_DTYPES[scalar], int(type_name[len(scalar) :] or 1)
    data = DataType(scalar, "scalar", dtype.itemsize, dtype.itemsize, scalar)
    if count > 1:
        data = DataType(type_name, "vector", data.size * count, data.alignment, element=data, count=count)
    components = np.frombuffer(packer(data)(value), dtype)
    if scalar == "bfloat":
        components = (components.astype(np.uint32) << 16).view(np.float32)
    values: list[int | float] = components.tolist()
    return tuple(values) if count > 1 else values[0]
