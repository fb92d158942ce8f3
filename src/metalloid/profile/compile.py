"""Compiles a kernel with its counters: the stages of a plain run, unrolled as far as a GPU's compiler would."""

from metalloid.analysis.traits import find_traits
from metalloid.backends.cpu.codegen import compile_lowered, lower
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.model import Module
from metalloid.ir.program import Settings
from metalloid.ir.signature import Translation
from metalloid.ir.types import THREADGROUP
from metalloid.ir.unsupported import refusals_as_errors
from metalloid.passes.canonical_cfg import unify_exits
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.expand_memory import expand_memory
from metalloid.passes.lower_pointers import Objects
from metalloid.passes.pin_variables import unpin_variables
from metalloid.passes.pipeline import define, read, simplify_fully
from metalloid.passes.split_aggregates import split_aggregates
from metalloid.profile.passes.add_counters import add_counters
from metalloid.profile.passes.count_registers import find_footprint
from metalloid.profile.passes.mark_library import mark_library, remove_marks
from metalloid.profile.passes.survey import Survey, parameter_space
from metalloid.profile.plan import Footprint, Operation, ProfiledBinary, Space

_UNROLL_THRESHOLD = 2400
"""An array stays in registers only if all the loops over it are unrolled."""


def measure_footprint(translation: Translation, settings: Settings, fast_math: bool) -> Footprint:
    with refusals_as_errors(translation.signature):
        _, surveys, _ = _survey(translation, settings, fast_math)
        return find_footprint(surveys, translation.signature.place)


def compile_profiled(
    translation: Translation, settings: Settings, fast_math: bool, variant: Variant, machine: Machine
) -> ProfiledBinary:
    signature = translation.signature
    with refusals_as_errors(signature):
        module, surveys, marks = _survey(translation, settings, fast_math)
        plan, board = add_counters(surveys, marks, fast_math, find_footprint(surveys, signature.place))
        module.globals.append(board)
        for function in module.functions:
            remove_marks(function)
        lowered = lower(module, signature, settings, variant)
        binary = compile_lowered(lowered, machine)
    objects = lowered.objects
    return ProfiledBinary(binary, plan, objects.first_global + objects.globals.index(board), _spaces(objects))


def _survey(
    translation: Translation, settings: Settings, fast_math: bool
) -> tuple[Module, list[Survey], list[Operation]]:
    signature, module = translation.signature, read(translation)
    marks = mark_library(module, fast_math)
    define(module, signature, settings)
    module = simplify_fully(module, _UNROLL_THRESHOLD)
    unpin_variables(module, overrun_too=True)
    written = find_traits(module, signature).written_parameters
    for function in module.functions:
        split_aggregates(function)
        unify_exits(function)
        expand_memory(function)
        cse_and_dce(function)
    return module, [Survey(function, signature, written) for function in module.functions], marks


def _spaces(objects: Objects) -> tuple[Space, ...]:
    parameters = [parameter_space(objects.signature, each) for each in range(len(objects.signature.parameters))]
    texels = [Space.TEXTURE] * (objects.first_global - 1 - len(parameters))
    variables = (Space.THREADGROUP if each.space == THREADGROUP else Space.CONSTANT for each in objects.globals)
    return (Space.DEVICE, *parameters, *texels, *variables)
