"""Keeps `-copysign(x, y)` from becoming `copysign(x, -y)`, for a back end whose negation loses the sign of a NaN."""

from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Instruction, Value


@rewriting
def fence_sign_copies(builder: Builder, each: Instruction) -> Value | None:
    return (
        builder.append("llvm.arithmetic.fence", each.type, builder.copy(each)) if each.op == "llvm.copysign" else KEEP
    )
