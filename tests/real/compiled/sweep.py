"""Translates the kernels of MLX's and PyTorch's compiled libraries, and takes a seeded sample to machine code.

python -m tests.real.compiled.sweep                                  # all, and 1,000 to machine code
python -m tests.real.compiled.sweep --translate 100 --compile 10     # so many of each library, and of all
"""

import argparse
import os
import random
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest

import metalloid
from metalloid.backends.cpu.generic_variants import common_machine, generic_variants
from metalloid.backends.cpu.jobs import CompileForCpu
from metalloid.driver.specialisation import Specialisation
from metalloid.ir.program import Settings
from tests.real.compiled.libraries import PACKAGES, family, library

KNOWN_LIMIT = "tensors are not supported"


def across_families(names, rng):
    """All the names, one of each family before a second of any."""
    families = defaultdict(list)
    for name in rng.sample(names, len(names)):
        families[family(name)].append(name)
    return [name for name in chain.from_iterable(zip_longest(*families.values())) if name]


def translate(module):
    module.translate(module.names[0], {})


def compile_for_cpu(module):
    values = {each.index: 1 if each.type != "bool" else 0 for each in module.constants}
    code, machine = Specialisation(module, module.names[0], values, Settings()), common_machine()
    code.compile(CompileForCpu(next(iter(generic_variants(code.outline, machine))), machine))


def attempt(label, action, modules):
    """Gives those on which it succeeds, and the number of failures that are no known limit."""

    def outcome(module):
        try:
            return action(module)
        except metalloid.Error as error:
            if KNOWN_LIMIT not in str(error):
                print(f"{label}: {module.names[0]}: {error}", flush=True)
            return re.sub(r".*error: ", "", str(error).partition("\n")[0])

    with ThreadPoolExecutor(os.cpu_count()) as executor:
        outcomes = list(executor.map(outcome, modules))
    print(f"{label}: {outcomes.count(None)} of {len(modules)}", dict(Counter(filter(None, outcomes))), flush=True)
    passed = [module for module, problem in zip(modules, outcomes, strict=True) if not problem]
    return passed, sum(KNOWN_LIMIT not in problem for problem in filter(None, outcomes))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--libraries", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    parser.add_argument("--translate", type=int, metavar="N")
    parser.add_argument("--compile", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    rng, translated, failures = random.Random(options.seed), [], 0
    for name in options.libraries:
        modules = {module.names[0]: module for module in library(name)._modules if module.names}
        chosen = across_families(list(modules), rng)[: options.translate]
        passed, failed = attempt(f"{name} translated", translate, [modules[each] for each in chosen])
        translated.append(passed)
        failures += failed
    sample = list(filter(None, chain.from_iterable(zip_longest(*translated))))[: options.compile]
    return int(failures + attempt("machine code", compile_for_cpu, sample)[1] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
