"""What PyTorch binds for each argument of a shader's kernel. It goes by the value alone, never by the parameter."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

import metalloid
from metalloid.api.host_memory import view_bytes
from metalloid.compat.torch.device import HAS_CUDA, behind

_CASTS = {"fp16": np.float16, "bf16": None, "int32": np.int32, "int16": np.int16, "int8": np.int8, "uint8": np.uint8}
_NARROWER = {torch.float64: np.float32, torch.complex128: np.complex64}
_MEMORY = view_bytes(1, 1 << 62)
"""All of it but address 0, because a slice takes a tenth of the time that a new view takes."""
_INT64, _FLOAT32 = struct.Struct("q"), struct.Struct("f")


def tensors_in(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor):
            yield from tensors_in(value)


def read_size(value: Any) -> list[int] | None:
    if value is None:
        return None
    if type(value) is int and value >= 0:
        return [value]
    if type(value) in (list, tuple) and 0 < len(value) < 4 and all([type(n) is int and n >= 0 for n in value]):  # noqa: C419
        return list(value)
    is_sequence = hasattr(value, "__len__") and not isinstance(value, str | bytes | dict)
    items: list[Any] = list(value) if is_sequence else [value] if isinstance(value, int) else [None]
    if not all(hasattr(item, "__index__") and item >= 0 for item in items):
        raise RuntimeError(
            f"Unable to cast Python instance of type {type(value)} to C++ type: {value!r:.80} is no size"
        )
    if not 0 < len(items) < 4:
        raise RuntimeError("Expected vec.size() > 0 && vec.size() < 4 to be true, but got false.")
    return [int(item) for item in items]


def read_casts(casts: object, count: int) -> list[str]:
    if isinstance(casts, dict):
        return [casts.get(index, "") for index in range(count)]
    if not isinstance(casts, str | None):
        raise RuntimeError(f"Unexpected caster arg type {type(casts).__name__}")
    return [casts or ""] * count


def check_devices(values: tuple[Any, ...]) -> None:
    """A call with no tensor on "mps" is no Mac's, and runs where its tensors are."""
    tensors = list(tensors_in(values))
    if any(each.is_mps for each in tensors) and any(each.is_cpu and each.dim() for each in tensors):
        raise RuntimeError("Passed CPU tensor to MPS op")


def bind(value: Any, cast: str, parameter: metalloid.Parameter | None) -> Any:
    if isinstance(value, torch.Tensor):
        return _bind_tensor(value)
    if not cast and type(value) in (int, float) and abs(value) < 2**63:
        return (_INT64 if type(value) is int else _FLOAT32).pack(value)
    if not isinstance(value, list | tuple):
        if not isinstance(value, int | float):
            raise RuntimeError("Unsupported argument type")
        return _pack([value], cast)
    if not value:
        raise RuntimeError("Empty list/tuple can not be an argument to metal kernel")
    if isinstance(value[0], int | float):
        return _pack(value, cast)
    if not all(isinstance(item, torch.Tensor) for item in value):
        raise RuntimeError("Unexpected argument types")
    return None if parameter is None else _addresses([_bind_tensor(tensor) for tensor in value], parameter)


def _pack(numbers: list[Any] | tuple[Any, ...], cast: str) -> bytes:
    """The first number decides between int64 and float32."""
    are_integers = isinstance(numbers[0], int)
    if are_integers and not all(hasattr(each, "__index__") and -(2**63) <= each < 2**63 for each in numbers):
        raise RuntimeError(f"Unable to cast Python instance to C++ type: {numbers!r:.80} does not fit int64")
    if not all(hasattr(each, "__float__") for each in numbers):
        raise RuntimeError(f"Unable to cast Python instance to C++ type: {numbers!r:.80} are not all numbers")
    if cast and cast not in _CASTS:
        raise RuntimeError(f"Unsupported cast instruction {cast}")
    with np.errstate(all="ignore"):
        array = np.array(numbers, np.int64 if are_integers else np.float32)
        if cast == "bf16":
            return bytes(torch.from_numpy(array).to(torch.bfloat16).view(torch.uint8).tolist())
        return (array.astype(_CASTS[cast]) if cast else array).tobytes()


def _bind_tensor(tensor: Any) -> Any:
    """Its storage from its first element on, whatever its strides. What lies past its last is another's."""
    if HAS_CUDA:
        tensor = behind(tensor)
    if tensor.dtype in _NARROWER:
        if tensor.dim():
            raise TypeError(
                "Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64. "
                "Please use float32 instead."
            )
        return np.array(tensor.item(), _NARROWER[tensor.dtype]).tobytes()
    if not (tensor.is_mps or tensor.is_cpu or tensor.is_cuda) or tensor.layout is not torch.strided:
        raise RuntimeError(f"Passed a tensor with no dense memory to MPS op: it is {tensor.layout} on {tensor.device}")
    storage, size = tensor.untyped_storage(), tensor.itemsize
    start, length, end = tensor.storage_offset() * size, tensor.nbytes, storage.nbytes()
    if length and not tensor.is_contiguous():
        length = size + size * sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    if tensor.is_cuda:
        memory = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)[start:]
    elif address := storage.data_ptr():
        memory = _MEMORY[address + start - 1 : address + end - 1]
    else:
        return _MEMORY[:0]
    return memory if start + length >= end else metalloid.Region(memory, 0, length)


def _addresses(buffers: list[Any], parameter: metalloid.Parameter) -> Any:
    """One after another, in the shape of the parameter's type."""
    remaining = iter(buffers)
    if parameter.type.endswith("&"):
        return _fill(parameter.dtype, remaining)
    return [_fill(parameter.dtype, remaining) for _ in range(-(-8 * len(buffers) // parameter.dtype.itemsize))]


def _fill(dtype: np.dtype[Any], buffers: Iterator[Any]) -> Any:
    if dtype.names:
        return {name: _fill(dtype[name], buffers) for name in dtype.names}
    if dtype.shape:
        return [_fill(np.dtype((dtype.base, dtype.shape[1:])), buffers) for _ in range(dtype.shape[0])]
    buffer = next(buffers, None)
    return 0 if buffer is None and dtype.itemsize != 8 else buffer
