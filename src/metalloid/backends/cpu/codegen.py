"""The CPU back end's stages: from a prepared program to a linked image."""

from typing import NamedTuple

from metalloid.analysis.call_graph import callees_first
from metalloid.analysis.uniformity import Divergence
from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.emit.gang import Gang
from metalloid.backends.cpu.emit.widen import widen
from metalloid.backends.cpu.image import link
from metalloid.backends.cpu.layout import Layout
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.machine_code import emit_object
from metalloid.backends.cpu.passes.fetch_arguments import fetch_arguments
from metalloid.backends.cpu.passes.fold_lanes import fold_lanes
from metalloid.backends.cpu.passes.group_accesses import group_accesses
from metalloid.backends.cpu.passes.insert_polls import insert_polls
from metalloid.backends.cpu.passes.let_readers_finish import let_readers_finish
from metalloid.backends.cpu.passes.lower_calls import lower_calls
from metalloid.backends.cpu.passes.place_lanes import place_lanes
from metalloid.backends.cpu.passes.place_tiles import place_tiles
from metalloid.backends.cpu.passes.reveal_shapes import reveal_shapes
from metalloid.backends.cpu.passes.soften_bfloat import soften_bfloat
from metalloid.backends.cpu.passes.split_offsets import split_offsets
from metalloid.backends.cpu.passes.suspend import suspend
from metalloid.backends.cpu.passes.unroll_rows import unroll_rows
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.model import Module
from metalloid.ir.printer import format_module
from metalloid.ir.program import Program, Settings, Site
from metalloid.ir.signature import Signature
from metalloid.ir.unsupported import refusals_as_errors
from metalloid.passes.canonical_cfg import canonicalise_loops, unify_exits
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.expand_memory import expand_memory
from metalloid.passes.linearise import linearise
from metalloid.passes.lower_pointers import Objects, lower_pointers
from metalloid.passes.pipeline import load_program
from metalloid.passes.resolve_calls import resolve_calls
from metalloid.passes.split_aggregates import split_aggregates
from metalloid.passes.stages import Dump, finish_stage


class Lowered(NamedTuple):
    """A module that has only scalars, objects and offsets. The checker adds to it before it goes on."""

    module: Module
    objects: Objects
    variant: Variant
    max_depth: int


def compile_variant(program: Program, variant: Variant, machine: Machine, dump: Dump | None = None) -> Binary:
    with refusals_as_errors(program.signature):
        module = unroll_rows(load_program(program), may_take_turns=not program.traits.lock_step)
        let_readers_finish(module.kernel, program.settings.simd_width)
        return compile_lowered(lower(module, program.signature, program.settings, variant), machine, dump)


def lower(module: Module, signature: Signature, settings: Settings, variant: Variant) -> Lowered:
    resolve_calls(module)
    max_depth = _max_depth(module, settings)
    for function in module.functions:
        split_aggregates(function)
        place_lanes(function, variant, is_kernel=function is module.kernel)
        reveal_shapes(function)
        unify_exits(function)
        lower_calls(function)
        expand_memory(function)
    return Lowered(module, lower_pointers(module, signature), variant, max_depth)


def compile_lowered(lowered: Lowered, machine: Machine, dump: Dump | None = None) -> Binary:
    module, objects, variant, max_depth = lowered
    for function in module.functions:
        soften_bfloat(function)
        cse_and_dce(function)
        if variant.whole_references:
            fetch_arguments(function, objects.signature)
        split_offsets(function)
        cse_and_dce(function)
        canonicalise_loops(function)
    insert_polls(module)
    finish_stage("lowered", module, dump)

    divergences = {function: Divergence(function, variant.width) for function in module.functions}
    for function, divergence in divergences.items():
        fold_lanes(function, divergence)
        group_accesses(function, divergence, objects)
        linearise(function, divergence)
    finish_stage("linearised", module, dump)

    saved_bytes = {each: suspend(each, divergence, place_tiles(each)) for each, divergence in divergences.items()}
    finish_stage("suspended", module, dump)

    layout = Layout(module, objects, variant, saved_bytes, max_depth)
    gang = Gang(variant, layout, machine.register_bytes)
    widen(gang, module, objects, divergences)
    finish_stage("widened", gang.module, dump)
    return Binary(
        image=link(emit_object(format_module(gang.module), machine, dump), machine),
        variant=variant,
        fixed_bytes=layout.fixed_bytes,
        gang_bytes=layout.gang_bytes,
        gangs_overlap=layout.gangs_overlap,
        sites=tuple(site or Site(objects.signature.place) for site in gang.sites),
        object_names=objects.names(),
    )


def _max_depth(module: Module, settings: Settings) -> int:
    """Only recursion counts against the limit: other calls are mostly our own choice."""
    order, recursive = callees_first(module)
    return len(order) - 1 - len(recursive) + (settings.max_call_depth if recursive else 0)
