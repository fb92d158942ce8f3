"""Measures a trace of 2^24 threads, and the origin of an element in it, once compiled. The memory needs Linux."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import metalloid
from benchmarks.checker import _status_bytes

THREADS = 1 << 24
BODIES = {
    "add": "out[id] = in[id] + in[id ^ 1];",
    "in place": "out[id] += in[id];",
    "transpose": "out[id % 4096 * 4096 + id / 4096] = in[id];",
    "64 steps": "float x = in[id]; for (int i = 0; i < 64; i++) x = x * x - 0.5f; out[id] = x;",
    "histogram": "atomic_fetch_add_explicit((device atomic_float*)out + id % 256, in[id], memory_order_relaxed);",
}
SOURCE = """#include <metal_stdlib>
using namespace metal;
kernel void k(device const float* in, device float* out, uint id [[thread_position_in_grid]]) { %s }"""


def measure(name: str) -> str:
    kernel = metalloid.compile(SOURCE % BODIES[name]).kernel("k")
    values, out = np.ones(THREADS, np.float32), np.ones(THREADS, np.float32)
    kernel(values, out, grid=256, threadgroup=256)
    kernel.trace(values, out, grid=256, threadgroup=256).thread(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, times = _status_bytes("VmRSS"), [time.process_time()]
    kernel(values, out, grid=THREADS, threadgroup=256)
    times.append(time.process_time())
    trace = kernel.trace(values, out, grid=THREADS, threadgroup=256)
    times.append(time.process_time())
    origin = trace.origin("out", 200 if name == "histogram" else THREADS - 5000)
    times.append(time.process_time())
    count = sum(map(len, origin.inputs.values()))
    times.append(time.process_time())
    growth = (_status_bytes("VmHWM") - before) / (values.nbytes + out.nbytes)
    return f"{name:12}{''.join(f'{each:10.2f}' for each in np.diff(times))}{count:10}{growth:10.1f}"


def main() -> None:
    print("Seconds of processor time, and the memory that is added, as a multiple of the arrays' size.")
    print(f"{'':12}" + "".join(f"{each:>10}" for each in ("plain", "trace", "origin", "inputs", "elements", "memory")))
    for name in BODIES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(measure, name).result(), flush=True)


if __name__ == "__main__":
    main()
