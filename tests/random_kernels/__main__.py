"""Checks metalloid against an oracle on random kernels."""

import argparse
import math
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.random_kernels import campaign, oracle, printer
from tests.random_kernels import syntax as s
from tests.random_kernels.comparison import NAN_BITS, Sandbox, dispatch_arguments
from tests.random_kernels.configurations import MODES, Configuration, all_configurations, rotated_configurations
from tests.random_kernels.generator import generate
from tests.random_kernels.shrinker import shrink


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.random_kernels", description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--seeds", type=seed_range, metavar="FIRST:END[:STEP]", help="END is left out")
    action.add_argument("--show", type=int, metavar="SEED", help="print a kernel and its dispatch")
    action.add_argument("--shrink", type=int, metavar="SEED", help="reduce a failing kernel, and print it")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--mode", choices=("plain", *MODES), help="run them only in this mode")
    mode.add_argument("--rotate", action="store_true", help="run each in a configuration or two, by its seed")
    parser.add_argument("--gpu", metavar="DEVICE", help="add configurations on this device, such as cuda")
    parser.add_argument("--jobs", type=int, default=1, help="how many kernels to compare at a time")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no kernel after this time")
    parser.add_argument("--record", type=Path, metavar="FILE", help="add the results to it, and skip the seeds it has")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if arguments.show is not None:
        show(generate(arguments.show).program)
        return 0

    def choose(seed: int, program: s.Program) -> list[Configuration]:
        if arguments.rotate:
            return rotated_configurations(seed, program, arguments.gpu)
        return [each for each in all_configurations(program, arguments.gpu) if arguments.mode in (None, each.mode)]

    with tempfile.TemporaryDirectory(prefix="random-kernels-") as folder:
        os.environ["METALLOID_CACHE_DIR"] = f"{folder}/cache"
        os.environ.setdefault("METALLOID_THREADS", "2")  # More would only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if not arguments.rotate or arguments.shrink is not None:
            os.environ.setdefault("METALLOID_VERIFY_IR", "1")
        if arguments.shrink is not None:
            return reduce(arguments.shrink, choose)
        record = arguments.record or Path(folder, "record")
        return int(not campaign.run(arguments.seeds, choose, arguments.jobs, arguments.minutes, record))


def seed_range(text: str) -> range:
    first, *rest = map(int, text.split(":"))
    return range(first, *rest or [first + 1])


def show(program: s.Program, simd_width: int = 32) -> None:
    print(printer.source(program))
    print("// " + ", ".join(f"{name}={value}" for name, value in dispatch_arguments(program).items()))
    arguments = [f"{name}: {len(array)} scalars" for name, array in oracle.run(program, simd_width).buffers.items()]
    arguments += [f"{each.name} = {each.within[0]} + {each.within[1]}" for each in program.buffers if each.within]
    print("// " + ", ".join(arguments + [f"{each.name} = {printer.number(each)}" for each in program.uniforms]))


def reduce(seed: int, choose: campaign.Choose) -> int:
    program = generate(seed).program
    with closing(Sandbox()) as sandbox:
        failure = next(
            (each for each in sandbox.compare(program, choose(seed, program)) if each.kind != NAN_BITS), None
        )
        if failure is None:
            print(f"seed {seed} does not fail")
            return 0
        failures, involved = {program: failure}, list(filter(None, (failure.reference, failure.configuration)))

        def still_fails(candidate: s.Program) -> bool:
            for again in sandbox.compare(candidate, involved):
                if again.kind == failure.kind:
                    failures[candidate] = again
            return candidate in failures

        program = shrink(program, failure.configuration.simd_width, still_fails)
    show(program, failure.configuration.simd_width)
    print(f"// seed {seed}, {' and '.join(map(str, involved))}: {failure.kind}")
    print("// " + failures[program].detail.strip().replace("\n", "\n// "))
    return 1


if __name__ == "__main__":
    sys.exit(main())
