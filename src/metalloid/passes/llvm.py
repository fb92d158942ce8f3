"""Runs LLVM's scalar simplifications on a module.

The passes are picked one by one. LLVM's standard pipelines would move loads away from their lines, widen indices to
64 bits and duplicate paths, all of which costs more in vector code than it gains.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import llvmlite.binding as llvm

from metalloid.ir.model import Module
from metalloid.ir.parser import parse
from metalloid.ir.printer import format_module
from metalloid.ir.program import Site

LlvmModule: TypeAlias = llvm.ModuleRef

# Narrow integers are legal, so that LLVM keeps indices narrow.
_HEADER = 'target datalayout = "e-i64:64-i128:128-n8:16:32:64"\n'

_OPTIONS = (
    "-unroll-allow-peeling=false",
    "-unroll-max-upperbound=0",
    "-pragma-unroll-full-max-iterations=32",
    "-pick-merged-source-locations",
    "-grow-region-complexity-budget=1000",  # Halves the register allocator's time on very long kernels.
    "-fast-isel=false",  # Unoptimised code takes the same selector as all other, which is no slower on vectors.
)

FLUSHES_FLOATS = '"denormal-fp-math-f32"="preserve-sign"'
"""Like Apple's GPUs, we flush denormal floats."""
ASSUMPTIONS = ("convergent", "nounwind", "null_pointer_is_valid", FLUSHES_FLOATS)
"""The attributes of every function that says what one thread does."""
_FLUSHES_BFLOATS = '"denormal-fp-math"="dynamic"'
"""We keep denormal halves, and LLVM has one mode for both types."""

CLEAN_UP = ("sroa", "instruction_combine", "simplify_cfg")
AS_WRITTEN = (*("sroa", "sccp", "simplify_cfg") * 2, "aggressive_dce", "lower_switch", "global_dead_code_eliminate")
"""These keep every access, operation and type as the source has it. Nothing is combined or unrolled."""
UNROLL = ("loop_simplify", "lcssa", "loop_rotate", "loop_unroll")


@cache
def initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for option in _OPTIONS:
        llvm.set_option("metalloid", option)


def set_unrolling(threshold: int) -> None:
    """LLVM keeps these for the whole process, so whoever unrolls sets them first."""
    for option in (f"threshold={threshold}", "allow-partial=0", "runtime=0"):
        llvm.set_option("metalloid", f"-unroll-{option}")


@contextmanager
def switched(option: str, value: bool, usual: bool) -> Iterator[None]:
    """Sets one of LLVM's options for a while."""
    llvm.set_option("metalloid", f"-{option}={int(value)}")
    try:
        yield
    finally:
        llvm.set_option("metalloid", f"-{option}={int(usual)}")


@cache
def _cost_model() -> Any:
    initialise()
    return llvm.Target.from_triple("nvptx64").create_target_machine()


def pass_manager(passes: Sequence[str]) -> Any:
    """`passes` have llvmlite's names."""
    manager = llvm.create_new_module_pass_manager()
    for name in passes:
        getattr(manager, f"add_{name}_pass")()
    return manager


def simplify(module: Module, passes: Sequence[str]) -> Module:
    sites: list[Site] = []
    machine = _cost_model()
    for function in module.functions:
        function.attributes += (*ASSUMPTIONS, _FLUSHES_BFLOATS)
    code = llvm.parse_assembly(_HEADER + format_module(module, sites), llvm.create_context())
    pass_manager(passes).run(code, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return parse_numbered(str(code), module.kernel.name, sites)


def parse_numbered(text: str, kernel: str, sites: Sequence[Site]) -> Module:
    """Reads text whose line numbers stand for `sites`."""
    return parse(text, kernel, lambda line, _: sites[line - 1] if line else None)
