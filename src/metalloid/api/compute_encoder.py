"""The encoder of dispatches."""

from typing import Self

from metalloid.api.buffer import Buffer
from metalloid.api.command_buffer import CommandBuffer
from metalloid.api.commands import INDIRECT_SIZE, Barrier, Dispatch, IndirectDispatch
from metalloid.api.encoder import Encoder
from metalloid.api.enums import VALUES
from metalloid.api.indirect_commands import Execution, IndirectCommandBuffer
from metalloid.api.objects import Dim3, Object, Pointer, Range
from metalloid.api.pipeline import Bindings, BoundBuffer, Pipeline
from metalloid.api.resource import Resource
from metalloid.api.sampler import SamplerState
from metalloid.api.texture import Texture
from metalloid.errors import DispatchError, LimitError

_MOST_INLINE_BYTES = 4096


class ComputePassDescriptor(Object):
    dispatch_type = VALUES["DispatchType"]["Serial"]


class ComputeEncoder(Encoder):
    def __init__(self, command_buffer: CommandBuffer, dispatch_type: int = 0) -> None:
        super().__init__(command_buffer, dispatch_type == VALUES["DispatchType"]["Concurrent"])
        self.dispatch_type, self._target = dispatch_type, self.device.target
        self._pipeline: Pipeline | None = None
        self._bound = Bindings()

    @classmethod
    def of_pass(cls, command_buffer: CommandBuffer, descriptor: ComputePassDescriptor) -> Self:
        return cls(command_buffer, descriptor.dispatch_type)

    def end_encoding(self) -> None:
        super().end_encoding()
        self._bound = Bindings()

    def set_pipeline(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def set_buffer(self, buffer: Buffer | None, offset: int, index: int) -> None:
        slot = self._slot(index, self._target.max_buffers)
        self._bound.buffers[slot] = BoundBuffer(buffer.part(offset), offset, buffer) if buffer else None

    def set_buffer_offset(self, offset: int, index: int) -> None:
        bound = self._bound.buffers.get(index)
        if bound is None or bound.buffer is None:
            raise DispatchError(f"no buffer is bound at index {index}, so it has no offset to change")
        self.set_buffer(bound.buffer, offset, index)

    def set_bytes(self, data: Pointer, length: int, index: int) -> None:
        if length > _MOST_INLINE_BYTES:
            raise LimitError(f"setBytes takes {_MOST_INLINE_BYTES} bytes at most, not {length}: use a buffer")
        self._bound.buffers[self._slot(index, self._target.max_buffers)] = BoundBuffer(data(length).copy())

    def set_texture(self, texture: Texture | None, index: int) -> None:
        self._bound.textures[self._slot(index, self._target.max_textures)] = texture

    def set_sampler_state(self, sampler: SamplerState | None, index: int) -> None:
        self._bound.samplers[self._slot(index, self._target.max_samplers)] = sampler

    def set_threadgroup_memory_length(self, length: int, index: int) -> None:
        self._bound.lengths[self._slot(index, self._target.max_threadgroup_buffers)] = length

    def dispatch_threads(self, threads: Dim3, threadgroup: Dim3) -> None:
        if all(threads):
            self._encode(self._dispatch(threadgroup, grid=threads))

    def dispatch_threadgroups(self, threadgroups: Dim3, threadgroup: Dim3) -> None:
        if all(threadgroups):
            self._encode(self._dispatch(threadgroup, threadgroups=threadgroups))

    def dispatch_indirectly(self, buffer: Buffer, offset: int, threadgroup: Dim3) -> None:
        buffer.part(offset, INDIRECT_SIZE.size)
        if offset % 4:
            raise DispatchError(f"indirectBufferOffset is {offset}, and must be a multiple of 4")
        self._encode(IndirectDispatch(self._dispatch(threadgroup), buffer, offset))

    def execute(self, commands: IndirectCommandBuffer, which: Range) -> None:
        self._encode(Execution(commands.within(which), commands.descriptor, self._pipeline, dict(self._bound.buffers)))

    def order_scope(self, scope: int) -> None:
        self._encode(Barrier(scope))

    def order_resource(self, resource: Resource) -> None:
        self._encode(Barrier(resource=resource))

    def _slot(self, index: int, count: int) -> int:
        self._check_open()
        if index >= count:
            raise LimitError(f"the index is {index}, but {self.device.name} has 0 to {count - 1} only")
        return index

    def _dispatch(self, threadgroup: Dim3, **size: Dim3) -> Dispatch:
        self._check_open()
        if self._pipeline is None:
            raise DispatchError("the encoder has no pipeline: call setComputePipelineState first")
        return self._pipeline.dispatch(self._bound, threadgroup, **size)
