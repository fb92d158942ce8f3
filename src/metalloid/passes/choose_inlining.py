"""Inlines every call, but for recursion, `noinline`, and large functions that are called from many places."""

from collections import Counter

from metalloid.analysis.call_graph import callees_first
from metalloid.ir import ops
from metalloid.ir.model import Function, Module

# Both count Clang's raw instructions, of which about a tenth survive.
_ALWAYS_SMALL = 2_000
_MAX_GROWTH = 60_000
_CASE_SIZE = 300
"""A case of a switch survives whole, and brings a mask and blends."""


def choose_inlining(module: Module) -> None:
    order, recursive = callees_first(module)
    calls = Counter(callee for function in order for callee in function.callees())
    inlined_size: dict[Function, int] = {}
    for function in order:
        size = sum(each.op not in ops.ONLOOKERS for each in function.instructions())
        size += _CASE_SIZE * sum(len(block.successors) for block in function.blocks if block.terminator.op == "switch")
        size += sum(inlined_size.get(callee, 0) for callee in function.callees())
        too_large = size > _ALWAYS_SMALL and size * (calls[function] - 1) > _MAX_GROWTH
        if "noinline" in function.attributes or not function.blocks:
            continue
        if function in recursive or too_large:
            function.attributes.append("noinline")
        else:
            function.attributes.append("alwaysinline")
            inlined_size[function] = size
