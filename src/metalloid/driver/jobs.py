"""What the compile process does. Only that process imports this module, and with it llvmlite."""

import threading
from importlib import import_module

from metalloid.backends.cpu import codegen, pool
from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.program import Program, Settings
from metalloid.ir.signature import Translation
from metalloid.passes import pipeline
from metalloid.passes.stages import Dump


def build_ahead(machine: Machine) -> None:
    """Puts the thread pool and the support routines in the cache while the first kernel is still on its way."""
    threading.Thread(target=pool.pool_code, args=(machine,), daemon=True).start()


def prepare(translation: Translation, settings: Settings) -> Program:
    return pipeline.prepare(translation, settings)


def compile_variant(program: Program, variant: Variant, machine: Machine, dump: Dump | None = None) -> Binary:
    return codegen.compile_variant(program, variant, machine, dump)


def compile_ptx(program: Program, variant: object, dump: Dump | None = None) -> object:
    return import_module("metalloid.backends.cuda.codegen").compile_variant(program, variant, dump)


def compile_checked(translation: Translation, settings: Settings, *arguments: object) -> object:
    # Plain runs do without the time that the checker's passes take to import.
    return import_module("metalloid.check.compile").compile_checked(translation, settings, *arguments)


def compile_profiled(translation: Translation, settings: Settings, *arguments: object) -> object:
    return import_module("metalloid.profile.compile").compile_profiled(translation, settings, *arguments)


def compile_covered(translation: Translation, settings: Settings, *arguments: object) -> object:
    return import_module("metalloid.coverage.compile").compile_covered(translation, settings, *arguments)


def measure_footprint(translation: Translation, settings: Settings, fast_math: bool) -> object:
    return import_module("metalloid.profile.compile").measure_footprint(translation, settings, fast_math)


def dump_stages(translation: Translation, settings: Settings, job: str, *arguments: object) -> dict[str, str]:
    """`job` is one of those above that take a program."""
    stages: dict[str, str] = {}

    def keep(stage: str, text: str) -> None:
        name, repeats = stage, 1
        while name in stages:
            repeats += 1
            name = f"{stage}-{repeats}"
        stages[name] = text

    program = pipeline.prepare(translation, settings, keep)
    stages["ir"] = program.llvm
    globals()[job](program, *arguments, keep)
    return stages
