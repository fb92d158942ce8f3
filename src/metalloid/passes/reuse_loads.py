"""Reads memory once where nothing can have changed it: across blocks, and from one iteration of a loop to the next.

A load costs far more than in scalar code, since it has a guard and may be a gather. Each part of memory gets a
version, which any store to it and any operation that orders threads replaces. Loads of one version are then like pure
operations. All buffers are one part, as they may overlap.
"""

from collections.abc import Hashable

from metalloid.analysis.invariants import invariant_loads
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops, add_preheaders
from metalloid.ir.model import Block, Function, Instruction, Value
from metalloid.ir.operations import Effect
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.lower_pointers import Objects

_ALL: Hashable = None
_NEAR = 48
"""How many instructions are searched at either end of a loop's edge."""


def reuse_loads(function: Function, objects: Objects) -> None:
    add_preheaders(function)
    graph = Graph(function.blocks[0])
    loops = Loops(graph).all
    changes = {
        block: {_changed(each, objects) for each in block.instructions if _changes(each)} for block in graph.order
    }
    changed_in = {loop.header: set[Hashable]().union(*(changes[block] for block in loop.blocks)) for loop in loops}
    cse_and_dce(function, versions := _find_versions(graph, changed_in, objects))

    _carry(function, graph, loops, versions)

    def is_steady(load: Instruction, loop: Loop) -> bool:
        return load in versions and changed_in[loop.header].isdisjoint((_ALL, objects.memory(load.object)))

    for loop in reversed(loops):
        # A loop with no variables can only be waiting for the memory to change.
        if loop.header.phis:
            steady = {each for block in loop.blocks for each in block.instructions if is_steady(each, loop)}
            hoist_loads(graph, loop, steady)


def _changes(instruction: Instruction) -> bool:
    return instruction.op == ops.STORE or instruction.op.effect is Effect.ORDERS or "volatile" in instruction.flags


def _changed(instruction: Instruction, objects: Objects) -> Hashable:
    is_plain_store = instruction.op == ops.STORE and "volatile" not in instruction.flags
    return objects.memory(instruction.object) if is_plain_store else _ALL


def _find_versions(graph: Graph, changed_in: dict[Block, set[Hashable]], objects: Objects) -> dict[Value, Hashable]:
    """For each load that may be reused. A version is named by the instruction or the block at which it begins."""
    versions: dict[Value, Hashable] = {}
    at_end: dict[Block, dict[Hashable, Hashable]] = {}
    for block in graph.order:
        earlier = [at_end[each] for each in graph.predecessors[block] if each in at_end] or [{_ALL: block}]
        changed = {*changed_in.get(block, ())}
        changed.update(part for one in earlier for part in one if any(one[part] is not e.get(part) for e in earlier))
        current: dict[Hashable, Hashable] = (
            {_ALL: block} if _ALL in changed else earlier[0] | dict.fromkeys(changed, block)
        )
        for each in block.instructions:
            if _changes(each):
                if (part := _changed(each, objects)) is _ALL:
                    current = {}
                current[part] = each
            elif each.op == ops.LOAD and {*each.flags} <= {"private"} and (part := objects.memory(each.object)):
                versions[each] = current.get(part, current[_ALL])
        at_end[block] = current
    return versions


def _carry(function: Function, graph: Graph, loops: list[Loop], versions: dict[Value, Hashable]) -> None:
    """In `while (parent[i] != i) i = parent[i]`, an iteration begins by reading what the test before it has read."""

    def read_before(load: Instruction, header: Block, source: Block) -> Value | None:
        blocks = source, graph.dominator[source]
        loads = [
            each for block in blocks for each in block.instructions[-_NEAR:] if versions.get(each) is versions[load]
        ]
        return next((each for each in loads if each is not load and _will_be(load, each, header, source)), None)

    carried: dict[Value, Value] = {}
    for header in (loop.header for loop in loops):
        sources = graph.predecessors[header]
        for load in (each for each in header.instructions[:_NEAR] if each in versions):
            twins = [(source, twin) for source in sources if (twin := read_before(load, header, source))]
            if len(twins) == len(sources):
                carried[load] = phi = Builder(Block()).phi(twins)
                header.instructions = [phi, *(each for each in header.instructions if each is not load)]
    function.substitute(carried)


def _will_be(later: Instruction, earlier: Value, header: Block, source: Block, depth: int = 6) -> bool:
    """Whether the header, if it is entered from `source`, does with the same values what `earlier` has done."""

    def is_same(value: Value, other: Value) -> bool:
        if not (isinstance(value, Instruction) and value in header.instructions):
            return value is other
        if value.op == "phi":
            return value.incoming(source) is other
        return depth > 0 and value.op.is_pure and _will_be(value, other, header, source, depth - 1)

    is_alike = all(getattr(later, part) == getattr(earlier, part, None) for part in ("op", "type", "detail", "flags"))
    return is_alike and isinstance(earlier, Instruction) and all(map(is_same, later.operands, earlier.operands))


def hoist_loads(graph: Graph, loop: Loop, steady: set[Instruction]) -> None:
    """The loop must have a preheader."""
    if moved := dict.fromkeys(invariant_loads(graph, loop, steady)):
        for block in loop.blocks:
            block.instructions = [each for each in block.instructions if each not in moved]
        graph.dominator[loop.header].instructions[-1:-1] = moved
