"""Turns a call's buffer arguments into the table of objects that a launch takes."""

import numbers
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from metalloid.backends import ON_GPU
from metalloid.backends.gpu_array import GpuArray
from metalloid.dispatch.layout import SCALAR_DTYPES, scalar_of
from metalloid.errors import DispatchError
from metalloid.ir.program import Program
from metalloid.ir.signature import Parameter
from metalloid.runtime.binding.fitting import elements_fit, objection
from metalloid.runtime.binding.gpu_arrays import tensor_type, view_gpu_array
from metalloid.runtime.binding.memory import Region, array_address, bytes_address, view_array
from metalloid.runtime.binding.packing import Misfit, Packer, buffer_packer, packer, scalar_packer
from metalloid.runtime.objects import OBJECT_WORDS
from metalloid.runtime.parameters import MISSING, Slots, describe
from metalloid.wording import shown

_PYTHON_VALUES = (int, float, dict, tuple, list)
_MOST_REMEMBERED_DTYPES = 16

Bound = tuple[int, int, int, int, object]
"""An object, the length that the user bound, and whatever keeps its memory alive."""


class BufferBinder:
    """Binds one parameter. What does not depend on the argument is worked out once."""

    def __init__(self, parameter: Parameter, position: int, may_write: bool) -> None:
        self.parameter = parameter
        self.start = position * OBJECT_WORDS
        self.least_length = parameter.data.size if parameter.is_reference else 0
        self._may_write = may_write
        self._is_device = parameter.address_space != "constant"
        self._scalar = scalar_of(parameter.data)
        self._fitting_dtypes: set[np.dtype[Any]] = set()
        self._fitting_single_dtypes: set[np.dtype[Any]] = set()
        self._fitting_scalar_types: set[type] = set()
        self._tensor_type: type | None = None
        self._fitting_tensor_dtypes: set[object] = set()
        self.gpu_index: int | None = None

    def bind(self, value: Any) -> Bound:
        kind = type(value)
        if kind is np.ndarray:
            flags = value.flags
            if flags.c_contiguous and (
                value.dtype in self._fitting_dtypes or (value.size == 1 and value.dtype in self._fitting_single_dtypes)
            ):
                length, writeable = value.nbytes, flags.writeable
                if writeable or not self._may_write:
                    return array_address(value), length, length if writeable and self._is_device else 0, length, value
        elif kind is self._tensor_type:
            is_here = value.is_cuda and value.get_device() == self.gpu_index
            if is_here and value.dtype in self._fitting_tensor_dtypes and value.is_contiguous():
                length = value.nbytes
                return value.data_ptr() + ON_GPU, length, length if self._is_device else 0, length, value
        elif not self._may_write:
            if kind in _PYTHON_VALUES:
                return _bind_bytes(self._pack(value))
            if kind in self._fitting_scalar_types:
                return _bind_bytes(bytes(value.data))
        return self._bind_anything(value)

    @cached_property
    def _pack(self) -> Packer:
        return (packer if self.parameter.is_reference else buffer_packer)(self.parameter.data)

    def _bind_anything(self, value: Any) -> Bound:
        if value is None:
            return 0, 0, 0, 0, None
        if value is MISSING:
            raise Misfit("the argument is missing: pass it by position or in buffers={}, or pass None for no buffer")
        if isinstance(value, Region):
            return self._bind_region(value)
        if isinstance(value, (np.generic, numbers.Number, Mapping, tuple, list, range)):
            if self._may_write:
                raise Misfit(
                    f"the kernel may write it, and a {type(value).__name__} cannot take the result: pass an array"
                )
            return _bind_bytes(self._scalar_bytes(value) if isinstance(value, np.generic) else self._pack(value))
        if self.gpu_index is not None and (on_gpu := view_gpu_array(value)):
            bound = self._bind_array(on_gpu, 0, on_gpu.nbytes)
            # Looking closely takes longer than all the rest of a launch. A complex one may be a lazy conjugate.
            if type(value) is tensor_type() and on_gpu.dtype.kind != "c":
                self._tensor_type = type(value)
                self._fitting_tensor_dtypes.add(cast("Any", value).dtype)
            return bound
        array = view_array(value)
        if array is None:
            raise Misfit(
                f"a {type(value).__name__} ({shown(value)}) cannot be bound: "
                "pass an array, bytes, a number, a tuple or a dict"
            )
        return self._bind_array(array, 0, array.nbytes)

    def _bind_region(self, region: Region) -> Bound:
        on_gpu = None if isinstance(region.array, np.ndarray) else view_gpu_array(region.array)
        if on_gpu is None:
            return *self._bind_array(region.array, region.offset, region.length)[:-1], region
        if region.offset + region.length > on_gpu.nbytes:
            raise Misfit("the array has shrunk since the Region was made")
        on_gpu.length = region.length
        return self._bind_array(on_gpu, region.offset, region.length)

    def _bind_array(self, array: NDArray[Any] | GpuArray, offset: int, length: int) -> Bound:
        if not (array.dtype.names and offset % array.dtype.itemsize):  # A Region may pick a field.
            self._check_elements(array.dtype, array.nbytes - offset <= array.dtype.itemsize)
        if not isinstance(array, GpuArray):
            address, writeable = array_address(array), array.flags.writeable
        elif array.gpu_index == self.gpu_index:
            address, writeable = array.address + ON_GPU, array.writeable
        else:
            device = f"'cuda:{array.gpu_index}'"
            raise Misfit(
                f"the array is on {device}: move it to the kernel's device, or pass device={device} to kernel()"
            )
        if self._may_write and not writeable:
            copy = "cupy.array(array)" if isinstance(array, GpuArray) else "np.array(array)"
            raise Misfit(f"the kernel may write it, but the array is read-only: pass a writable one, such as {copy}")
        writable = length if writeable and self._is_device else 0
        return address + offset, array.nbytes - offset, writable, length, array

    def _check_elements(self, dtype: np.dtype[Any], is_single: bool) -> None:
        if dtype in self._fitting_dtypes or (is_single and dtype in self._fitting_single_dtypes):
            return
        fitting, data = self._fitting_dtypes, self.parameter.data
        if problem := objection(dtype, data, is_single=False):
            reads_one = self.parameter.is_reference and dtype.itemsize > data.size
            if not (is_single or reads_one) or (problem := objection(dtype, data, is_single=True)):
                raise Misfit(problem)
            fitting = fitting if reads_one else self._fitting_single_dtypes
        if len(fitting) < _MOST_REMEMBERED_DTYPES:
            fitting.add(dtype)

    def _scalar_bytes(self, value: np.generic) -> bytes:
        """A NumPy scalar goes in as it is, unless the kernel would then see another number."""
        dtype, scalar = value.dtype, self._scalar
        if isinstance(value, np.void):
            view_array(np.asarray(value))
            self._check_elements(dtype, is_single=True)
        elif isinstance(value, float) and self.parameter.data.kind != "void":
            return self._pack(value)  # NumPy's float64 is a Python float, and Metal has no use for its bytes.
        elif not scalar:
            if dtype.kind == "f":
                self._check_elements(dtype, is_single=True)
        elif dtype.kind in "iu" and scalar != "bfloat" and SCALAR_DTYPES[scalar].kind in "iub":
            if dtype.itemsize > SCALAR_DTYPES[scalar].itemsize and self.parameter.data.kind == "scalar":
                scalar_packer(scalar)(value)  # Only its low bytes will be read.
                return value.tobytes()
        elif not elements_fit(dtype, scalar) or (dtype.kind in "iu" and dtype.itemsize == 1):
            raise Misfit(f"a NumPy {dtype} goes in as it is, and is no {scalar}: pass a Python number")
        if dtype.kind in "biuf":
            self._fitting_scalar_types.add(type(value))
        return value.tobytes()


def _bind_bytes(data: bytes) -> Bound:
    length = len(data)
    return bytes_address(data), length, 0, length, data


class Buffers:
    """Binds all the buffers of a kernel."""

    def __init__(self, program: Program) -> None:
        self._kernel = program.signature.name
        self._slots = Slots(program.signature, "buffer")
        self._binders = [
            BufferBinder(parameter, position, position in program.traits.written_parameters)
            for position, parameter in zip(self._slots.positions, self._slots.parameters, strict=True)
        ]

    def accept_arrays_of(self, gpu_index: int | None) -> None:
        for binder in self._binders:
            binder.gpu_index = gpu_index

    def bind(
        self, positional: Sequence[Any], named: Mapping[Any, Any] | None, objects: list[int], owners: list[object]
    ) -> bool:
        """Fills in `objects`, whose memory lives as long as `owners`. Tells whether every reference is whole."""
        if named is not None or len(positional) != len(self._binders):
            if not isinstance(named, Mapping | None):
                raise DispatchError(f"buffers= takes a dict from names or indices to values, not {shown(named)}")
            positional = self._slots.assign(positional, named or {})
        whole_references = True
        try:
            for binder, value in zip(self._binders, positional):  # noqa: B905 (the keyword costs time)
                at = binder.start
                objects[at], objects[at + 1], objects[at + 2], length, owner = binder.bind(value)
                owners.append(owner)
                if length < binder.least_length:
                    whole_references = False
        except Misfit as misfit:
            raise DispatchError(f"{self._kernel}: {describe(binder.parameter, misfit.path)}: {misfit}") from None
        return whole_references

    def bound_lengths(self, objects: list[int], owners: list[object]) -> list[int]:
        """After `bind`: the bytes that the user bound to each object. Those of a Region may end before its array."""
        lengths = [0] * (len(objects) // OBJECT_WORDS)
        for position, owner in zip(self._slots.positions, owners, strict=False):
            lengths[position] = objects[position * OBJECT_WORDS + 1]
            if isinstance(owner, Region | GpuArray):
                lengths[position] = owner.length
        return lengths
