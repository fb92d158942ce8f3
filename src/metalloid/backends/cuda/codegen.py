"""The NVIDIA back end's stages: from a prepared program to PTX."""

import re

from metalloid.analysis.call_graph import callees_first, through_calls
from metalloid.backends.cuda.abi import DispatchLayout
from metalloid.backends.cuda.binary import Binary, Stack
from metalloid.backends.cuda.emit.atomics import lower_atomics
from metalloid.backends.cuda.emit.calls import Calls, lower_calls
from metalloid.backends.cuda.emit.clusters import Survey
from metalloid.backends.cuda.emit.frame import Frame, Unit
from metalloid.backends.cuda.emit.loop_versioning import add_fast_loops
from metalloid.backends.cuda.emit.memory import lower_memory
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.operations import lower_operations
from metalloid.backends.cuda.emit.simd import lower_simd
from metalloid.backends.cuda.emit.tiles import lower_tiles
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.memories import private_globals, threadgroup_objects
from metalloid.backends.cuda.passes.converge import COLLECTIVE, converge
from metalloid.backends.cuda.passes.fetch_arguments import fetch_arguments
from metalloid.backends.cuda.passes.forward_stores import forward_stores
from metalloid.backends.cuda.passes.insert_polls import insert_polls
from metalloid.backends.cuda.passes.keep_lock_step import keep_lock_step
from metalloid.backends.cuda.passes.name_calls import name_calls
from metalloid.backends.cuda.passes.place_threads import place_threads
from metalloid.backends.cuda.passes.split_unaligned import split_unaligned
from metalloid.backends.cuda.passes.unroll_products import unroll_products
from metalloid.backends.cuda.passes.widen_bfloat import widen_bfloat
from metalloid.backends.cuda.ptx import FUNCTION_ATTRIBUTES, emit_ptx
from metalloid.backends.cuda.variant import Variant
from metalloid.ir.model import Function, Module
from metalloid.ir.printer import format_module
from metalloid.ir.program import Program
from metalloid.ir.unsupported import Unsupported, refusals_as_errors
from metalloid.passes.canonical_cfg import canonicalise_loops, unify_exits
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.expand_memory import expand_memory
from metalloid.passes.lower_pointers import Objects, lower_pointers
from metalloid.passes.pipeline import load_program
from metalloid.passes.resolve_calls import resolve_calls
from metalloid.passes.split_aggregates import split_aggregates
from metalloid.passes.stages import Dump, finish_stage

MAX_THREAD_BYTES = 256 << 10
_SAVED_BYTES_A_CALL = 512
_SPILLED_BYTES = 8 << 10


def compile_variant(program: Program, variant: Variant, dump: Dump | None = None) -> Binary:
    with refusals_as_errors(program.signature):
        module = load_program(program)
        if has_tiles := any(each.op == "mtl.tile_multiply" for each in module.instructions()):
            module = unroll_products(module)
        resolve_calls(module)
        order, recursive = callees_first(module)
        # Only recursion counts against the limit: other calls are mostly our own choice.
        max_depth = len(order) - 1 - len(recursive) + program.settings.max_call_depth
        objects = _lower(module, program, variant)
        _check_locals(objects)
        is_collective = through_calls(module, lambda each: each.op in COLLECTIVE)
        finish_stage("lowered", module, dump)

        for function in module.functions:
            converge(function, is_collective, private_globals(objects), is_kernel=function is module.kernel)
            canonicalise_loops(function)
        finish_stage("converged", module, dump)

        unit, calls = Unit(objects, variant), Calls(is_collective, recursive, max_depth)
        for function in module.functions:
            _emit(Frame(unit, function, is_kernel=function is module.kernel), calls, has_tiles)
        module = Module([*module.functions, *unit.routines.values()], unit.globals)
        finish_stage("emitted", module, dump)

    entry = "metal_" + re.sub(r"\W", "_", program.signature.name, flags=re.ASCII)
    return Binary(
        ptx=emit_ptx(format_module(module), entry, variant, unit.layout.size, dump),
        entry=entry,
        shared_bytes=unit.shared_bytes,
        stack=_stack(objects, module.kernel, max_depth) if recursive else None,
        probes=tuple(unit.probes),
        object_names=objects.names(),
        first_local=objects.first_local,
    )


def _lower(module: Module, program: Program, variant: Variant) -> Objects:
    """Leaves only scalars, objects and offsets, in canonical control flow."""
    for function in module.functions:
        split_aggregates(function)
        place_threads(function, variant, program.traits.lock_step, is_kernel=function is module.kernel)
        unify_exits(function)
        name_calls(function)
        expand_memory(function)
        split_unaligned(function)
        widen_bfloat(function)
    objects = lower_pointers(module, program.signature)
    slots = {at: slot for at, slot in DispatchLayout(program.signature).slots.items() if variant.inlined >> at & 1}
    for function in module.functions:
        cse_and_dce(function)
        fetch_arguments(function, slots)
        cse_and_dce(function)
        canonicalise_loops(function)
        forward_stores(function)
    if program.traits.lock_step:
        keep_lock_step(module, threadgroup_objects(objects))
    return objects


def _emit(frame: Frame, calls: Calls, has_tiles: bool) -> None:
    """Leaves only what LLVM knows."""
    table, warp = ObjectTable(frame), Warp(frame, has_tiles)
    if frame.variant.stoppable:
        insert_polls(frame.function, short=add_fast_loops(table, calls.is_collective))
    survey = Survey(table)
    lower_tiles(warp)
    lower_memory(table, warp, survey)
    lower_atomics(table, warp, survey)
    lower_calls(table, warp, calls)
    lower_simd(warp)
    lower_operations(table, warp)
    frame.close()
    frame.function.attributes += (*FUNCTION_ATTRIBUTES, *["alwaysinline"] * frame.is_kernel)


def _check_locals(objects: Objects) -> None:
    if sum(local.size for local in objects.locals) > MAX_THREAD_BYTES:
        largest = max(objects.locals, key=lambda local: local.size)
        raise Unsupported(
            f"the kernel's variables need more than {MAX_THREAD_BYTES} bytes in each thread "
            f"('{largest.name}' has {largest.size}): keep large arrays in device memory"
        )


def _stack(objects: Objects, kernel: Function, max_depth: int) -> Stack:
    # A variable may be padded to the widest access, and listed for its callees.
    variables = sum(local.size + 48 for local in objects.locals if local.function is not kernel)
    return Stack(max_depth * (variables + _SAVED_BYTES_A_CALL), variables + _SPILLED_BYTES)
