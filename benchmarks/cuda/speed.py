"""Times the benchmark kernels on an NVIDIA GPU, with guards and without, beside their line-for-line twins in CUDA."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import metalloid
from benchmarks.cuda.launch_twins import build_twin
from benchmarks.cuda.timing import kernel_seconds
from benchmarks.cuda.workloads import WORKLOADS, Workload
from benchmarks.workloads import KERNELS


def on_metalloid(name: str, workload: Workload, guards: bool) -> Callable[[], None]:
    kernel = metalloid.load(KERNELS / f"{name}.metal").kernel(name, device="cuda", guards=guards)
    return partial(kernel, *workload.arguments, grid=workload.grid, threadgroup=workload.threadgroup)


def on_cuda(name: str, workload: Workload) -> Callable[[], None]:
    blocks = tuple(threads // size for threads, size in zip(workload.grid, workload.threadgroup, strict=True))
    arguments = [np.uint64(each.data_ptr()) if torch.is_tensor(each) else each for each in workload.arguments]
    return partial(build_twin(name), blocks, workload.threadgroup, tuple(arguments))


def result_of(launch: Callable[[], None], workload: Workload) -> torch.Tensor:
    output = workload.arguments[workload.output].zero_()
    launch()
    return output.double()


def race(name: str) -> list[float]:
    """The seconds of the twin, and then ours without guards and with them. All three must agree."""
    workload = WORKLOADS[name]()
    launches = [on_cuda(name, workload), *(on_metalloid(name, workload, guards) for guards in (False, True))]
    expected, *results = (result_of(launch, workload) for launch in launches)
    for result in results:
        # Rounding changes a few of the Mandelbrot set's counts.
        wrong = (~torch.isclose(result, expected, rtol=1e-3, atol=1e-4 * expected.abs().mean().item())).double().mean()
        assert expected.any() and wrong <= 0.002 * (name == "mandelbrot"), f"{name}: {wrong:.3%} of the results differ"
    return [kernel_seconds(launch) for launch in launches]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cuda.speed", description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = parser.parse_args()
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name():24} {'CUDA, ms':>9} {'no guards':>10} {'guards':>7}")
    ratios = []
    for name in options.kernels:
        twin, *ours = race(name)
        ratios.append([seconds / twin for seconds in ours])
        print(f"{name:24} {twin * 1e3:9.3f} {ratios[-1][0]:10.2f} {ratios[-1][1]:7.2f}", flush=True)
    without, with_guards = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"{'geometric mean':34} {without:10.2f} {with_guards:7.2f}")


if __name__ == "__main__":
    main()
