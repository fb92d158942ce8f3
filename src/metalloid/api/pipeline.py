"""Compute pipelines, and the call of one with what an encoder has bound."""

import copy
import math
import re
import warnings
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import metalloid
from metalloid.api.buffer import Buffer
from metalloid.api.commands import Dispatch
from metalloid.api.device import Device, DeviceObject
from metalloid.api.library import Function, as_failure
from metalloid.api.objects import Bytes, Dim3, Object
from metalloid.api.reflection import Reflection
from metalloid.api.sampler import SamplerState
from metalloid.api.texture import Texture
from metalloid.errors import DispatchError, LimitError
from metalloid.runtime.call import Call

_ROLES = ("buffer", "texture", "sampler", "threadgroup")


class BoundBuffer(NamedTuple):
    memory: Bytes
    offset: int = 0
    buffer: Buffer | None = None
    """None for the bytes of `setBytes`."""


@dataclass
class Bindings:
    """Each by index."""

    buffers: dict[int, BoundBuffer | None] = field(default_factory=dict)
    textures: dict[int, Texture | None] = field(default_factory=dict)
    samplers: dict[int, SamplerState | None] = field(default_factory=dict)
    lengths: dict[int, int] = field(default_factory=dict)


@dataclass(eq=False)
class PipelineDescriptor(Object):
    compute_function: Function | None = None
    max_total_threads_per_threadgroup = 0
    max_call_stack_depth = 1
    thread_group_size_is_multiple_of_thread_execution_width = support_indirect_command_buffers = False


class Pipeline(DeviceObject):
    def __init__(self, device: Device, descriptor: PipelineDescriptor, options: int = 0) -> None:
        if descriptor.compute_function is None:
            raise DispatchError("the pipeline's descriptor has no computeFunction")
        super().__init__(device)
        self.label, self.descriptor, depth = descriptor.label, copy.copy(descriptor), descriptor.max_call_stack_depth
        with as_failure():
            self.kernel = descriptor.compute_function.compile(depth if depth > 1 else None)
        self.reflection = Reflection(self.kernel.parameters) if options else None
        self._parameters = [[each for each in self.kernel.parameters if each.role == role] for role in _ROLES]

    @classmethod
    def of_function(cls, device: Device, function: Function, options: int = 0) -> Self:
        return cls(device, PipelineDescriptor(function), options)

    @property
    def max_total_threads_per_threadgroup(self) -> int:
        if most := self.descriptor.max_total_threads_per_threadgroup:  # The compiler spills registers to make room.
            return min(most, self.device.target.max_threads_per_threadgroup)
        return self.kernel.max_total_threads_per_threadgroup

    def dispatch(self, bound: Bindings, threadgroup: Dim3, **size: Dim3) -> Dispatch:
        """A buffer or texture that is not bound is null, as Metal allows for one that the kernel does not use."""
        self._check_promises(math.prod(threadgroup))
        buffer_slots, texture_slots, sampler_slots, memory_slots = self._parameters
        buffers = [self._buffer(each, bound.buffers.get(each.index)) for each in buffer_slots]
        textures = [self._texture(each, bound.textures.get(each.index)) for each in texture_slots]
        options = {
            "threadgroup": threadgroup,
            "textures": [each and each.image for each in textures] or None,
            "samplers": [self._sampler(each, bound.samplers.get(each.index)) for each in sampler_slots] or None,
            "threadgroup_memory": [bound.lengths.get(each.index, 0) for each in memory_slots] or None,
        }
        call = Call(self.kernel, [each and each.memory for each in buffers], options | size)
        return Dispatch(call, [each and each.buffer for each in buffers] + [*textures])

    def _check_promises(self, threads: int) -> None:
        subject = f"{self.kernel.name}: a threadgroup has {threads} threads, but the pipeline's descriptor says"
        if 0 < (most := self.descriptor.max_total_threads_per_threadgroup) < threads:
            raise LimitError(f"{subject} at most {most}")
        width = self.kernel.thread_execution_width
        if self.descriptor.thread_group_size_is_multiple_of_thread_execution_width and threads % width:
            raise LimitError(f"{subject} a multiple of {width}")

    def _buffer(self, parameter: metalloid.Parameter, bound: BoundBuffer | None) -> BoundBuffer | None:
        # An offset that suits every type spares the look at this one.
        if bound and bound.offset % 8 and bound.offset % (alignment := parameter.dtype.base.alignment):
            raise self._misfit(parameter, f"its offset is {bound.offset}, and must be a multiple of {alignment}")
        return bound

    def _texture(self, parameter: metalloid.Parameter, texture: Texture | None) -> Texture | None:
        if texture and not re.search(rf"(texture|depth){texture.kind}<", parameter.type):
            raise self._misfit(parameter, f"a texture{texture.kind} is bound to it")
        for usage, is_needed in (
            ("ShaderRead", "::write" not in parameter.type),
            ("ShaderWrite", "write" in parameter.type),
        ):
            if texture and is_needed and not texture.allows(usage):
                # Only Metal's validation layer refuses this, and it is off for most programs.
                problem = self._misfit(parameter, f"the texture's usage lacks MTLTextureUsage{usage}")
                warnings.warn(str(problem), RuntimeWarning, stacklevel=1)
        return texture

    def _sampler(self, parameter: metalloid.Parameter, state: SamplerState | None) -> metalloid.Sampler:
        if state is None:
            raise self._misfit(parameter, "nothing is bound to it: call setSamplerState")
        return state.sampler

    def _misfit(self, parameter: metalloid.Parameter, problem: str) -> DispatchError:
        subject = f"{parameter.role} {parameter.index}, '{parameter.name}' ({parameter.type})"
        return DispatchError(f"{self.kernel.name}: {subject}: {problem}")
