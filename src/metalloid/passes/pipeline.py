"""The stages that all back ends share: from Clang's output to simplified scalar code."""

from metalloid.analysis.traits import check_complete, find_traits
from metalloid.ir.model import Module
from metalloid.ir.parser import parse
from metalloid.ir.printer import format_module
from metalloid.ir.program import Program, Settings, Site
from metalloid.ir.signature import Signature, Translation
from metalloid.ir.types import THREADGROUP
from metalloid.ir.unsupported import refusals_as_errors
from metalloid.passes.bind_parameters import ENTRY, bind_parameters
from metalloid.passes.choose_inlining import choose_inlining
from metalloid.passes.copy_arguments import copy_arguments
from metalloid.passes.define_poison import define_poison
from metalloid.passes.keep_convergence import keep_convergence
from metalloid.passes.llvm import CLEAN_UP, INLINE, UNROLL, parse_numbered, set_unrolling, simplify
from metalloid.passes.make_reducible import make_reducible
from metalloid.passes.pin_variables import pin_variables, unpin_variables
from metalloid.passes.stages import Dump, finish_stage
from metalloid.passes.unroll_subscripts import unroll_subscripts
from metalloid.passes.use_native_functions import use_native_functions

_NESTED_LOOPS = 3
"""An inner loop may get its count only when the outer one is unrolled."""


def prepare(translation: Translation, settings: Settings, dump: Dump | None = None) -> Program:
    signature = translation.signature
    if dump:
        dump("clang", translation.llvm)
    with refusals_as_errors(signature):
        module = read(translation)
        define(module, signature, settings)
        finish_stage("defined", module, dump)

        module = simplify_fully(module, settings.unroll_threshold)
        finish_stage("simplified", module, dump)
        check_complete(module, translation, settings)
    sites: list[Site] = []
    return Program(format_module(module, sites), tuple(sites), signature, settings, find_traits(module, signature))


def load_program(program: Program) -> Module:
    """A fresh module, for a back end to change."""
    module = parse_numbered(program.llvm, ENTRY, program.sites)
    unpin_variables(module, overrun_too=True)
    return module


def define(module: Module, signature: Signature, settings: Settings) -> None:
    """Settles all that Clang's output leaves open, before LLVM may take advantage of it."""
    bind_parameters(module, signature, settings.simd_width)
    for function in module.functions:
        copy_arguments(function)
        define_poison(function)
    use_native_functions(module, settings.native_functions)
    keep_convergence(module)
    choose_inlining(module)


def read(translation: Translation, for_checker: bool = False) -> Module:
    def locate(line: int, column: int) -> Site | None:
        place = translation.places.get((line, column)) if line else None
        return Site(place) if place else None

    return parse(translation.llvm, translation.signature.symbol, locate, for_checker)


def simplify_fully(module: Module, unroll_threshold: int) -> Module:
    set_unrolling(unroll_threshold)
    computes_globals = any(not each.is_constant and each.space != THREADGROUP for each in module.globals)
    drop_unread_globals = ("global_opt", *CLEAN_UP) if computes_globals else ()
    # Each function is tidied before it is copied into its callers. No arithmetic is combined until the structs
    # are taken apart, because LLVM would pack small ones into integers.
    first = ("sroa", "simplify_cfg", *INLINE, *CLEAN_UP, *UNROLL, *CLEAN_UP, *drop_unread_globals)
    last = ("aggressive_dce", "lower_switch", "global_dead_code_eliminate")
    if not pin_variables(module):
        return make_reducible(simplify(module, (*first, *last)))
    module = simplify(module, first)
    if sum(unroll_subscripts(function) for function in module.functions if function.blocks):
        module = simplify(module, ("loop_simplify", "lcssa", "loop_unroll", *CLEAN_UP) * _NESTED_LOOPS)
    unpin_variables(module)
    return make_reducible(simplify(module, (*CLEAN_UP, *CLEAN_UP, *drop_unread_globals, *last)))
