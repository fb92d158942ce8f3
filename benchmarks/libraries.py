"""Compares a saved library with its source: the wait for a first result, and the speed of the code that it brings."""

import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import metalloid
from benchmarks.workloads import KERNELS, WORKLOADS
from metalloid.backends.cpu import device as cpu


def measure(path: str, name: str) -> tuple[float, float]:
    """The seconds from the file to the end of a small dispatch, and those of a large one."""
    cpu.GENERIC_SECONDS = math.inf
    small, large, load = WORKLOADS[name](True), WORKLOADS[name](False), metalloid.load
    start = time.perf_counter()
    kernel = load(path).kernel(name)
    kernel(*small.arguments, grid=small.grid, threadgroup=small.threadgroup)
    wait = time.perf_counter() - start
    small.verify()
    launch = partial(kernel, *large.arguments, grid=large.grid, threadgroup=large.threadgroup)
    return wait, min(timeit.repeat(launch, number=1, repeat=7))


def measure_with_empty_cache(path: Path, name: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.libraries", str(path), name]
        printed = subprocess.check_output(command, env=os.environ | {"METALLOID_CACHE_DIR": cache})
    return list(map(float, printed.split()))


def main() -> None:
    print(f"{'':12}{'first result: source':>22}{'saved':>12}{'time of saved code, over specialised':>40}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in WORKLOADS:
            source, saved = KERNELS / f"{name}.metal", Path(scratch, f"{name}.mtllib")
            metalloid.load(source).save(saved)
            (wait, run), (saved_wait, saved_run) = (measure_with_empty_cache(path, name) for path in (source, saved))
            print(f"{name:12}{wait:20.2f} s{saved_wait * 1e3:9.1f} ms{saved_run / run:40.2f}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*measure(*sys.argv[1:]))
    else:
        main()
