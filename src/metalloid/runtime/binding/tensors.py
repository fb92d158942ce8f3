"""Describes an array for a `tensor` parameter, as `tensor_descriptor` in `include/tensors/tensor.h` has it."""

import re
from typing import Any

import numpy as np

from metalloid.dispatch.layout import dtype_of
from metalloid.ir.signature import Parameter
from metalloid.runtime.binding.gpu_arrays import view_gpu_array
from metalloid.runtime.binding.memory import view_array
from metalloid.runtime.binding.packing import Misfit

TENSOR = "tensor<"


def describe_tensor(parameter: Parameter, value: Any) -> dict[str, Any]:
    """Metal lists the extents in the reverse of NumPy's order."""
    if not hasattr(value, "shape") or (view_gpu_array(value) is None and view_array(value) is None):
        raise Misfit(f"a tensor takes an array, not a {type(value).__name__}")
    extents = tuple(map(int, value.shape))[::-1]
    declared = _declared_extents(parameter)
    if len(declared) != len(extents) or any(
        a.isdigit() and int(a) != b for a, b in zip(declared, extents, strict=True)
    ):
        shape = ", ".join(each if each.isdigit() else "any" for each in reversed(declared))
        raise Misfit(f"the array's shape is {extents[::-1]}, but the tensor needs ({shape})")
    return {"data": value, "extents": extents or (1,), "strides": np.cumprod((1, *extents[:-1])).tolist()}


def read_tensor(parameter: Parameter, descriptor: bytes) -> tuple[int, tuple[int, ...]]:
    """The address of the elements, and the array's shape."""
    fields = np.frombuffer(descriptor, dtype_of(parameter.data), 1)[0]
    return int(fields["data"]), tuple(fields["extents"].tolist()[: len(_declared_extents(parameter))][::-1])


def _declared_extents(parameter: Parameter) -> list[str]:
    return re.findall(r", (\w+)", parameter.type.partition("extents<")[2].partition(">")[0])
