"""The CPU back end's stages: from a prepared program to a linked image."""

from dataclasses import dataclass, field
from typing import Any

from metalloid.analysis.uniformity import Uniformity
from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.emit.gang import Gang
from metalloid.backends.cpu.emit.widen import widen
from metalloid.backends.cpu.image import link
from metalloid.backends.cpu.layout import Layout
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.machine_code import optimise, target_machine
from metalloid.backends.cpu.outline_regions import outline_regions
from metalloid.backends.cpu.passes.flatten_branches import flatten_branches
from metalloid.backends.cpu.passes.fold_lanes import fold_lanes
from metalloid.backends.cpu.passes.group_accesses import group_accesses
from metalloid.backends.cpu.passes.hoist_pointers import hoist_pointers
from metalloid.backends.cpu.passes.insert_waits import insert_waits
from metalloid.backends.cpu.passes.know_textures import know_textures
from metalloid.backends.cpu.passes.lower_calls import lower_calls
from metalloid.backends.cpu.passes.mark_streams import mark_streams
from metalloid.backends.cpu.passes.place_tiles import place_tiles
from metalloid.backends.cpu.passes.plan_reading_ahead import plan_reading_ahead
from metalloid.backends.cpu.passes.soften_bfloat import soften_bfloat
from metalloid.backends.cpu.passes.split_choices import split_choices
from metalloid.backends.cpu.passes.split_offsets import split_offsets
from metalloid.backends.cpu.passes.suspend import suspend
from metalloid.backends.cpu.passes.unroll_rows import unroll_rows
from metalloid.backends.cpu.placement import GangPlacement
from metalloid.backends.cpu.tallies import find_tallies
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.model import Function
from metalloid.ir.operations import Level
from metalloid.ir.printer import format_module
from metalloid.ir.program import Site
from metalloid.passes.canonical_cfg import canonicalise_loops, unify_exits
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.expand_memory import expand_memory
from metalloid.passes.fetch_arguments import fetch_arguments, reference_sizes
from metalloid.passes.flush_denormals import fence_comparisons
from metalloid.passes.linearise import linearise
from metalloid.passes.llvm import LlvmModule
from metalloid.passes.order_branches import order_branches
from metalloid.passes.order_early_exits import order_early_exits
from metalloid.passes.pipeline import Compilation, Pipeline, Stage, on_functions, on_module, only_if, step
from metalloid.passes.place_threads import place_threads
from metalloid.passes.resolve_addresses import resolve_addresses
from metalloid.passes.reuse_loads import reuse_loads
from metalloid.passes.reveal_shapes import reveal_shapes
from metalloid.passes.split_aggregates import split_aggregates
from metalloid.passes.stages import LOADED, LOWER_POINTERS, RESOLVE_CALLS


@dataclass
class CpuCompilation(Compilation):
    variant: Variant
    machine: Machine
    uniformities: dict[Function, Uniformity] = field(init=False)
    saved_bytes: dict[Function, int] = field(init=False)
    may_wait: bool = field(init=False)
    gang: Gang = field(init=False)
    code: LlvmModule = field(init=False)
    binary: Binary = field(init=False)

    @property
    def is_tuned(self) -> bool:
        """Whether loads and branches may be moved and merged. Most observers would notice."""
        return not self.variant.observed

    @property
    def has_tallies(self) -> bool:
        return self.is_tuned

    @property
    def is_cold(self) -> bool:
        """Whether the code is mostly run on small dispatches, so that the time to compile it counts for more."""
        return False

    @property
    def is_long(self) -> bool:
        """Whether it has been cut into regions."""
        return sum(bool(function.blocks) for function in self.module.functions) > 1


def _is_tuned(c: CpuCompilation) -> bool:
    return c.is_tuned


def _insert_waits(c: CpuCompilation) -> None:
    c.may_wait = insert_waits(c.module)


def _find_uniformity(c: CpuCompilation) -> None:
    c.uniformities = {function: Uniformity(function, c.variant.width) for function in c.module.functions}


def _suspend(c: CpuCompilation) -> None:
    c.saved_bytes = {each: suspend(each, uniformity, place_tiles(each)) for each, uniformity in c.uniformities.items()}


def _widen(c: CpuCompilation) -> None:
    layout = Layout(c.module, c.objects, c.variant, c.saved_bytes, c.max_depth)
    c.gang = Gang(c.variant, layout, c.machine.register_bytes)
    c.gang.tallies = find_tallies(c.module, c.objects) if c.has_tallies else ()
    widen(c.gang, c.module, c.objects, c.uniformities)
    c.module = c.gang.module


def _outline_regions(c: CpuCompilation) -> None:
    c.gang.extend_fixed_part(outline_regions(c.module, c.gang.end_of_fixed_part))


def _optimise(c: CpuCompilation) -> None:
    """Observed code takes a quarter of the time with only a clean-up, and its observer's calls hide the loss."""
    lightly = c.is_cold or (c.is_long and c.variant.observed)
    c.code = optimise(format_module(c.module), c.machine, lightly)


def _target(c: CpuCompilation) -> Any:
    """Without its optimisations, the code generator takes half the time."""
    return target_machine(c.machine, 0 if c.is_cold and c.is_long else 2)


def _emit_and_link(c: CpuCompilation) -> None:
    c.binary = Binary(
        image=link(_target(c).emit_object(c.code), c.machine),
        variant=c.variant,
        fixed_bytes=c.gang.layout.fixed_bytes,
        gang_bytes=c.gang.layout.first_frame,
        gangs_overlap=c.gang.layout.gangs_overlap,
        sites=tuple(site or Site(c.signature.place) for site in c.gang.sites),
        object_names=c.objects.names(),
        frame_bytes=c.gang.layout.frame_bytes,
        max_depth=c.max_depth,
        tallies=c.gang.tallies,
        may_wait=c.may_wait,
    )


FLATTENED: Stage[CpuCompilation] = Stage(
    "flattened",
    Level.OBJECTS,
    on_module(order_branches),
    *RESOLVE_CALLS,
    on_functions(split_aggregates),
    on_module(resolve_addresses, lambda c: (c.signature,)),
    on_functions(place_threads, lambda c, f: (GangPlacement(c.variant), f is c.module.kernel, c.variant.observed)),
    on_functions(reveal_shapes),
    on_functions(unify_exits),
    on_functions(lower_calls),
    on_functions(expand_memory),
    LOWER_POINTERS,
)
"""Leaves only scalars, objects and offsets. The checker adds to that before it goes on."""

VECTORISE: Pipeline[CpuCompilation] = (
    Stage(
        "lowered",
        Level.CANONICAL,
        on_functions(soften_bfloat),
        on_functions(fence_comparisons),
        on_functions(cse_and_dce),
        only_if(
            lambda c: c.variant.whole_references,
            on_functions(fetch_arguments, lambda c, _: (reference_sizes(c.signature, "constant"), False)),
        ),
        only_if(_is_tuned, on_functions(know_textures, lambda c, _: (c.signature,))),
        only_if(_is_tuned, on_functions(reuse_loads, lambda c, _: (c.objects,))),
        only_if(_is_tuned, on_functions(flatten_branches)),
        on_functions(split_offsets),
        on_functions(cse_and_dce),
        on_functions(canonicalise_loops, lambda *_: (True,)),
        step(_insert_waits),
        on_functions(order_early_exits),
    ),
    Stage(
        "linearised",
        Level.MASKED,
        step(_find_uniformity),
        on_functions(fold_lanes, lambda c, function: (c.uniformities[function],)),
        on_functions(group_accesses, lambda c, function: (c.uniformities[function], c.objects)),
        only_if(_is_tuned, on_functions(plan_reading_ahead, lambda c, function: (c.uniformities[function],))),
        only_if(_is_tuned, on_functions(mark_streams, lambda c, _: (c.objects,))),
        on_functions(linearise, lambda c, function: (c.uniformities[function],)),
    ),
    Stage("suspended", Level.MASKED, step(_suspend)),
    Stage("widened", Level.MACHINE, step(_widen)),
    Stage("outlined", Level.MACHINE, step(_outline_regions)),
    Stage("optimised", None, step(_optimise), show=lambda c: str(c.code)),
    # Generating code changes the module.
    Stage("asm", None, show=lambda c: _target(c).emit_assembly(c.code.clone())),
    Stage("linked", None, step(_emit_and_link), show=None),
)
"""What every mode ends with."""

PLAIN: Pipeline[CpuCompilation] = (
    LOADED,
    Stage(
        "tuned",
        Level.SOURCE,
        on_module(split_choices),
        on_module(unroll_rows, lambda c: (not c.program.traits.lock_step,)),
        only_if(
            lambda c: c.variant.whole_references and c.signature.address_map is not None,
            on_functions(hoist_pointers, lambda c, _: (reference_sizes(c.signature, "constant"),)),
        ),
    ),
    FLATTENED,
    *VECTORISE,
)
