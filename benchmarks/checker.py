"""Measures what a checked run costs beside a plain one: its time, and its memory. The latter needs Linux."""

import argparse
import multiprocessing
import re
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import metalloid
from benchmarks.speed import ALL_WORKLOADS, Launch, on_metalloid, race
from benchmarks.workloads import KERNELS, WORKLOADS, Workload


def checked(name: str, workload: Workload) -> Launch:
    kernel = metalloid.load(KERNELS / f"{name}.metal").kernel(name)

    def launch() -> None:
        report = kernel.check(*workload.arguments, grid=workload.grid, threadgroup=workload.threadgroup)
        assert not report.findings, report

    launch()
    return launch


def small_dispatch() -> float:
    """The seconds of a warm call of one threadgroup, inside `checking`."""
    kernel = metalloid.load(KERNELS / "add.metal").kernel("add")
    arguments = *(np.ones(256, np.float32) for _ in range(3)), np.uint32(1), np.uint32(256)
    with metalloid.checking():
        return min(timeit.repeat(lambda: kernel(*arguments, grid=(256, 1), threadgroup=(256, 1)), number=200)) / 200


def _status_bytes(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def memory(name: str, small: bool) -> tuple[int, int]:
    """The bytes of the kernel's arrays, and how far a checked run raises the resident memory of a fresh process."""
    workload = ALL_WORKLOADS[name](small)
    on_metalloid(name, workload)
    # One threadgroup loads the checker's code, which is the same for a dispatch of any size.
    checked(name, Workload(workload.threadgroup, workload.threadgroup, workload.arguments, workload.verify))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _status_bytes("VmRSS")
    checked(name, workload)
    growth = _status_bytes("VmHWM") - before
    return sum(each.nbytes for each in workload.arguments if isinstance(each, np.ndarray)), growth


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checker", description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=ALL_WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--all", dest="kernels", action="store_const", const=list(ALL_WORKLOADS), help="the irregular too"
    )
    parser.add_argument("--small", action="store_true", help="use the sizes of the tests")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print(f"{'':16}{'plain ms':>12}{'checked ms':>12}{'ratio':>8}{'arrays MiB':>14}{'shadow MiB':>12}{'ratio':>8}")
    ratios = []
    for name in options.kernels:
        plain, slow = race(name, {"plain": on_metalloid, "checked": checked}, options.small, options.rounds)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            arrays, shadow = process.submit(memory, name, options.small).result()
        ratios.append(slow / plain)
        times = f"{plain * 1e3:12.2f}{slow * 1e3:12.2f}{slow / plain:8.1f}"
        print(f"{name:16}{times}{arrays / 2**20:14.2f}{shadow / 2**20:12.2f}{shadow / arrays:8.1f}", flush=True)
    print(f"{'geometric mean':40}{statistics.geometric_mean(ratios):8.1f}")
    print(f"a small warm dispatch takes {small_dispatch() * 1e6:.0f} µs")


if __name__ == "__main__":
    main()
