"""The memory that can be bound to a buffer parameter."""

import ctypes
import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from metalloid.errors import DispatchError
from metalloid.runtime.binding.dlpack import check_order, is_immutable, view_dlpack
from metalloid.runtime.binding.gpu_arrays import is_on_host, view_gpu_array
from metalloid.runtime.binding.packing import Misfit
from metalloid.wording import shown

_read_pointer = ctypes.c_size_t.from_address
_ARRAY_DATA_OFFSET = object.__basicsize__
_BYTES_DATA_OFFSET = bytes.__basicsize__ - 1


def array_address(array: NDArray[Any]) -> int:
    """NumPy's `PyArray_DATA`, which is part of its ABI. `array.ctypes.data` takes ten times as long."""
    return _read_pointer(id(array) + _ARRAY_DATA_OFFSET).value


def bytes_address(data: bytes) -> int:
    """CPython's `PyBytes_AS_STRING`."""
    return id(data) + _BYTES_DATA_OFFSET


def view_array(value: Any) -> NDArray[Any] | None:
    """The memory of a NumPy array, buffer or DLPack tensor in row-major order, or None if `value` is none of them."""
    try:
        array = _view(value)
    except (BufferError, RuntimeError, ValueError, TypeError) as error:
        raise Misfit(f"the {type(value).__name__} cannot share its memory: {error}") from None
    if array is None:
        return None
    if array.dtype.hasobject:
        raise Misfit("the array holds Python objects: convert it with .astype() to a type of numbers")
    if not _is_native(array.dtype):
        raise Misfit("the array is not in native byte order: pass array.astype(array.dtype.newbyteorder('='))")
    if not array.flags.c_contiguous:
        check_order(array.shape, array.strides, array.itemsize)
    if is_immutable(value):
        array = array.view()
        array.flags.writeable = False
    return array


def _view(value: Any) -> NDArray[Any] | None:
    if isinstance(value, np.ndarray):
        if hasattr(type(value), "mask") and b"\1" in np.asarray(cast("Any", value).mask).tobytes():
            raise Misfit("the kernel would not see the array's mask: pass array.filled(...), or array.data")
        return np.asarray(value)
    with suppress(TypeError, BufferError, ValueError):
        buffer = memoryview(value)
        if isinstance(buffer.obj, ctypes.Structure | ctypes.Union | ctypes.Array) and buffer.format[0] in "TB":
            with suppress(TypeError):  # NumPy knows no pointers and no bit fields.
                # The format that ctypes gives for a struct leaves its padding out.
                return np.frombuffer(buffer, np.dtype(type(buffer.obj)) if buffer.itemsize > 1 else np.uint8)
            return np.frombuffer(buffer, np.uint8)
        return np.asarray(buffer)
    return view_dlpack(value) if hasattr(value, "__dlpack__") else None


def _is_native(dtype: np.dtype[Any]) -> bool:
    return all(_is_native(field[0].base) for field in dtype.fields.values()) if dtype.fields else dtype.isnative


class Region:
    """Part of a larger allocation: `length` bytes of `array`, from byte `offset` on.

    A kernel may read on to the end of the array, but may write only within the region.
    """

    __slots__ = ("_array", "_length", "_offset")

    def __init__(self, array: Any, offset: int, length: int | None = None) -> None:
        try:
            memory = view_array(array) if is_on_host(array) else view_gpu_array(array)
        except Misfit as misfit:
            raise DispatchError(f"Region: {misfit}") from None
        if memory is None:
            raise DispatchError(f"Region takes an array, not {shown(array)}")
        # A view of our own also stops the array from being resized.
        self._array = memory.view() if isinstance(memory, np.ndarray) else array
        self._offset = _byte_count("offset", offset, memory.nbytes, memory.nbytes)
        rest = memory.nbytes - self._offset
        self._length = rest if length is None else _byte_count("length", length, rest, memory.nbytes)

    @property
    def array(self) -> Any:
        return self._array

    @property
    def offset(self) -> int:
        return self._offset

    @property
    def length(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<metalloid.Region of {self._length} bytes at offset {self._offset} of {self._array.nbytes}>"


def _byte_count(name: str, value: int, most: int, size: int) -> int:
    with suppress(TypeError):
        if 0 <= operator.index(value) <= most:
            return operator.index(value)
    raise DispatchError(
        f"Region's {name} is {shown(value)}, but the array has {size} bytes: pass an integer from 0 to {most}"
    )


def empty(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A new array that the checker knows to be uninitialised, until a kernel or the host writes it."""
    from metalloid.check.unwritten import track

    array = np.empty(shape, dtype)
    track(array)
    return array
