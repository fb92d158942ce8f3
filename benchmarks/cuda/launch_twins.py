"""Launches each CUDA twin once, at the sizes of the tests, for a profiler to watch."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from benchmarks.workloads import WORKLOADS

TWINS = Path(__file__).with_name("twins")


def build_twin(name: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        binary = Path(scratch, "twin.cubin")
        options = ["-O3", "--use_fast_math", "-arch=native", "-cubin"]
        subprocess.run(["nvcc", *options, TWINS / f"{name}.cu", "-o", binary], check=True)
        return cupy.RawModule(path=str(binary)).get_function(name)


def main() -> None:
    for name, make in WORKLOADS.items():
        workload = make(True)
        blocks = tuple(threads // size for threads, size in zip(workload.grid, workload.threadgroup, strict=True))
        arguments = [cupy.asarray(each) if isinstance(each, np.ndarray) else each for each in workload.arguments]
        build_twin(name)(blocks, workload.threadgroup, tuple(arguments))
        cupy.cuda.Device().synchronize()


if __name__ == "__main__":
    main()
