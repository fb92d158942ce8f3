"""Views a DLPack tensor as a NumPy array, and says what the arrays of any library must be.

`numpy.from_dlpack` will not do: it refuses bfloat, and makes the tensors of older producers read-only.
"""

import ctypes
import operator
import sys
from collections.abc import Sequence
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloid.runtime.binding.packing import Misfit

_HOST_DEVICES = (1, 3, 11, 13)  # The CPU's own memory, CUDA's and ROCm's pinned memory, and CUDA's managed memory.
_KINDS = {0: "i", 1: "u", 2: "f", 4: "u", 5: "c", 6: "b"}  # 4 is bfloat, which travels as its bits.
_READ_ONLY = 1
_IMMUTABLE = frozenset({"jax", "jaxlib", "tensorflow", "pyarrow"})
"""Their arrays share memory with equal ones and with constants, and their capsules do not say so."""
_BYTE_ORDER = "<" if sys.byteorder == "little" else ">"


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_immutable(array: object) -> bool:
    return any(kind.__module__.partition(".")[0] in _IMMUTABLE for kind in type(array).__mro__)


def check_order(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> None:
    """A kernel sees only the memory, so the elements must lie there in the order in which they print."""

    def is_dense(axes: Sequence[tuple[int, int]]) -> bool:
        sizes = accumulate((length for _, length in axes), operator.mul, initial=itemsize)
        return all(stride == size or length == 1 for (stride, length), size in zip(axes, sizes, strict=False))

    axes = [*zip(strides, shape, strict=True)][::-1]
    if all(shape) and not is_dense(axes):
        raise Misfit(
            f"the array is not {'in C order' if is_dense(sorted(axes)) else 'one dense block'} "
            f"(shape {shape}, strides {strides}): pass a contiguous copy, such as np.ascontiguousarray(array) or "
            "tensor.contiguous()"
        )


def view_dlpack(producer: Any) -> NDArray[Any]:
    """Raises BufferError if the tensor cannot be shared, and whatever the producer raises."""
    if producer.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise BufferError("it is in a GPU's memory; move it to the CPU first")
    interface, capsule = describe_dlpack(producer)
    if 0 in interface["shape"]:
        return np.empty(0, np.dtype(str(interface["typestr"])))
    return np.asarray(SimpleNamespace(__array_interface__=interface, capsule=capsule))


def describe_dlpack(producer: Any, **options: int) -> tuple[dict[str, Any], object]:
    """The tensor as NumPy's array interface, and a capsule, which is not consumed and so frees it in the end."""
    if getattr(producer, "is_neg", bool)():  # PyTorch would export the values with the other sign.
        raise BufferError("it is negated lazily; pass tensor.resolve_neg()")
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), copy=False, **options)
    except TypeError:
        capsule = producer.__dlpack__(**options)
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(address)
        tensor, read_only = versioned.tensor, bool(versioned.flags & _READ_ONLY)
    else:
        tensor, read_only = _Tensor.from_address(address), False
    kind = _KINDS.get(tensor.code, "u" if tensor.bits == 8 else None)
    if kind is None or tensor.lanes != 1 or tensor.bits % 8:
        raise BufferError("its element type is not known; view it as bytes")
    size = tensor.bits // 8
    interface: dict[str, Any] = {
        "version": 3,
        "data": (tensor.data + tensor.byte_offset, read_only),
        "typestr": f"{_BYTE_ORDER}{kind}{size}",
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "strides": tuple(stride * size for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None,
    }
    return interface, capsule
