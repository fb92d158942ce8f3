"""Keeps a pointer or a counter that a loop advances as its start plus the distance so far.

The start mostly differs from lane to lane while the distance does not. Apart, the distance stays a scalar, and the
start's shape can still be seen.
"""

from metalloid.backends.cpu.predict import is_clamped
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.model import Block, Constant, Function, Instruction, Value, constant
from metalloid.ir.types import I64


def split_offsets(function: Function) -> None:
    for loop in reversed(Loops(Graph(function.blocks[0])).all):
        header = loop.header
        entering = {block for phi in header.phis for block in phi.targets if block not in loop.blocks}
        if len(loop.latches) != 1 or len(entering) != 1:
            continue
        (before,), (latch,) = entering, loop.latches
        replacements: dict[Value, Value] = {}
        for phi in header.phis:
            start = phi.incoming(before)
            if isinstance(start, Constant) or not (phi.type is I64 or is_clamped(start)):
                continue
            steps = _steps(phi, phi.incoming(latch))
            if steps is None:
                continue
            top, bottom = Builder(Block()), Builder(Block())
            distance = top.phi([(before, constant(phi.type, 0))])
            following: Value = distance
            for step in steps:
                following = bottom.add(following, step)
            distance.add_incoming(latch, following)
            replacements[phi] = top.add(start, distance)
            latch.instructions[-1:-1] = bottom.block.instructions
            header.instructions.remove(phi)
            end = len(header.phis)
            header.instructions[end:end] = top.block.instructions
        function.substitute(replacements)


def _steps(start: Value, end: Value, depth: int = 0) -> list[Value] | None:
    """What is added to `start` to give `end`."""
    if end is start:
        return []
    if isinstance(end, Instruction) and end.op == "add" and depth < 8:
        for rest, step in (end.operands, end.operands[::-1]):
            if (steps := _steps(start, rest, depth + 1)) is not None:
                return [*steps, step]
    return None
