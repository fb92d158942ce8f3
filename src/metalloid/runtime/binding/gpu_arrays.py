"""Arrays in an NVIDIA GPU's memory, such as those of PyTorch, CuPy and JAX."""

import math
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from metalloid.backends.gpu_array import DEFAULT_STREAM, GpuArray
from metalloid.runtime.binding.dlpack import check_order, describe_dlpack, is_immutable
from metalloid.runtime.binding.packing import Misfit

_CUDA_MEMORY = 2  # As DLPack numbers it.


def is_on_host(value: Any) -> bool:
    with suppress(AttributeError, BufferError, RuntimeError, ValueError, TypeError):
        return bool(value.__dlpack_device__()[0] != _CUDA_MEMORY)
    return True


def view_gpu_array(value: Any) -> GpuArray | None:
    """None unless the value is an array on a GPU."""
    if is_on_host(value):
        return None
    try:
        interface, capsule = _export(value)
    except (BufferError, RuntimeError, ValueError, TypeError) as error:
        raise Misfit(f"the {type(value).__name__} cannot share its memory: {error}") from None
    (address, read_only), dtype = interface["data"], np.dtype(interface["typestr"])
    shape, strides, index = interface["shape"], interface["strides"], int(value.__dlpack_device__()[1])
    if strides:
        check_order(shape, strides, dtype.itemsize)
    writeable = not (read_only or is_immutable(value))
    return GpuArray(address, math.prod(shape) * dtype.itemsize, dtype, writeable, index, capsule)


def tensor_type() -> type | None:
    """PyTorch's, if the program has imported it."""
    return getattr(sys.modules.get("torch"), "Tensor", None)


def _export(value: Any) -> tuple[dict[str, Any], object]:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return describe_dlpack(value, stream=DEFAULT_STREAM)
    # PyTorch exports only from its current GPU, and nothing that has a gradient.
    with torch.cuda.device(value.device):
        return describe_dlpack(value.detach(), stream=DEFAULT_STREAM)
