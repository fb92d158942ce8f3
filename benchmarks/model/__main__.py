"""Prints the error of the profiler's models against published figures."""

import argparse
import statistics

import numpy as np

import metalloid
from benchmarks.model import published
from benchmarks.model.timings import FOLDER, Case, fit, judge


def show(title: str, cases: list[Case], parameters: dict[str, float], verbose: bool) -> None:
    pairs = [(case.gflops(parameters), case.timing.gflops) for case in cases]
    median, worst, correlation = judge(pairs)
    print(f"{title:58}{len(cases):6}{median:8.0%}{worst:8.0%}{correlation:8.2f}", flush=True)
    for case, (modelled, gflops) in zip(cases, pairs, strict=True) if verbose else ():
        print(f"    {case.timing.target:12}{case.timing.kernel:20}{case.timing.shape!s:20}{modelled:8.0f}{gflops:8.0f}")


def products(verbose: bool) -> None:
    ladder = [Case(each) for each in published.LADDER]
    print(f"{'':58}{'times':>6}{'median':>8}{'worst':>8}{'rank':>8}")
    for chip in dict.fromkeys(case.timing.target for case in ladder):
        parameters = fit([case for case in ladder if case.timing.target == chip])
        show(
            f"fitted on {chip}, judged on the other two",
            [c for c in ladder if c.timing.target != chip],
            parameters,
            False,
        )
        print(f"    {parameters}")
    show("as shipped, on the ladder", ladder, {}, verbose)
    show("as shipped, on its M3 Max alone", [case for case in ladder if case.timing.target == "m3-max-30"], {}, False)
    show("as shipped, on other kernels on an M1 Max", [Case(each) for each in published.OTHERS], {}, verbose)


def peaks() -> None:
    library = metalloid.load(FOLDER / "peaks.metal")
    profile = library.kernel("arithmetic").profile(np.zeros(1 << 16, np.float32), 32, grid=1 << 16)
    flops = profile.counters["float_ops"] / profile.estimated_seconds
    print(f"\nM1, adds and multiplies: {flops / 1e12:.2f} TFLOPS, published {published.M1_FLOPS / 1e12:.2f}")
    size = 1 << 28
    profile = library.kernel("bytes").profile(np.zeros(size, np.uint8), np.zeros(size, np.uint8), grid=size)
    rate = 2 * size / profile.estimated_seconds
    print(f"M1, copying bytes: {rate / 1e9:.1f} GB/s, published {published.M1_BYTES_PER_SECOND / 1e9:.1f}")


def simultaneous_threads() -> None:
    library, errors = metalloid.load(FOLDER / "peaks.metal"), []
    print(f"\n{'threads at once':32}{'model':>8}{'timed':>8}")
    for name, figure in (("heavy", "measured_threads_with_4k"), ("bytes", "measured_threads")):
        for target in (each for each in metalloid.all_targets() if figure in each.figures):
            room = library.kernel(name, target=target.name).occupancy(64)
            print(f"{target.name:24}{name:8}{room.concurrent_threads:8}{room.measured_threads:8}")
            errors += [abs(room.concurrent_threads / room.measured_threads - 1)] * (name == "heavy")
    print(f"with 4 KB of thread memory: median error {statistics.median(errors):.0%}, worst {max(errors):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.model", description=__doc__)
    parser.add_argument("-v", "--verbose", action="store_true", help="print each modelled and published GFLOPS")
    products(parser.parse_args().verbose)
    peaks()
    simultaneous_threads()
