"""Makes the threadgroup memory through which the tensor operations take their factors. They all share it."""

from metalloid.backends.cuda.block_product import plan_block_product
from metalloid.backends.cuda.variant import VECTOR_BYTES, Variant
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import FALSE, Global, Instruction, Module, Value
from metalloid.ir.types import THREADGROUP


def place_stage(module: Module, variant: Variant) -> None:
    """Also declines the block products that cannot be done."""
    sizes = [each.number for each in module.instructions() if each.op == ops.STAGE]
    if not sizes:
        return
    module.globals.append(stage := Global("stage", THREADGROUP, max(sizes), VECTOR_BYTES, is_constant=False))

    def rule(_: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == ops.BLOCK_PRODUCT:
            if not (plan := plan_block_product(instruction, variant)):
                return FALSE
            stage.size = max(stage.size, plan.stage_bytes)
        return stage if instruction.op == ops.STAGE else KEEP

    for function in module.functions:
        rewrite(function, rule)
