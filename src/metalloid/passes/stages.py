"""The stages that all modes and back ends share: from Clang's output to simplified scalar code."""

from metalloid.analysis.call_graph import callees_first
from metalloid.analysis.sizes import loop_bounds
from metalloid.analysis.traits import check_complete, find_traits
from metalloid.ir.operations import Level
from metalloid.ir.parser import parse
from metalloid.ir.printer import format_module
from metalloid.ir.program import Program, Site
from metalloid.passes import lower_pointers
from metalloid.passes.bind_parameters import ENTRY, bind_parameters
from metalloid.passes.choose_inlining import choose_inlining, choose_shared
from metalloid.passes.contract import contract, find_runs, seal_library
from metalloid.passes.copy_arguments import copy_arguments
from metalloid.passes.define_poison import define_poison
from metalloid.passes.fence_sign_copies import fence_sign_copies
from metalloid.passes.flush_denormals import drop_needless_flushes, flush_denormals
from metalloid.passes.fold_arguments import fold_arguments
from metalloid.passes.hoist_inputs import hoist_inputs
from metalloid.passes.inline import inline
from metalloid.passes.keep_convergence import keep_convergence
from metalloid.passes.keep_endless_loops import keep_endless_loops
from metalloid.passes.llvm import parse_numbered
from metalloid.passes.make_reducible import make_reducible
from metalloid.passes.order_lanes import drop_needless_orders, order_lanes
from metalloid.passes.order_simdgroups import order_simdgroups
from metalloid.passes.pin_variables import unpin_variables
from metalloid.passes.pipeline import Compilation, Pass, Passes, Pipeline, Stage, on_functions, on_module, only_if, step
from metalloid.passes.resolve_calls import resolve_calls
from metalloid.passes.simplify_fully import simplify_fully
from metalloid.passes.use_native_functions import use_native_functions


def read(c: Compilation, keeps_source: bool = False) -> None:
    """If it `keeps_source`, the declarations of variables and the components of vectors are marked."""

    def locate(line: int, column: int) -> Site | None:
        place = c.translation.places.get((line, column)) if line else None
        return Site(place) if place else None

    vector_types = c.translation.builtins.vector_types if keeps_source else ()
    c.module = parse(c.translation.llvm, c.signature.symbol, locate, keeps_source, vector_types)


def _choose_shared(c: Compilation) -> None:
    c.shared = choose_shared(c.module) if c.settings.shares_functions else frozenset()


def _find_runs(c: Compilation) -> None:
    c.runs = find_runs(c.module)


def _write_program(c: Compilation) -> None:
    sites: list[Site] = []
    text = format_module(c.module, sites)
    c.program = Program(text, tuple(sites), c.signature, c.settings, find_traits(c.module, c.signature))


def _read_program(c: Compilation) -> None:
    assert isinstance(c.given.code, Program)
    c.program = c.given.code
    c.module = parse_numbered(c.program.llvm, ENTRY, c.program.sites)


def _may_sink(c: Compilation) -> bool:
    """A write to a texture is in a branch, for its bounds. All of a filter's taps would wait for that in registers."""
    return not any(each.role == "texture" for each in c.signature.parameters)


def _fold_arguments(c: Compilation) -> None:
    """A loop that has been unrolled may show more loads. Strides alone are no reason to unroll further."""
    bounds = loop_bounds(c.module.kernel)
    while folded := fold_arguments(c.module, c.signature, c.settings.known_arguments):
        c.module = simplify_fully(c.module, c.settings.unroll_threshold if folded & bounds else 0, sinks=_may_sink(c))
        bounds = loop_bounds(c.module.kernel)


def _hoist_inputs(c: Compilation) -> None:
    hoist_inputs(c.module.kernel, c.signature, c.settings.apart_inputs)


def _measure_calls(c: Compilation) -> None:
    """Only recursion counts against the limit: other calls are mostly our own choice."""
    order, c.recursive = callees_first(c.module)
    c.max_depth = len(order) - 1 - len(c.recursive) + (c.settings.max_call_depth if c.recursive else 0)


def _lower_pointers(c: Compilation) -> None:
    c.objects = lower_pointers.lower_pointers(c.module, c.signature)


UNPIN: Pass[Compilation] = on_module(unpin_variables, lambda _: (True,))
"""Even the variables that are overrun, now that LLVM can no longer delete the overrun."""
RESOLVE_CALLS: Passes[Compilation] = (on_module(resolve_calls), step(_measure_calls))
LOWER_POINTERS = step(_lower_pointers)

CLANG: Stage[Compilation] = Stage("clang", None, step(read), show=lambda c: c.translation.llvm)
DECIDED: Stage[Compilation] = Stage(
    "decided",
    Level.SOURCE,
    on_module(choose_inlining, lambda c: (c.shared,)),
    on_module(seal_library, lambda c: (c.translation.builtins.functions,)),
    step(_find_runs),
    show=None,
)
"""What must not depend on an instrument's marks, which come next."""
DEFINED: Stage[Compilation] = Stage(
    "defined",
    Level.SOURCE,
    on_module(bind_parameters, lambda c: (c.signature, c.settings)),
    on_functions(keep_endless_loops),
    on_functions(copy_arguments),
    on_functions(define_poison),
    on_module(use_native_functions, lambda c: (c.settings.native_functions,)),
    only_if(lambda c: not c.settings.negates_nans, on_functions(fence_sign_copies)),
    on_module(keep_convergence),
    on_functions(order_lanes),
)
"""Settles all that Clang's output leaves open, before LLVM may take advantage of it."""
INLINED: Stage[Compilation] = Stage(
    "inlined",
    Level.SOURCE,
    on_module(inline),
    on_functions(contract, lambda c, _: (c.runs,)),
    on_functions(flush_denormals),
    on_module(order_simdgroups, lambda c: (c.settings.simd_width,)),
)
"""Makes the choices that could change a result. From here on the modes differ, and still give the same bits."""


def simplified(unroll_threshold: int | None = None) -> Stage[Compilation]:
    return Stage(
        "simplified",
        Level.SOURCE,
        on_module(simplify_fully, lambda c: (unroll_threshold or c.settings.unroll_threshold, c.shared, _may_sink(c))),
        only_if(lambda c: bool(c.settings.known_arguments), step(_fold_arguments)),
        only_if(lambda c: bool(c.settings.apart_inputs), step(_hoist_inputs)),
        on_module(make_reducible),
        on_functions(drop_needless_flushes),
        on_functions(drop_needless_orders, lambda c, function: (function is c.module.kernel,)),
    )


PREPARE: Pipeline[Compilation] = (
    CLANG,
    Stage("weighed", None, step(_choose_shared), show=None),
    DECIDED,
    DEFINED,
    INLINED,
    simplified(),
    Stage(
        "ir",
        None,
        on_module(check_complete, lambda c: (c.translation, c.settings)),
        step(_write_program),
        show=lambda c: c.program.llvm,
    ),
)
"""Gives the `Program`, which is cached for all variants."""
LOADED: Stage[Compilation] = Stage("loaded", None, step(_read_program), UNPIN, show=None)
"""Where a pipeline starts that takes the `Program`."""
