"""Takes loads out of loops that write, where the dispatch is known to keep their buffers apart from all that it writes.

In `for (at = starts[i]; at < starts[i + 1]; at++) out[at] = ...`, that makes the loop a counted one.
"""

from collections.abc import Collection

from metalloid.analysis.invariants import input_loads
from metalloid.ir.cfg import Graph, Loops, add_preheaders
from metalloid.ir.model import Function
from metalloid.ir.signature import Signature
from metalloid.passes.reuse_loads import hoist_loads


def hoist_inputs(kernel: Function, signature: Signature, apart: Collection[int]) -> None:
    steady = {load for load, position in input_loads(kernel, signature).items() if position in apart}
    add_preheaders(kernel)
    graph = Graph(kernel.blocks[0])
    for loop in reversed(Loops(graph).all):
        hoist_loads(graph, loop, steady)
