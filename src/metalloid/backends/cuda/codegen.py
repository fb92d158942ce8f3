"""The NVIDIA back end's stages: from a prepared program to PTX."""

import re
from dataclasses import dataclass, field

from metalloid.analysis.call_graph import through_calls
from metalloid.backends.cuda.abi import DispatchLayout
from metalloid.backends.cuda.binary import Binary, Stack
from metalloid.backends.cuda.emit.atomics import lower_atomics
from metalloid.backends.cuda.emit.block_products import lower_block_products
from metalloid.backends.cuda.emit.calls import Calls, lower_calls
from metalloid.backends.cuda.emit.clusters import OffsetFacts
from metalloid.backends.cuda.emit.frame import Frame, Unit
from metalloid.backends.cuda.emit.loop_versioning import version_loops
from metalloid.backends.cuda.emit.memory import lower_memory
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.operations import lower_operations
from metalloid.backends.cuda.emit.simd import lower_simd
from metalloid.backends.cuda.emit.speculation import speculate
from metalloid.backends.cuda.emit.tiles import lower_tiles
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.memories import private_globals, threadgroup_objects
from metalloid.backends.cuda.passes.converge import converge, needs_whole_warp
from metalloid.backends.cuda.passes.forward_stores import forward_stores
from metalloid.backends.cuda.passes.keep_lock_step import keep_lock_step
from metalloid.backends.cuda.passes.name_calls import name_calls
from metalloid.backends.cuda.passes.place_stage import place_stage
from metalloid.backends.cuda.passes.split_unaligned import split_unaligned
from metalloid.backends.cuda.passes.unroll_products import unroll_products
from metalloid.backends.cuda.placement import WarpPlacement
from metalloid.backends.cuda.ptx import emit_ptx, optimise
from metalloid.backends.cuda.variant import INNER_PERIOD, OUTER_PERIOD, Variant
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Function, Module
from metalloid.ir.operations import Level
from metalloid.ir.printer import format_module
from metalloid.passes.canonical_cfg import canonicalise_loops, unify_exits
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.expand_memory import expand_memory
from metalloid.passes.fetch_arguments import fetch_arguments
from metalloid.passes.flush_denormals import fence_comparisons
from metalloid.passes.insert_polls import insert_polls
from metalloid.passes.llvm import ASSUMPTIONS, LlvmModule
from metalloid.passes.lower_pointers import Objects
from metalloid.passes.order_early_exits import order_early_exits
from metalloid.passes.pipeline import Compilation, Pipeline, Stage, on_functions, on_module, only_if, step
from metalloid.passes.place_threads import place_threads
from metalloid.passes.rejoin_loops import rejoin_loops
from metalloid.passes.resolve_addresses import resolve_addresses
from metalloid.passes.reuse_loads import reuse_loads
from metalloid.passes.reveal_shapes import reveal_shapes
from metalloid.passes.split_aggregates import split_aggregates
from metalloid.passes.stages import LOADED, LOWER_POINTERS, RESOLVE_CALLS
from metalloid.passes.widen_bfloat import widen_bfloat

_SAVED_BYTES_A_CALL = 512
_SPILLED_BYTES = 8 << 10


@dataclass
class CudaCompilation(Compilation):
    variant: Variant
    has_tiles: bool = field(init=False)
    calls: Calls = field(init=False)
    unit: Unit = field(init=False)
    code: LlvmModule = field(init=False)
    binary: Binary = field(init=False)

    @property
    def entry(self) -> str:
        return "metal_" + re.sub(r"\W", "_", self.signature.name, flags=re.ASCII)

    def inlined_sizes(self) -> dict[int, int]:
        """By object number, the bytes of each argument that are sure to travel in the dispatch."""
        slots = DispatchLayout(self.signature).slots
        return {1 + position: slot.least for position, slot in slots.items() if self.variant.inlined >> position & 1}


def _find_tiles(c: CudaCompilation) -> None:
    c.has_tiles = any(each.op == ops.TILE_MULTIPLY for each in c.module.instructions())


def _survey_calls(c: CudaCompilation) -> None:
    c.calls = Calls(through_calls(c.module, needs_whole_warp), c.recursive, c.max_depth)


def _emit(c: CudaCompilation) -> None:
    c.unit = Unit(c.objects, c.variant)
    for function in c.module.functions:
        _emit_function(Frame(c.unit, function, is_kernel=function is c.module.kernel), c.calls, c.has_tiles)
    c.module = Module([*c.module.functions, *c.unit.routines.values()], c.unit.globals)


def _emit_function(frame: Frame, calls: Calls, has_tiles: bool) -> None:
    """Leaves only what LLVM knows."""
    table, warp = ObjectTable(frame), Warp(frame, has_tiles)
    collective = {block for block in frame.function.blocks if any(map(calls.is_collective, block.instructions))}
    lower_tiles(table, warp)
    speculation = speculate(frame)
    if frame.variant.stoppable:
        insert_polls(frame.function, version_loops(table, warp, collective, speculation), INNER_PERIOD, OUTER_PERIOD)
    loops = (loop for loop in Loops(Graph(frame.function.blocks[0])).all if loop.header not in speculation.rare)
    frame.in_hot_loops = {
        each for loop in loops for block in loop.blocks - speculation.rare for each in block.instructions
    }
    offset_facts = OffsetFacts(table)
    lower_memory(table, warp, offset_facts)
    lower_atomics(frame.function, table, warp, offset_facts)
    lower_block_products(frame.function, table, warp)
    lower_calls(table, warp, calls)
    lower_simd(frame.function, warp)
    lower_operations(table, warp)
    frame.close()
    frame.function.attributes += (*ASSUMPTIONS, *["alwaysinline"] * frame.is_kernel)


def _optimise(c: CudaCompilation) -> None:
    c.code = optimise(format_module(c.module), c.entry, c.variant, c.unit.layout.size)


def _emit_ptx(c: CudaCompilation) -> None:
    c.binary = Binary(
        ptx=emit_ptx(c.code, c.variant),
        entry=c.entry,
        shared_bytes=c.unit.shared_bytes,
        stack=_stack(c.objects, c.module.kernel, c.max_depth) if c.recursive else None,
        fault_sites=tuple(c.unit.fault_sites),
        object_names=c.objects.names(),
        first_local=c.objects.first_local,
    )


def _check_locals(c: CudaCompilation) -> None:
    c.objects.check_thread_bytes(sum(local.size for local in c.objects.locals))


def _stack(objects: Objects, kernel: Function, max_depth: int) -> Stack:
    # A variable may be padded to the widest access, and listed for its callees.
    variables = sum(local.size + 48 for local in objects.locals if local.function is not kernel)
    return Stack(max_depth * (variables + _SAVED_BYTES_A_CALL), variables + _SPILLED_BYTES)


PIPELINE: Pipeline[CudaCompilation] = (
    LOADED,
    Stage(
        "lowered",
        Level.CANONICAL,
        step(_find_tiles),
        on_module(place_stage, lambda c: (c.variant,)),
        only_if(lambda c: c.has_tiles, on_module(unroll_products)),
        *RESOLVE_CALLS,
        on_functions(split_aggregates),
        on_functions(rejoin_loops),
        on_module(resolve_addresses, lambda c: (c.signature,)),
        on_functions(
            place_threads,
            lambda c, f: (WarpPlacement(c.variant, c.program.traits.lock_step), f is c.module.kernel, False),
        ),
        on_functions(reveal_shapes),
        on_functions(unify_exits),
        on_functions(name_calls),
        on_functions(expand_memory),
        on_functions(split_unaligned),
        on_functions(widen_bfloat),
        on_functions(fence_comparisons),
        LOWER_POINTERS,
        step(_check_locals),
        on_functions(cse_and_dce),
        on_functions(fetch_arguments, lambda c, _: (c.inlined_sizes(), True)),
        on_functions(reuse_loads, lambda c, _: (c.objects,)),
        on_functions(canonicalise_loops),
        on_functions(forward_stores),
        only_if(
            lambda c: c.program.traits.lock_step,
            on_module(keep_lock_step, lambda c: (threadgroup_objects(c.objects),)),
        ),
        on_functions(order_early_exits),
    ),
    Stage(
        "converged",
        Level.MASKED,
        step(_survey_calls),
        on_functions(converge, lambda c, f: (c.calls.is_collective, private_globals(c.objects), f is c.module.kernel)),
        on_functions(canonicalise_loops),
    ),
    Stage("emitted", Level.MACHINE, step(_emit)),
    Stage("optimised", None, step(_optimise), show=lambda c: str(c.code)),
    Stage("ptx", None, step(_emit_ptx), show=lambda c: c.binary.ptx),
)
