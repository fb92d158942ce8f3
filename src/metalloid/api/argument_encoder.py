"""Fills an argument buffer. Its layout is that of the struct, with a buffer's `gpuAddress` for each pointer."""

import struct
from typing import Self

import metalloid
from metalloid.api.buffer import Buffer
from metalloid.api.device import Device, DeviceObject
from metalloid.api.library import Function
from metalloid.api.objects import Bytes
from metalloid.errors import DispatchError


class ArgumentEncoder(DeviceObject):
    alignment = 16
    _memory: Bytes | None = None

    def __init__(self, device: Device, parameter: metalloid.Parameter) -> None:
        super().__init__(device)
        self.encoded_length, self._type = parameter.dtype.itemsize, parameter.element_type
        self._members = {member.id: member for member in parameter.members}

    @classmethod
    def of_function(cls, function: Function, index: int) -> Self:
        for parameter in function.library.parameters(function.name, function.constants):
            if (parameter.role, parameter.index) == ("buffer", index) and parameter.members:
                return cls(function.device, parameter)
        raise DispatchError(f"{function.name} has no struct at buffer index {index}")

    def set_argument_buffer(self, buffer: Buffer | None, offset: int, element: int = 0) -> None:
        self._memory = buffer.part(offset + element * self.encoded_length, self.encoded_length) if buffer else None

    def set_buffer(self, buffer: Buffer | None, offset: int, index: int) -> None:
        place = self.place(index)
        if not (member := self._members[index]).type.endswith(("*", "&")):
            raise DispatchError(f"id {index} is '{member.path}' ({member.type}), which takes no buffer")
        if buffer:
            buffer.part(offset)
        struct.pack_into("=Q", place.data, 0, buffer.gpu_address + offset if buffer else 0)

    def place(self, index: int) -> Bytes:
        if self._memory is None:
            raise DispatchError("the argument encoder has no buffer: call setArgumentBuffer first")
        if index not in self._members:
            raise DispatchError(f"{self._type} has no member whose id is {index}")
        return self._memory[self._members[index].offset :]
