"""Describes an array for a `tensor` parameter, as `tensor_descriptor` in `include/tensors/tensor.h` has it."""

from typing import Any

import numpy as np

from metalloid.dispatch.tensors import declared_extents
from metalloid.ir.signature import Parameter
from metalloid.runtime.binding.gpu_arrays import view_gpu_array
from metalloid.runtime.binding.memory import view_array
from metalloid.runtime.binding.packing import Misfit


def describe_tensor(parameter: Parameter, value: Any) -> dict[str, Any]:
    """Metal lists the extents in the reverse of NumPy's order."""
    if not hasattr(value, "shape") or (view_gpu_array(value) is None and view_array(value) is None):
        raise Misfit(f"a tensor takes an array, not a {type(value).__name__}")
    extents = tuple(map(int, value.shape))[::-1]
    declared = declared_extents(parameter)
    if len(declared) != len(extents) or any(
        a.isdigit() and int(a) != b for a, b in zip(declared, extents, strict=True)
    ):
        shape = ", ".join(each if each.isdigit() else "any" for each in reversed(declared))
        raise Misfit(f"the array's shape is {extents[::-1]}, but the tensor needs ({shape})")
    return {"data": value, "extents": extents or (1,), "strides": np.cumprod((1, *extents[:-1])).tolist()}
