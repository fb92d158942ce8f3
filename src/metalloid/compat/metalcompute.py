"""Stands in for `metalcompute` 0.2.9, with its messages. A run is complete when the call returns."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, SupportsInt

import numpy as np

import metalloid
from metalloid.api.device import default_device
from metalloid.api.leaks import watch
from metalloid.api.library import compile_string
from metalloid.compat.metal import python_host  # noqa: F401

__all__ = ["Device", "compile", "error", "get_devices", "init", "release", "rerun", "run"]

_LANGUAGE = "metal2.3"
# Its Swift half numbers these two errors one off from its C half, which words them.
_NOT_READY_TO_RUN, _CANNOT_CREATE_PIPELINE = "Failed to make output buffer", "Cannot create command encoder"


class error(Exception):
    pass


class metalcompute_device(NamedTuple):
    deviceName: str
    recommendedWorkingSetSize: int
    maxTransferRate: int
    hasUnifiedMemory: bool


def get_devices() -> tuple[metalcompute_device, ...]:
    gpu = default_device()
    return (metalcompute_device(gpu.name, gpu.recommended_max_working_set_size, 0, gpu.has_unified_memory),)


class Device:
    def __init__(self, index: int = -1, /) -> None:
        if index > 0:
            raise error("Cannot create device")
        self._gpu = default_device()

    def __str__(self) -> str:
        return f"metalcompute.Device({self._gpu.name})"

    def kernel(self, program: str, /) -> "Kernel":
        if not isinstance(program, str):
            raise TypeError(f"argument 2 must be str, not {type(program).__name__}")
        try:
            library = compile_string(program, std=_LANGUAGE)
        except metalloid.Error as failure:
            raise error(str(failure)) from None
        return Kernel(self, library, self._gpu.target.name)

    def buffer(self, source: Any, /) -> "Buffer":
        """Takes what to copy, or a length in bytes."""
        content = _content(source)
        if not 0 < (content if isinstance(content, int) else content.nbytes) <= self._gpu.max_buffer_length:
            raise error("Could not make buffer")
        return Buffer(content)


def _content(source: Any) -> memoryview | int:
    with suppress(TypeError, ValueError):
        if memoryview(source).c_contiguous:
            return memoryview(source)
    try:
        return int(source)
    except (TypeError, ValueError, OverflowError):
        raise error("Unsupported input format") from None


class Buffer(bytearray):
    """It is a bytearray because, before Python 3.12, a class cannot have the buffer protocol in any other way."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]

    def __init__(self, content: memoryview | int) -> None:
        super().__init__(content)
        watch(self, len(self))

    def __repr__(self) -> str:
        return f"metalcompute.Buffer(length={len(self)})"

    __str__ = __repr__


class Kernel:
    def __init__(self, device: Device, library: metalloid.Library, target: str) -> None:
        self._device, self._library, self._target = device, library, target

    def __str__(self) -> str:
        return "metalcompute.Kernel"

    def function(self, name: str, /) -> "Function":
        if not isinstance(name, str):
            raise TypeError(f"argument 2 must be str, not {type(name).__name__}")
        if name not in self._library.names:
            raise error("Function not found")
        return Function(self._device, lambda: self._library.kernel(name, target=self._target))


class Function:
    def __init__(self, device: Device, make_kernel: Callable[[], metalloid.Kernel]) -> None:
        self._device, self._kernel = device, cache(make_kernel)

    def __str__(self) -> str:
        return "metalcompute.Function"

    def __call__(self, /, *arguments: Any) -> "Run":
        if len(arguments) < 2:
            raise error("Buffer not found")
        count, *sources = arguments
        if not isinstance(count, SupportsInt):
            raise error("First argument should be an integer kernel count")
        buffers = [each if isinstance(each, Buffer) else self._device.buffer(each) for each in sources]
        try:
            kernel = self._kernel()
        except metalloid.Error as failure:
            raise error(_CANNOT_CREATE_PIPELINE) from failure
        bound = dict(enumerate(np.frombuffer(each, np.uint8) for each in buffers))
        slots = [each.index for each in kernel.parameters if each.role == "buffer"]
        # Only whole threadgroups run, so there are mostly more threads than were asked for.
        size = kernel.max_total_threads_per_threadgroup
        kernel(*map(bound.get, slots), threadgroups=-(-int(count) // size), threadgroup=size)
        return Run()


class Run:
    def __str__(self) -> str:
        return "metalcompute.Run"


class _Session:
    """The state behind the functions of version 0.1."""

    device: Device | None = None
    function: Function | None = None
    buffers: tuple[Buffer, Buffer] | None = None


def init(index: int = -1, /) -> None:
    _Session.device, _Session.function = Device(index), None


def release() -> None:
    _Session.device = _Session.function = _Session.buffers = None


def compile(program: str, function_name: str, /) -> None:
    if _Session.device is None:
        raise error("Not ready to compile")
    kernel = _Session.device.kernel(program)
    try:
        _Session.function, _Session.buffers = kernel.function(function_name), None
    except error:
        raise error("Failed to find function") from None


def run(input: Any, output: Any, count: int, /) -> None:
    source, result = _view(input), _view(output)
    if result is None or result.readonly:
        raise error(f"Unsupported {'input' if source is None else 'output'} format")
    if source is None:
        raise error("Unsupported input format")
    if _Session.function is None:
        raise error("Not ready to compute")
    if not source.nbytes or not result.nbytes:
        raise error(f"Failed to make {'output' if source.nbytes else 'input'} buffer")
    _Session.buffers = Buffer(source), Buffer(result.nbytes)
    rerun(count)
    result.cast("B")[:] = _Session.buffers[1]


def rerun(count: int, /) -> None:
    if _Session.function is None or _Session.buffers is None:
        raise error(_NOT_READY_TO_RUN)
    _Session.function(count, *_Session.buffers)


def _view(value: Any) -> memoryview | None:
    with suppress(TypeError, ValueError):
        view = memoryview(value)
        return view if view.c_contiguous and view.format in ("f", "B") else None
    return None
