"""Compares many kernels on several processes, for a limited time, and keeps a record from which to go on."""

import json
import resource
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from tests.random_kernels import syntax as s
from tests.random_kernels.comparison import NAN_BITS, Sandbox
from tests.random_kernels.configurations import Configuration
from tests.random_kernels.generator import generate
from tests.random_kernels.setting import THEMES

Choose = Callable[[int, s.Program], list[Configuration]]
_MOST_LISTED = 12


class Result(NamedTuple):
    seed: int
    configurations: list[str]
    nan_bits_differ: bool
    failures: dict[str, str]
    """What went wrong, by configuration. The first line is its kind."""


def read_record(path: Path) -> list[Result]:
    """A line that was cut off does not count."""
    lines = path.read_text().splitlines() if path.exists() else []
    return [Result(**json.loads(line)) for line in lines if line.endswith("}}")]


def compare_all(seeds: Iterable[int], choose: Choose, jobs: int, minutes: float) -> Iterator[Result]:
    deadline = time.monotonic() + 60 * minutes
    idle: SimpleQueue[Sandbox] = SimpleQueue()

    def compare(seed: int) -> Result | None:
        if time.monotonic() > deadline:
            return None
        program, sandbox = generate(seed).program, idle.get()
        chosen = choose(seed, program)
        try:
            failures = sandbox.compare(program, chosen)
        finally:
            idle.put(sandbox)
        faults = [each for each in failures if each.kind != NAN_BITS]
        reasons = {str(each.configuration): f"{each.kind}\n{each.detail.strip()[-300:]}" for each in faults}
        return Result(seed, list(map(str, chosen)), faults != failures, reasons)

    with ExitStack() as stack:
        for _ in range(jobs):
            idle.put(stack.enter_context(closing(Sandbox())))
        threads = ThreadPoolExecutor(jobs)
        stack.callback(threads.shutdown, cancel_futures=True)
        futures = [threads.submit(compare, seed) for seed in seeds]
        yield from filter(None, (future.result() for future in as_completed(futures)))


def run(seeds: range, choose: Choose, jobs: int, minutes: float, record: Path) -> bool:
    """Whether all the kernels in the record agree with the oracle, and between modes."""
    results, started = read_record(record), time.monotonic()
    done = {result.seed for result in results}
    with record.open("a", buffering=1) as file:
        file.write("\n" * bool(file.tell()))
        for result in compare_all([seed for seed in seeds if seed not in done], choose, jobs, minutes):
            results.append(result)
            print(json.dumps(result._asdict()), file=file)
    _print_failures(results)
    _print_totals(results)
    if left := len(set(seeds) - {result.seed for result in results}):
        print(f"the time ran out with {left} seeds to go")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = time.process_time() + usage.ru_utime + usage.ru_stime
    print(f"{len(results) - len(done)} in this run: {time.monotonic() - started:.0f} s, {processor:.0f} core-seconds")
    return not any(result.failures for result in results)


def _print_failures(results: list[Result]) -> None:
    """Each kind on each device, with its seeds and one example."""
    kinds = defaultdict(list)
    for result in sorted(results):
        for configuration, reason in list(result.failures.items())[:1]:
            kind, _, detail = reason.partition("\n")
            place = "GPU" if configuration.startswith("cuda") else "CPU"
            kinds[place, THEMES[result.seed % len(THEMES)], kind].append((result.seed, configuration, detail))
    for (place, theme, kind), cases in sorted(kinds.items()):
        print(f"{place}, {theme}: {kind} ({len(cases)}):", *(seed for seed, _, _ in cases[:_MOST_LISTED]))
        print("    seed {}, {}: {}".format(*cases[0]).replace("\n", "\n    "))


def _print_totals(results: list[Result]) -> None:
    runs = Counter(configuration for result in results for configuration in result.configurations)
    failures = Counter(configuration for result in results for configuration in result.failures)
    print(f"{'configuration':44}{'kernels':>8}{'failed':>8}")
    for configuration in sorted(runs):
        print(f"{configuration:44}{runs[configuration]:8}{failures[configuration]:8}")
    print(f"{sum(not result.failures for result in results)} of {len(results)} kernels agree, in {runs.total()} runs")
    print(f"in {sum(result.nan_bits_differ for result in results)} {NAN_BITS}")
