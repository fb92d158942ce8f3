"""Unrolls and combines, with LLVM's passes."""

from collections.abc import Collection

from metalloid.ir.model import Module
from metalloid.ir.types import THREADGROUP
from metalloid.passes.llvm import CLEAN_UP, UNROLL, set_unrolling, simplify, switched
from metalloid.passes.pin_variables import pinned_variables, unpin_variables
from metalloid.passes.share_functions import share_functions
from metalloid.passes.unroll_subscripts import unroll_subscripts

_NESTED_LOOPS = 3
"""An inner loop may get its count only when the outer one is unrolled."""
_THRESHOLD_FOR_A_ROOM = 600
"""A back end that unrolls further has more registers for arrays."""


def simplify_fully(module: Module, unroll_threshold: int, shared: Collection[str] = (), sinks: bool = True) -> Module:
    """If it `sinks`, arithmetic moves into the branch that uses it, and all that it needs must be held until there."""
    with switched("instcombine-code-sinking", sinks, usual=True):
        return _simplify(module, unroll_threshold, shared)


def _simplify(module: Module, unroll_threshold: int, shared: Collection[str]) -> Module:
    set_unrolling(unroll_threshold)
    pinned = pinned_variables(module)
    computes_globals = any(not each.is_constant and each.space != THREADGROUP for each in {*module.globals} - pinned)
    drop_unread_globals = ("global_opt", *CLEAN_UP) if computes_globals else ()
    first = (*CLEAN_UP, *UNROLL, *CLEAN_UP, *drop_unread_globals)
    last: tuple[str, ...] = ("aggressive_dce", "lower_switch", "global_dead_code_eliminate")
    if not pinned and not shared:
        return simplify(module, (*first, *last))
    room = max(1, unroll_threshold // _THRESHOLD_FOR_A_ROOM)
    module = _unroll_further(simplify(module, first), room)
    if shared:
        share_functions(module, shared)
        module = _unroll_further(simplify(module, ("always_inliner", "global_dead_code_eliminate", *first)), room)
        last = ("dead_arg_elimination", *CLEAN_UP, *last)
    unpin_variables(module)
    return simplify(module, (*CLEAN_UP, *CLEAN_UP, *drop_unread_globals, *last))


def _unroll_further(module: Module, room: int) -> Module:
    if not sum(unroll_subscripts(function, room) for function in module.functions if function.blocks):
        return module
    return simplify(module, ("loop_simplify", "lcssa", "loop_unroll", *CLEAN_UP) * _NESTED_LOOPS)
