"""Replaces each value that is known in every lane by those constants."""

from metalloid.analysis.uniformity import Uniformity
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Instruction, Value, constant
from metalloid.ir.types import Int


@rewriting
def fold_lanes(builder: Builder, instruction: Instruction, uniformity: Uniformity) -> Value | None:
    if not instruction.op.is_pure or not isinstance(instruction.type, Int):
        return KEEP
    shape = uniformity[instruction]
    if not shape.is_constant:
        return KEEP
    if shape.is_uniform:
        return constant(instruction.type, shape.low)
    return builder.append(ops.LANES, instruction.type, detail=shape.lanes(uniformity.width, instruction.type.bits))
