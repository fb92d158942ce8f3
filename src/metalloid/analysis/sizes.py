"""Finds the integer arguments that shape a kernel's work, so that its code would be faster for knowing them."""

from collections import defaultdict
from collections.abc import Iterator

from metalloid.analysis.provenance import constant_offset
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Constant, Function, Instruction, Value
from metalloid.ir.program import SizeArgument
from metalloid.ir.search import reachable
from metalloid.ir.signature import Signature
from metalloid.ir.types import DEVICE, I8, I16, I32, I64, PTR, pointer

_SCALING = {"mul", "shl", "lshr", "ashr"}


def argument_loads(function: Function, signature: Signature) -> Iterator[tuple[Instruction, int, int]]:
    """Those of integers from a fixed place in a `constant` buffer, a sampler or what describes a texture.

    Each comes with the parameter's position and the offset.
    """
    for load in function.instructions():
        if load.op == "load" and load.type in (I8, I16, I32, I64) and not load.flags:
            base, offset = constant_offset(load.pointer)
            if isinstance(base, Instruction) and base.op == ops.PARAMETER and offset >= 0:
                parameter = signature.parameters[base.number]
                is_constant = parameter.role == "buffer" and parameter.address_space == "constant"
                if is_constant or parameter.role == "sampler" or (parameter.role == "texture" and offset >= PTR.size):
                    yield load, base.number, offset


def size_arguments(kernel: Function, signature: Signature) -> tuple[SizeArgument, ...]:
    """They are strides and divisors, the bounds of loops, and all that is read of textures' and samplers' settings."""
    places: dict[Value, tuple[int, int, int]] = {
        load: (position, offset, load.type.size) for load, position, offset in argument_loads(kernel, signature)
    }
    if not places:
        return ()
    graph, fixed = Graph(kernel.blocks[0]), set(places)
    instructions = [each for block in graph.order for each in block.instructions]
    for each in instructions:
        is_arithmetic = each.op.is_pure and not all(isinstance(operand, Constant) for operand in each.operands)
        if is_arithmetic and all(isinstance(operand, Constant) or operand in fixed for operand in each.operands):
            fixed.add(each)

    addressing = _sources(*(each.pointer for each in instructions if each.op in ("load", "store", ops.ATOMIC_AT)))
    varying = [each for each in instructions if each not in fixed]
    factors = [operand for each in varying if each.op in _SCALING and each in addressing for operand in each.operands]
    divisors = [each.right for each in varying if each.op in ops.DIVISIONS]
    strides, bounds = _sources(*filter(fixed.__contains__, factors + divisors)), loop_bounds(kernel)
    found = {place: False for load, place in places.items() if load in bounds}
    found |= {place: True for load, place in places.items() if load in strides}
    found |= {place: True for place in places.values() if signature.parameters[place[0]].role != "buffer"}
    return tuple(SizeArgument(*place, is_stride) for place, is_stride in sorted(found.items()))


def loop_bounds(kernel: Function) -> set[Value]:
    """What the loops' counts come from. One around a search is left out: unrolled, it would only repeat the search."""
    loops = Loops(Graph(kernel.blocks[0])).all
    tests = {loop: [test for block, _ in loop.exits for test in block.terminator.operands] for loop in loops}
    data = _from_device_memory(kernel)
    searches = [loop for loop in loops if data.issuperset(tests[loop])]
    around = {*reachable([loop.parent for loop in searches], lambda loop: [loop.parent] if loop else [])}
    return _sources(*(test for loop in loops if loop not in around for test in tests[loop]))


def _from_device_memory(kernel: Function) -> set[Value]:
    users = defaultdict[Value, list[Instruction]](list)
    for each in kernel.instructions():
        for operand in _computed_from(each):
            users[operand].append(each)
    loads = (each for each in kernel.instructions() if each.op == "load" and each.pointer.type is pointer(DEVICE))
    return {*reachable(loads, users.__getitem__)}


def _sources(*values: Value) -> set[Value]:
    return {*reachable(values, _computed_from)}


def _computed_from(value: Value) -> list[Value]:
    return value.operands if isinstance(value, Instruction) and (value.op.is_pure or value.op == "phi") else []
