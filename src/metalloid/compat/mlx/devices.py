"""A GPU for MLX to find. Its operations run on the CPU, and its streams are those of a second CPU device."""

import functools
import re
import threading
from collections.abc import Callable
from typing import Any

import mlx.core as mx

import metalloid
from metalloid.api.architecture import architecture_of
from metalloid.api.host_memory import memory_size, working_set_size
from metalloid.compat.patches import Patches

_GPU, _CPU = mx.Device(mx.gpu), mx.Device(mx.cpu)
_STREAMS_DEVICE = mx.Device(mx.cpu, 1)
_STREAM_TYPES = tuple(getattr(mx, name) for name in ("Stream", "ThreadLocalStream") if hasattr(mx, name))
_STREAM_MAKERS = [name for name in dir(mx) if re.fullmatch(r"new_\w*stream", name)]
_RESOURCE_LIMIT = 499_000

PLACES = (mx.Device, mx.DeviceType, *_STREAM_TYPES)
"""What `stream=` takes."""

gpu_is_default = True
_thread = threading.local()


def is_gpu(stream: Any) -> bool:
    """Whether a stream or a device is the GPU's."""
    device = stream.device if isinstance(stream, _STREAM_TYPES) else stream
    return isinstance(device, mx.Device | mx.DeviceType) and device in (_GPU, _STREAMS_DEVICE)


def on_cpu(stream: Any) -> Any:
    return mx.cpu if isinstance(stream, mx.Device | mx.DeviceType) and stream == _GPU else stream


def patch_devices(patches: Patches) -> None:
    def on_gpu(name: str, answer: Callable[[Any], Any]) -> None:
        """Answers for a function of one device or stream, when that is the GPU."""
        original = getattr(mx, name)

        def function(*arguments: Any, **keywords: Any) -> Any:
            given = [*arguments, *keywords.values()]
            return answer(given[0]) if len(given) == 1 and is_gpu(given[0]) else original(*arguments, **keywords)

        patches.set(mx, name, functools.wraps(original)(function))

    device_info, synchronize = mx.device_info, mx.synchronize
    on_gpu("is_available", lambda _: True)
    on_gpu("device_count", lambda _: 1)
    on_gpu("default_stream", lambda _: _default_gpu_stream())
    on_gpu("set_default_stream", lambda stream: setattr(_thread, "stream", stream))
    on_gpu("synchronize", lambda stream: synchronize(on_cpu(stream)) or synchronize())
    for name in _STREAM_MAKERS:
        on_gpu(name, functools.partial(_make_stream, getattr(mx, name)))
    for stream_type in _STREAM_TYPES:
        patches.set(stream_type, "device", _device_of(stream_type.device))
    patches.set(mx, "default_device", _default_device)
    patches.set(mx, "set_default_device", _set_default_device)
    patches.set(mx, "stream", StreamContext)
    patches.set(mx, "StreamContext", StreamContext)
    patches.set(mx, "device_info", lambda d=None: _gpu_info() if is_gpu(d or _default_device()) else device_info(d))
    patches.set(mx.metal, "device_info", _gpu_info)
    patches.set(mx.metal, "is_available", lambda: True)


class StreamContext:
    """Makes a stream and its device the defaults, for a `with` block."""

    _original = mx.StreamContext

    def __init__(self, s: Any) -> None:
        self._stream = s
        self._inner = self._original(mx.cpu if is_gpu(s) else s)

    def __enter__(self) -> None:
        self._before = _default_device(), getattr(_thread, "stream", None)
        self._inner.__enter__()
        _set_default_device(_GPU if is_gpu(self._stream) else _CPU)
        if is_gpu(self._stream) and isinstance(self._stream, mx.Stream):
            _thread.stream = self._stream

    def __exit__(self, *_: object) -> None:
        self._inner.__exit__(None, None, None)
        _set_default_device(self._before[0])
        _thread.stream = self._before[1]


def _default_device() -> Any:
    return _GPU if gpu_is_default else _CPU


def _set_default_device(device: Any) -> None:
    global gpu_is_default
    if not isinstance(device, mx.Device | mx.DeviceType):
        raise TypeError(f"set_default_device(): incompatible function arguments: {device!r} is no device")
    gpu_is_default = is_gpu(device)


def _make_stream(make: Callable[[Any], Any], _: Any) -> Any:
    return make(_STREAMS_DEVICE)


def _default_gpu_stream() -> Any:
    if getattr(_thread, "stream", None) is None:
        if not hasattr(_thread, "first_stream"):
            _thread.first_stream = mx.new_stream(_STREAMS_DEVICE)
        return _thread.first_stream
    return _thread.stream


def _device_of(original: Any) -> property:
    return property(lambda stream: _GPU if (device := original.__get__(stream)) == _STREAMS_DEVICE else device)


def _gpu_info() -> dict[str, str | int]:
    target = metalloid.find_target(None)
    return {
        "device_name": target.device_name,
        "architecture": architecture_of(target.name),
        "max_buffer_length": memory_size() // 2,
        "max_recommended_working_set_size": working_set_size(),
        "memory_size": memory_size(),
        "resource_limit": _RESOURCE_LIMIT,
    }
