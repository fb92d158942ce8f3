"""Finds the shape of every value, and with it the branches on which lanes may disagree."""

from functools import reduce

from metalloid.analysis.schedule import Ranking, Schedule
from metalloid.analysis.shape import VARYING, Shape, either, of_lanes, result_shape, uniform
from metalloid.ir import ops
from metalloid.ir.fold import can_evaluate
from metalloid.ir.model import Block, Constant, Function, Instruction, Undefined, Value
from metalloid.ir.operations import Uniform
from metalloid.ir.types import VOID, Int

CARRIED = "carried"
"""The detail of a phi to which lanes come by its first edge only."""


class Uniformity:
    """Starts from the hope that all is uniform, and gives up only what it must. Control flow must be canonical."""

    def __init__(self, function: Function, width: int) -> None:
        self.width = width
        self.shapes: dict[Value, Shape] = {}
        ranking, users = Ranking(function), function.users()
        stale = {instruction for instruction in function.instructions() if instruction.type is not VOID}
        branches: set[Block] = set()
        self.schedule = Schedule(ranking, branches)
        while stale:
            for block in ranking.order:
                for instruction in block.instructions:
                    if instruction in stale:
                        stale.remove(instruction)
                        shape = self._merge(instruction, block) if instruction.op == "phi" else self.infer(instruction)
                        if shape != self.shapes.get(instruction):
                            self.shapes[instruction] = shape
                            stale.update(user for user in users[instruction] if user.type is not VOID)
            found = {block for block in ranking.order if block not in branches and self._diverges(block)}
            if found:
                branches |= found
                self.schedule = Schedule(ranking, branches)
                stale.update(phi for block in self.schedule.joins for phi in block.phis)

    def __getitem__(self, value: Value) -> Shape:
        """Also works for an instruction that was added later, unless it is a phi."""
        if value not in self.shapes:
            if isinstance(value, Instruction):
                self.shapes[value] = self.infer(value)
            elif isinstance(value, Constant) and isinstance(value.type, Int):
                self.shapes[value] = of_lanes([value.bits], value.type.bits)
            else:
                self.shapes[value] = uniform(value.type.bits)
        return self.shapes[value]

    def _diverges(self, block: Block) -> bool:
        return len(block.successors) > 1 and not self[block.terminator.condition].is_uniform

    def _merge(self, phi: Instruction, block: Block) -> Shape:
        if phi.detail == CARRIED:
            return self[phi.operands[0]]
        if block in self.schedule.joins:
            return VARYING
        seen = [each for each in phi.operands if not isinstance(each, Instruction) or each in self.shapes]
        shapes = [self[each] for each in seen if not isinstance(each, Undefined)] or [uniform(phi.type.bits)]
        if len(shapes) < len(seen):  # an undefined value is zero in the first lane, and suits any pattern
            shapes.append(Shape(shapes[0].pattern, 0, 0, phi.type.bits))
        previous = self.shapes.get(phi)
        shape = reduce(either, shapes, previous or shapes[0])
        if shape.pattern is None or (shape.pattern and phi.type.bits == 1):
            return VARYING
        if previous and (shape.low, shape.high) != (previous.low, previous.high):
            return shape._replace(low=0, high=(1 << phi.type.bits) - 1)  # or a counter would grow step by step
        return shape

    def infer(self, instruction: Instruction) -> Shape:
        op, bits = instruction.op, instruction.type.bits
        operands = [self[operand] for operand in instruction.operands]
        if isinstance(instruction.detail, Shape):
            return instruction.detail
        if op == ops.LANES:
            return of_lanes(instruction.detail, bits)
        rule = op.uniformity(instruction) if callable(op.uniformity) else op.uniformity
        if rule is Uniform.ALWAYS:
            is_uniform = True
        elif rule is Uniform.IF_ANY_OPERAND:
            is_uniform = any(shape.is_uniform for shape in operands)
        elif rule is Uniform.NEVER or "private" in instruction.flags or VARYING in operands:
            is_uniform = False
        elif can_evaluate(instruction):
            return result_shape(instruction, operands, self.width)
        else:
            is_uniform = all(shape.is_uniform for shape in operands)
        return uniform(bits) if is_uniform else VARYING
