"""Records a hash of the machine code of many kernels in every mode, to show that a refactoring changes none of it.

Run `python -m tests.machine_code record FILE` before the change, and `compare FILE` after it.
"""

import argparse
import hashlib
import json
import os
import re
import sys
import warnings
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import metalloid
from benchmarks.speed import ALL_WORKLOADS
from benchmarks.workloads import KERNELS
from metalloid.backends.cpu.launch import Launcher
from tests.real.llama_cpp import compiling, releases

MODES = {
    "plain": nullcontext,
    "unguarded": nullcontext,
    "checked": metalloid.checking,
    "profiled": metalloid.profiling,
    "covered": metalloid.covering,
    "ptx": nullcontext,
}
QUICK = ("calls", "histogram", "matmul", "softmax")
REAL = {"norm": "kernel_rms_norm_f32_4", "mul_mv": "kernel_mul_mv_q4_0_f32", "mul_mm": "kernel_mul_mm_f16_f32"}

CALLS = """#include <metal_stdlib>
using namespace metal;
int depth(int n, device int* x) { return n < 2 ? x[n] : depth(n - 1, x) + depth(n - 2, x); }
kernel void calls(device int* x, device bfloat* y, uint t [[thread_index_in_threadgroup]]) {
    threadgroup int shared[128];
    int own[8] = {};
    own[x[t] & 7] = depth(t & 3, x);
    shared[t] = simd_sum(own[t & 7]);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t > 100) return;
    y[t] = y[t] * bfloat(shared[127 - t]);
}"""


def _benchmark(name):
    workload = ALL_WORKLOADS[name](small=True)
    make = partial(metalloid.load(KERNELS / f"{name}.metal").kernel, name)
    return make, lambda _: workload.arguments, {"grid": workload.grid, "threadgroup": workload.threadgroup}


def _on_zeros(library, name):
    def arguments(kernel):
        return [np.zeros(4096, np.uint8) for each in kernel.parameters if each.role == "buffer"]

    make = partial(library.kernel, name, compiling.constants_of(library))
    return make, arguments, {"threadgroups": 1, "threadgroup": 128, "timeout": 0.1}


SUBJECTS = {
    "calls": lambda: _on_zeros(metalloid.compile(CALLS), "calls"),
    **{name: partial(_benchmark, name) for name in ALL_WORKLOADS},
    **{name: lambda file=file, name=name: _on_zeros(releases.library(file), name) for file, name in REAL.items()},
}


@contextmanager
def _loaded_images():
    with mock.patch.object(Launcher, "__init__", autospec=True, side_effect=Launcher.__init__) as load:
        images = []
        yield images
        images += [call.args[1].image for call in load.call_args_list]


def _code(mode, make, arguments, geometry):
    kernel = make(device="cpu", guards=mode != "unguarded")
    if mode == "ptx":
        ptx = kernel.stages(threadgroup=geometry["threadgroup"], machine="sm_90")["ptx"]
        return re.sub(r"// callseq.*", "", ptx).encode()  # LLVM counts those over the life of its process.
    memory = [1024 for each in kernel.parameters if each.role == "threadgroup"]
    with _loaded_images() as images, suppress(metalloid.KernelError), MODES[mode]():
        kernel(*arguments(kernel), threadgroup_memory=memory, **geometry)
    assert images, f"{kernel.name} loaded no code when {mode}"
    return b"".join(images)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--quick", action="store_true", help=f"only {', '.join(QUICK)}")
    parser.add_argument("--kernel", action="append", choices=SUBJECTS, help="only this one")
    parser.add_argument("--mode", action="append", choices=MODES, help="only this one")
    options = parser.parse_args()
    os.environ.setdefault("METALLOID_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "metalloid"))
    warnings.simplefilter("ignore", metalloid.FaultWarning)

    recorded = json.loads(options.file.read_text()) if options.action == "compare" else None
    hashes = {}
    for name in options.kernel or (QUICK if options.quick else SUBJECTS):
        for mode in options.mode or MODES:
            if recorded is None or f"{name} {mode}" in recorded:
                hashes[f"{name} {mode}"] = hashlib.sha256(_code(mode, *SUBJECTS[name]())).hexdigest()
    if recorded is None:
        options.file.write_text(json.dumps(hashes, indent=0))
        return 0
    changed = [each for each in hashes if hashes[each] != recorded[each]]
    print(*(f"changed: {each}" for each in changed), f"{len(hashes) - len(changed)} of {len(hashes)} alike", sep="\n")
    return 1 if changed or not hashes else 0


if __name__ == "__main__":
    sys.exit(main())
