"""Times the compilation of each of llama.cpp's kernels, in batches that each have a process of their own."""

import json
import os
import statistics
import subprocess
import sys
import tempfile

import psutil
from tqdm import tqdm

import metalloid
from tests.real.corpus.table import print_table
from tests.real.llama_cpp import compiling, releases

RELEASES = {release.version: release for release in (releases.NEW, releases.OLD)}
BATCH = 40
MOST_SECONDS, MOST_BYTES = 20, 2 * 10**9


def main(folder, match):
    """Returns the failures. A batch whose results are in `folder` is not compiled again."""
    batches = list(_batches(match))
    results = {version: [] for version in RELEASES}
    total = sum(len(names) for *_, names in batches)
    with tempfile.TemporaryDirectory() as cold_cache, tqdm(desc="compiling", total=total, unit=" kernels") as bar:
        for version, file, names in batches:
            path = folder / f"{version}-{names[0]}-{len(names)}.json"
            if path.exists():
                bar.update(len(names))
            else:
                kernels = _compile_in_a_process(version, file, names, cold_cache, bar)
                path.with_suffix(".part").write_text(json.dumps(kernels))
                path.with_suffix(".part").replace(path)
            results[version] += json.loads(path.read_text())

    header = ("source", "kernels", "compiled", "median", "slowest", "most memory")
    print_table(header, [_summary(RELEASES[version], kernels) for version, kernels in results.items() if kernels])
    return [f"{each['name']}: {fault}" for kernels in results.values() for each in kernels if (fault := _fault(each))]


def _batches(match):
    for version, release in RELEASES.items():
        for file in releases.files(release):
            names = [name for name in releases.library(file, release).names if match in name]
            for start in range(0, len(names), BATCH):
                yield version, file, names[start : start + BATCH]


def _compile_in_a_process(version, file, names, cache, bar):
    kernels, command = [], [sys.executable, "-m", __name__, version, file, *names]
    environment = os.environ | {"METALLOID_CACHE_DIR": cache, "METALLOID_VERIFY_IR": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as worker:
        for line in worker.stdout:
            kernels.append(json.loads(line))
            bar.update()
        peak = os.wait4(worker.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    kernels += [{"name": name, "seconds": 0, "error": "its batch's process died"} for name in names[len(kernels) :]]
    return [each | {"batch_bytes": peak} for each in kernels]


def _summary(release, kernels):
    seconds = [each["seconds"] for each in kernels if not each["error"]]
    times = (f"{figure(seconds or [0]):.1f} s" for figure in (statistics.median, max))
    return release, len(kernels), len(seconds), *times, f"{max(each['batch_bytes'] for each in kernels) / 1e6:.0f} MB"


def _fault(kernel):
    if kernel["seconds"] > MOST_SECONDS or kernel["batch_bytes"] > MOST_BYTES:
        return f"{kernel['seconds']:.0f} s, and its batch took {kernel['batch_bytes'] / 1e6:.0f} MB"
    return kernel["error"]


def _processor_seconds():
    """With those of the compiler's processes, whether they have ended or not."""
    times = (each.cpu_times() for each in (psutil.Process(), *psutil.Process().children()))
    return sum(each.user + each.system + each.children_user + each.children_system for each in times)


def _work(version, file, *names):
    library = releases.library(file, RELEASES[version])
    for name in names:
        start, error = _processor_seconds(), None
        try:
            compiling.launch(library, name)
        except metalloid.Error as cause:
            error = str(cause)
        print(json.dumps({"name": name, "seconds": _processor_seconds() - start, "error": error}), flush=True)


if __name__ == "__main__":
    _work(*sys.argv[1:])
