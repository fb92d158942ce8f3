"""Measures what a user waits for beside the kernel itself. Each sample comes from a fresh process."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def probe(name: str, cache: Path) -> float:
    command = [sys.executable, "-m", "benchmarks.probes", *name.split()]
    environment = {**os.environ, "METALLOID_CACHE_DIR": str(cache)}
    return float(subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def sample(name: str, cache: Path, samples: int) -> list[float]:
    """Runs the probe on copies of a cache, so that no sample finds the work of another."""
    results = []
    for _ in range(samples):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(probe(name, shutil.copytree(cache, Path(scratch, "cache"))))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overheads", description=__doc__)
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--no-llama", action="store_true", help="leave out what needs llama.cpp's sources")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        empty, used, warm = (Path(scratch, name) for name in ("empty", "used", "warm"))
        empty.mkdir()
        probe("first_result reduce", used)
        probe("first_result add", warm)
        rows = [
            ("import, after NumPy's", "import_time", warm, 1e3, "ms"),
            ("warm launch, 1 threadgroup", "warm_launch 1", warm, 1e6, "µs"),
            ("warm launch, 8 threadgroups", "warm_launch 8", warm, 1e6, "µs"),
            ("small kernel, from the cache", "first_result add", warm, 1e3, "ms"),
            ("small kernel, compiled", "first_result add", used, 1, "s"),
            ("small kernel, with an empty cache", "first_result add", empty, 1, "s"),
            ("memory for 2^30 threads, over 2^10", "memory_growth", warm, 1 / 1024, "KiB"),
        ]
        if not options.no_llama:
            rows += [
                ("llama.cpp's Q4_0 matrix-vector product, compiled", "llama matrix_vector", used, 1, "s"),
                ("llama.cpp's Q4_0 matrix product, compiled", "llama matrix_matrix", used, 1, "s"),
                ("llama.cpp's flash attention, compiled", "llama flash_attention", used, 1, "s"),
            ]
        print(f"{'':50}{'least':>10}{'median':>10}")
        for label, name, cache, scale, unit in rows:
            values = sample(name, cache, options.samples)
            print(f"{label:50}{min(values) * scale:10.2f}{statistics.median(values) * scale:10.2f} {unit}", flush=True)


if __name__ == "__main__":
    main()
