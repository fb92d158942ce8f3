"""Checks metalloid against an oracle on random kernels."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from queue import SimpleQueue

from tests.random_kernels import oracle, printer
from tests.random_kernels import syntax as s
from tests.random_kernels.comparison import (
    Configuration,
    Failure,
    Sandbox,
    checked_configurations,
    configurations,
    dispatch_arguments,
)
from tests.random_kernels.generator import generate
from tests.random_kernels.shrinker import shrink

Choose = Callable[[s.Program], list[Configuration]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.random_kernels", description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--seeds", type=seed_range, metavar="FIRST:END", help="compare these kernels, END left out")
    action.add_argument("--show", type=int, metavar="SEED", help="print a kernel and its dispatch")
    action.add_argument("--shrink", type=int, metavar="SEED", help="reduce a failing kernel, and print it")
    parser.add_argument("--jobs", type=int, default=1, help="how many kernels to compare at a time")
    parser.add_argument("--checked", action="store_true", help="run them under the checker, which must be silent")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if arguments.show is not None:
        show(generate(arguments.show).program)
        return 0
    with tempfile.TemporaryDirectory(prefix="random-kernels-") as cache:
        os.environ["METALLOID_CACHE_DIR"] = cache
        os.environ.setdefault("METALLOID_VERIFY_IR", "1")
        choose = checked_configurations if arguments.checked else configurations
        if arguments.shrink is not None:
            return reduce(arguments.shrink, choose)
        return check(arguments.seeds, arguments.jobs, choose)


def seed_range(text: str) -> range:
    first, _, end = text.partition(":")
    return range(int(first), int(end) if end else int(first) + 1)


def show(program: s.Program, simd_width: int = 32) -> None:
    print(printer.source(program))
    print("// " + ", ".join(f"{name}={value}" for name, value in dispatch_arguments(program).items()))
    arguments = [f"{name}: {len(array)} elements" for name, array in oracle.run(program, simd_width).buffers.items()]
    print("// " + ", ".join(arguments + [f"{uniform.name} = {uniform.value}" for uniform in program.uniforms]))


def check(seeds: range, jobs: int, choose: Choose) -> int:
    started, failed, runs = time.monotonic(), [], 0
    idle: SimpleQueue[Sandbox] = SimpleQueue()

    def compare(seed: int) -> tuple[int, list[Failure]]:
        program, sandbox = generate(seed).program, idle.get()
        try:
            return len(choose(program)), sandbox.compare(program, choose(program))
        finally:
            idle.put(sandbox)

    with ExitStack() as stack:
        for _ in range(jobs):
            idle.put(stack.enter_context(closing(Sandbox())))
        threads = ThreadPoolExecutor(jobs)
        stack.callback(threads.shutdown, cancel_futures=True)
        for seed, (count, failures) in zip(seeds, threads.map(compare, seeds), strict=True):
            runs += count
            if failures:
                failed.append(seed)
                first = failures[0]
                detail = first.detail.strip()[-300:].replace("\n", "\n    ")
                print(f"seed {seed}: {len(failures)} of {count} runs fail; {first.configuration}: {first.kind}")
                print(f"    {detail}", flush=True)
    seconds = time.monotonic() - started
    print(f"{len(seeds) - len(failed)} of {len(seeds)} kernels agree, in {runs} runs and {seconds:.0f} s")
    if failed:
        print("failing seeds:", *failed)
    return int(bool(failed))


def reduce(seed: int, choose: Choose) -> int:
    program = generate(seed).program
    with closing(Sandbox()) as sandbox:
        found = (failure for each in choose(program) for failure in sandbox.compare(program, [each]))
        failure = next(found, None)
        if failure is None:
            print(f"seed {seed} does not fail")
            return 0
        failures = {program: failure}

        def still_fails(candidate: s.Program) -> bool:
            for again in sandbox.compare(candidate, [failure.configuration]):
                if again.kind == failure.kind:
                    failures[candidate] = again
            return candidate in failures

        program = shrink(program, failure.configuration.simd_width, still_fails)
    show(program, failure.configuration.simd_width)
    print(f"// seed {seed}, {failure.configuration}: {failure.kind}")
    print("// " + failures[program].detail.strip().replace("\n", "\n// "))
    return 1


if __name__ == "__main__":
    sys.exit(main())
