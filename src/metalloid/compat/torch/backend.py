"""The functions of `torch._C` on which `torch.mps` and `torch.backends.mps` rest, and that only a Mac's build has."""

import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

import metalloid
from metalloid.api.host_memory import working_set_size
from metalloid.compat.patches import Patches
from metalloid.compat.platform import MACOS, for_projects
from metalloid.compat.torch import reported_errors
from metalloid.compat.torch.placement import backing_device, is_marked, mark_storage, names_mps

_Generator = torch.Generator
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
    functions |= dict.fromkeys(("currentAllocatedMemory", "driverAllocatedMemory"), lambda: 0)
    functions |= dict.fromkeys(("isCaptureEnabled", "isCapturing"), lambda: False)
    idle = ("emptyCache", "setMemoryFraction", "waitForEvent", "synchronizeEvent", "startCapture", "stopCapture")
    functions |= dict.fromkeys((*idle, "profilerStartTrace", "profilerStopTrace"), lambda *_: None)
    for name, function in functions.items():
        patches.set(torch._C, f"_mps_{name}", function)
    patches.set(torch._C, "_has_mps", True)
    patches.set(torch.mps, "_get_default_mps_generator", _default_generator)
    patches.set(torch, "Generator", Generator)
    _patch_accelerator(patches)
    _patch_serialization(patches)
    _forget_answers()


def _patch_accelerator(patches: Patches) -> None:
    """PyTorch itself is not told, since it would go on to ask for streams and pinned memory."""
    answers: dict[str, Callable[[], object]] = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_accelerator": lambda: torch.device("mps"),
        "synchronize": _synchronize,
    }
    answers |= dict.fromkeys(("set_device_index", "empty_cache", "reset_peak_memory_stats"), lambda: None)
    counts = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
    answers |= dict.fromkeys(("current_device_index", *counts), lambda: 0)
    for name, answer in answers.items():
        if hasattr(torch.accelerator, name):
            patches.set(torch.accelerator, name, for_projects(getattr(torch.accelerator, name), answer))


def _patch_serialization(patches: Patches) -> None:
    def to_mps(storage: Any) -> Any:
        mark_storage(copy := torch.UntypedStorage(storage.size(), device=backing_device()).copy_(storage))
        return copy

    location = torch.serialization.location_tag
    patches.set(torch.serialization, "location_tag", lambda storage: "mps" if is_marked(storage) else location(storage))
    patches.set(torch.UntypedStorage, "mps", to_mps)


class _AsGenerator(type(_Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _Generator)


class Generator(_Generator, metaclass=_AsGenerator):  # type: ignore[misc,valid-type]
    """`torch.Generator`, which also takes the device "mps"."""

    def __new__(cls, device: Any = "cpu") -> Any:
        if cls is Generator:
            return _MpsGenerator(device) if names_mps(device) else _Generator(device)
        return super().__new__(cls, backing_device() if names_mps(device) else device)


class _MpsGenerator(Generator):
    device = torch.device("mps")


def _forget_answers() -> None:
    for function in vars(torch.backends.mps).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def _synchronize() -> None:
    if (device := backing_device()).type == "cuda":
        torch.cuda.synchronize(device)
    reported_errors.raise_pending()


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
