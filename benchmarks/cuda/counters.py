"""Sets the profiler's counters beside those that Nsight Compute reads for the CUDA twins."""

import argparse
import csv
import subprocess
import sys
from pathlib import Path

import metalloid
from benchmarks.workloads import KERNELS, WORKLOADS

BYTES = "smsp__sass_data_bytes_mem_{}.sum".format
INSTRUCTIONS = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum".format
SUMS = {
    "device_bytes_read": [BYTES("global_op_ld")],
    "device_bytes_written": [BYTES("global_op_st")],
    "cache_line_bytes_used": [BYTES("global_op_ld"), BYTES("global_op_st")],
    "threadgroup_bytes_read": [BYTES("shared_op_ld")],
    "threadgroup_bytes_written": [BYTES("shared_op_st")],
    "float_ops": [*map(INSTRUCTIONS, ("fadd", "fmul", "ffma", "ffma"))],
}
"""Each of our counters, with the metrics that add up to it."""
METRICS = sorted({metric for metrics in SUMS.values() for metric in metrics})
NSIGHT = ["ncu", "--clock-control", "none", "--csv", "--print-units", "base", "--metrics", ",".join(METRICS)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cuda.counters", description=__doc__)
    parser.add_argument("--csv", type=Path, help="reads Nsight Compute's output from this file, and needs no GPU")
    saved = parser.parse_args().csv
    command = [*NSIGHT, sys.executable, "-m", "benchmarks.cuda.launch_twins"]
    text = saved.read_text() if saved else subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    read = {(row["Kernel Name"], row["Metric Name"]): int(row["Metric Value"].replace(",", "")) for row in rows}

    print(f"{'':12}{'':28}{'metalloid':>12}{'Nsight':>12}")
    for name, make in WORKLOADS.items():
        workload, kernel = make(True), metalloid.load(KERNELS / f"{name}.metal").kernel(name)
        profile = kernel.profile(*workload.arguments, grid=workload.grid, threadgroup=workload.threadgroup, exact=True)
        for counter, metrics in SUMS.items():
            ours, theirs = profile.counters[counter], sum(read[name, metric] for metric in metrics)
            if ours or theirs:
                print(f"{name:12}{counter:28}{ours:12,}{theirs:12,}{'' if ours == theirs else '  differs'}")


if __name__ == "__main__":
    main()
