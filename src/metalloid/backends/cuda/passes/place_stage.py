"""Makes the threadgroup memory through which the tensor operations take their factors. They all share it."""

from metalloid.backends.cuda.block_product import plan_block_product
from metalloid.backends.cuda.variant import VECTOR_BYTES, Variant
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import FALSE, TRUE, Global, Instruction, Module, Value
from metalloid.ir.types import THREADGROUP


def place_stage(module: Module, variant: Variant) -> None:
    """Also settles which block products can be done."""
    stage = Global("stage", THREADGROUP, 0, VECTOR_BYTES, is_constant=False)

    def rule(_: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == ops.STAGE:
            stage.size = max(stage.size, instruction.number)
            return stage
        if instruction.op not in (ops.HAS_BLOCK_PRODUCT, ops.BLOCK_PRODUCT):
            return KEEP
        if not (plan := plan_block_product(instruction, variant)):
            return FALSE
        stage.size = max(stage.size, plan.stage_bytes)
        return TRUE if instruction.op == ops.HAS_BLOCK_PRODUCT else KEEP

    if any(each.op == ops.STAGE for each in module.instructions()):
        module.globals.append(stage)
        for function in module.functions:
            rewrite(function, rule)
