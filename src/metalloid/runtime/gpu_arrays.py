"""Arrays in an NVIDIA GPU's memory, such as those of PyTorch, CuPy and JAX."""

import sys
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from metalloid.runtime.dlpack import describe_dlpack
from metalloid.runtime.packing import Misfit

_CUDA_MEMORY = 2  # As DLPack numbers it.
_DEFAULT_STREAM = 1
"""As DLPack and the driver both name it."""
_TORCH_DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"


class GpuArray:
    """One dense block, as it is for one dispatch."""

    __slots__ = ("address", "dtype", "gpu_index", "length", "nbytes", "owner", "stream", "writeable")

    def __init__(
        self,
        address: int,
        nbytes: int,
        dtype: np.dtype[Any],
        writeable: bool,
        gpu_index: int,
        stream: int,
        owner: object,
    ) -> None:
        self.address = address
        self.nbytes = self.length = nbytes
        """The length is what the user bound, which for a Region is less."""
        self.dtype = dtype
        self.writeable = writeable
        self.gpu_index = gpu_index
        self.stream = stream
        """Work in this stream sees all that has been done to the array."""
        self.owner = owner


def is_on_host(value: Any) -> bool:
    with suppress(AttributeError, BufferError, RuntimeError, ValueError, TypeError):
        return bool(value.__dlpack_device__()[0] != _CUDA_MEMORY)
    return True


def view_gpu_array(value: Any) -> GpuArray | None:
    """None unless the value is an array on a GPU."""
    torch: Any = sys.modules.get("torch")
    try:
        # DLPack would take longer than all the rest of a launch.
        is_tensor = torch and isinstance(value, torch.Tensor) and value.is_cuda and value.is_contiguous()
        if is_tensor and (dtype := _torch_dtypes(torch).get(value.dtype)) is not None:
            index = value.get_device()
            stream = torch._C._cuda_getCurrentRawStream(index) or _DEFAULT_STREAM
            return GpuArray(value.data_ptr(), value.nbytes, dtype, True, index, stream, value)
        return None if is_on_host(value) else _from_dlpack(value, int(value.__dlpack_device__()[1]))
    except (BufferError, RuntimeError, ValueError, TypeError) as error:
        raise Misfit(f"the {type(value).__name__} cannot share its memory: {error}") from None


def streams_of(owners: list[object]) -> list[int]:
    return list({owner.stream for owner in owners if type(owner) is GpuArray})


@cache
def _torch_dtypes(torch: Any) -> dict[object, np.dtype[Any]]:
    dtypes = {getattr(torch, name, None): np.dtype(name) for name in _TORCH_DTYPES.split()}
    return dtypes | {torch.bfloat16: np.dtype(np.uint16)}


def _from_dlpack(producer: Any, gpu_index: int) -> GpuArray:
    interface, capsule = describe_dlpack(producer, stream=_DEFAULT_STREAM)
    (address, read_only), dtype, shape = interface["data"], np.dtype(interface["typestr"]), interface["shape"]
    nbytes = dtype.itemsize
    for stride, length in sorted(zip(interface["strides"] or [0] * len(shape), shape, strict=True)):
        if interface["strides"] and stride != nbytes and length > 1 and all(shape):
            raise Misfit(
                f"the array is not one dense block (shape {shape}, strides {interface['strides']}): "
                "pass a contiguous copy"
            )
        nbytes *= length
    return GpuArray(address, nbytes, dtype, not read_only, gpu_index, _DEFAULT_STREAM, capsule)
