"""Keeps an integer's way to a bfloat through a float.

If one instruction converts it, and the low byte of the result is then stored, NVIDIA's driver stores another value.
"""

from metalloid.ir.builder import Builder, rewriting
from metalloid.ir.model import Instruction
from metalloid.ir.types import BFLOAT, FLOAT


@rewriting
def fence_narrowing(builder: Builder, each: Instruction) -> None:
    is_narrowed = each.op == "fptrunc" and each.type is BFLOAT
    if is_narrowed and isinstance(each.value, Instruction) and each.value.op in ("sitofp", "uitofp"):
        each.value = builder.append("llvm.arithmetic.fence", FLOAT, each.value)
