"""Indirect command buffers that the CPU fills."""

import copy
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import metalloid
from metalloid.api.buffer import Buffer
from metalloid.api.commands import Block
from metalloid.api.device import Device
from metalloid.api.objects import Dim3, Object, Range
from metalloid.api.pipeline import Bindings, BoundBuffer, Pipeline
from metalloid.api.resource import Resource
from metalloid.errors import DispatchError


class IndirectCommandBufferDescriptor(Object):
    inherit_buffers = inherit_pipeline_state = False
    command_types = max_kernel_buffer_bind_count = max_kernel_threadgroup_memory_bind_count = 0


class IndirectCommand(Object):
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.pipeline: Pipeline | None = None
        self.bound = Bindings()
        self.sizes: dict[str, Dim3] = {}
        self.has_barrier = False

    def set_pipeline(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline

    def set_buffer(self, buffer: Buffer, offset: int, index: int) -> None:
        self.bound.buffers[index] = BoundBuffer(buffer.part(offset), offset, buffer)

    def set_threadgroup_memory_length(self, length: int, index: int) -> None:
        self.bound.lengths[index] = length

    def dispatch(self, **sizes: Dim3) -> None:
        self.sizes = sizes

    def set_barrier(self) -> None:
        self.has_barrier = True

    def clear_barrier(self) -> None:
        self.has_barrier = False


class IndirectCommandBuffer(Resource):
    def __init__(self, device: Device, descriptor: IndirectCommandBufferDescriptor, count: int, options: int) -> None:
        super().__init__(device, options, 0)
        self.descriptor, self.size = copy.copy(descriptor), count
        self._commands = [IndirectCommand() for _ in range(count)]

    def command(self, index: int) -> IndirectCommand:
        return self.within((index, 1))[0]

    def reset(self, which: Range) -> None:
        for command in self.within(which):
            command.reset()

    def within(self, which: Range) -> list[IndirectCommand]:
        if sum(which) > self.size:
            raise DispatchError(f"there is no command {sum(which) - 1}: the buffer holds {self.size}")
        return self._commands[which[0] : sum(which)]


class Execution(NamedTuple):
    """Commands, with what they may inherit. Only their barriers order them, even in a serial encoder."""

    commands: list[IndirectCommand]
    descriptor: IndirectCommandBufferDescriptor
    pipeline: Pipeline | None
    buffers: dict[int, BoundBuffer | None]

    def run(self, block: Block) -> None:
        with nullcontext(block) if block else metalloid.concurrent() as inner:
            for each in self.commands:
                if each.has_barrier:
                    inner.barrier()
                if not each.sizes:
                    continue
                pipeline = self.pipeline if self.descriptor.inherit_pipeline_state else each.pipeline
                if pipeline is None:
                    raise DispatchError("an indirect command has a dispatch but no pipeline")
                bound = replace(each.bound, buffers=self.buffers) if self.descriptor.inherit_buffers else each.bound
                pipeline.dispatch(bound, **each.sizes).run(inner)
