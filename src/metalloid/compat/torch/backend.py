"""The functions of `torch._C` on which `torch.mps` and `torch.backends.mps` rest, and that only a Mac's build has."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

import metalloid
from metalloid.api.host_memory import working_set_size
from metalloid.compat.patches import Patches
from metalloid.compat.platform import MACOS
from metalloid.compat.torch.device import HAS_CUDA, backing_device, behind, native

_event_numbers = itertools.count(1)
_event_times: dict[int, float] = {}
_timed_events: set[int] = set()


def patch_backend(patches: Patches) -> None:
    patches.callback(_forget_answers)
    functions = {
        "is_available": lambda: True,
        "is_on_macos_or_newer": lambda major, minor: (major, minor) <= MACOS,
        "get_name": lambda: metalloid.find_target(None).device_name,
        "get_core_count": lambda: int(metalloid.find_target(None).figures["cores"].value),
        "deviceSynchronize": _synchronize,
        "get_default_generator": _default_generator,
        "recommendedMaxMemory": working_set_size,
        "acquireEvent": _acquire_event,
        "releaseEvent": _release_event,
        "recordEvent": _record_event,
        "queryEvent": _event_times.__contains__,
        "elapsedTimeOfEvents": _elapsed_milliseconds,
    }
    functions |= dict.fromkeys(("currentAllocatedMemory", "driverAllocatedMemory"), lambda: native().allocated_bytes())
    functions |= dict.fromkeys(("isCaptureEnabled", "isCapturing"), lambda: False)
    idle = ("emptyCache", "setMemoryFraction", "waitForEvent", "synchronizeEvent", "startCapture", "stopCapture")
    functions |= dict.fromkeys((*idle, "profilerStartTrace", "profilerStopTrace"), lambda *_: None)
    for name, function in functions.items():
        patches.set(torch._C, f"_mps_{name}", function)
    patches.set(torch._C, "_has_mps", True)
    patches.set(torch.mps, "_get_default_mps_generator", _default_generator)
    patches.set(torch.autograd, "_engine_run_backward", _on_this_thread(torch.autograd._engine_run_backward))
    for name in "__dlpack__", "__dlpack_device__":
        patches.set(torch.Tensor, name, _of_real_device(getattr(torch.Tensor, name)))
    patches.set(torch.UntypedStorage, "__new__", _new_storage)
    patches.set(torch.UntypedStorage, "resize_", _resize_storage)
    patches.set(torch.Tensor, "type", _type)
    if HAS_CUDA:
        patches.set(torch, "compile", _for_mps(torch.compile))
    _forget_answers()


def _for_mps(compile_function: Callable[..., Any]) -> Callable[..., Any]:
    """Inductor refuses a machine with two kinds of GPU, unless it remembers an answer."""

    @functools.wraps(compile_function)
    def function(*arguments: Any, **keywords: Any) -> Any:
        from torch._inductor import utils

        with Patches() as patches:
            patches.set(utils, "GPU_TYPES", ["mps"])
            utils.get_gpu_type()
        return compile_function(*arguments, **keywords)

    return function


def _on_this_thread(run_backward: Callable[..., Any]) -> Callable[..., Any]:
    """Autograd starts its threads once, perhaps before the device came. And a thread's checks are its own."""

    @functools.wraps(run_backward)
    def function(roots: Any, *arguments: Any, **keywords: Any) -> Any:
        earlier = native().choose_accelerator(any(getattr(each, "is_cuda", False) for each in roots))
        try:
            with torch.autograd.set_multithreading_enabled(False):
                return run_backward(roots, *arguments, **keywords)
        finally:
            native().choose_accelerator(earlier)

    return function


def _of_real_device(method: Callable[..., Any]) -> Callable[..., Any]:
    """A consumer would take the address of an "mps" tensor for that of a Metal buffer."""

    @functools.wraps(method)
    def function(tensor: Any, /, **options: Any) -> Any:
        return method(behind(tensor).requires_grad_(tensor.requires_grad) if tensor.is_mps else tensor, **options)

    return function


def _new_storage(cls: type, *arguments: Any, **keywords: Any) -> Any:
    """Copying, pickling and loading make their storages so."""
    if (device := keywords.get("device")) is None or torch.device(device).type != "mps":
        return torch._C.StorageBase.__new__(cls, *arguments, **keywords)
    content = arguments[0] if arguments else 0
    make = torch.empty if isinstance(content, int) else torch.tensor
    return make(content, dtype=torch.uint8, device="mps").untyped_storage()


def _resize_storage(storage: Any, size: int) -> Any:
    if storage.device.type != "mps":
        return torch._C.StorageBase.resize_(storage, size)
    behind(whole := torch.empty(0, dtype=torch.uint8, device="mps").set_(storage)).untyped_storage().resize_(size)
    whole[:0].zero_()  # Any operator brings a storage up to date with the one behind it.
    return storage


@functools.wraps(torch.Tensor.type)
def _type(tensor: Any, dtype: Any = None, *arguments: Any, **keywords: Any) -> Any:
    """It also takes the names that it gives."""
    if isinstance(dtype, str) and dtype.startswith("torch.mps."):
        return tensor.to("mps", getattr(torch, dtype.removeprefix("torch.mps.")).dtype)
    return torch._C.TensorBase.type(tensor, dtype, *arguments, **keywords)


def _forget_answers() -> None:
    for function in vars(torch.backends.mps).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def _synchronize() -> None:
    torch.Stream("mps").synchronize()


def _default_generator() -> Any:
    if (device := backing_device()).type == "cpu":
        return torch.default_generator
    torch.cuda.init()
    return torch.cuda.default_generators[device.index or 0]


def _acquire_event(enable_timing: bool) -> int:
    event = next(_event_numbers)
    if enable_timing:
        _timed_events.add(event)
    return event


def _release_event(event: int) -> None:
    _event_times.pop(event, None)
    _timed_events.discard(event)


def _record_event(event: int) -> None:
    if (device := backing_device()).type == "cuda":
        torch.cuda.synchronize(device)
    _event_times[event] = time.perf_counter()


def _elapsed_milliseconds(start: int, end: int) -> float:
    if not {start, end} <= _timed_events:
        raise RuntimeError("Events were not created with argument 'enable_timing=True'")
    if not {start, end} <= _event_times.keys():
        raise RuntimeError("Both events must be recorded before calculating elapsed time.")
    return 1000 * (_event_times[end] - _event_times[start])
