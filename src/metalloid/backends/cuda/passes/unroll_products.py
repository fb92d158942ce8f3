"""Unrolls again where there are matrix products, since only those in one block can be fused.

When the shared passes unroll, a kernel's arrays of tiles are still in memory, which makes its loops look too large.
"""

from metalloid.ir.model import Module
from metalloid.passes.define_poison import define_poison
from metalloid.passes.llvm import UNROLL, set_unrolling, simplify
from metalloid.passes.make_reducible import make_reducible

_THRESHOLD = 8000
"""LLVM counts a product as a call, with a cost for each argument."""


def unroll_products(module: Module) -> Module:
    """No variable is moved into registers, which would hide an overrun from the guards."""
    for function in module.functions:
        define_poison(function)
    set_unrolling(_THRESHOLD)
    return make_reducible(simplify(module, (*UNROLL, "instruction_combine", "simplify_cfg", "lower_switch")))
