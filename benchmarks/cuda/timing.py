"""Times kernels by the GPU's own clock, so that what a launch costs on the host is left out."""

import statistics
from collections.abc import Callable

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile


def kernel_seconds(launch: Callable[[], object], rounds: int = 15) -> float:
    """The median time of each kernel that a warm `launch` starts, summed. Copies do not count."""
    launch()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as trace:
        for _ in range(rounds):
            launch()
            torch.cuda.synchronize()
    times: dict[str, list[float]] = {}
    for event in trace.events():
        if event.device_type == DeviceType.CUDA and not event.name.startswith(("Memcpy", "Memset")):
            times.setdefault(event.name, []).append(event.time_range.elapsed_us())
    assert times, "no kernel ran"
    return sum(map(statistics.median, times.values())) * 1e-6
