"""What `mtl.combine` does to each pair of lanes, on any back end."""

from metalloid.ir.model import Constant, Instruction, constant, float_constant
from metalloid.ir.types import FLOAT, Type

_OF_INTEGERS = {
    "sum": ("add", 0),
    "product": ("mul", 1),
    "min": ("llvm.smin", (1 << 31) - 1),
    "max": ("llvm.smax", 1 << 31),
    "umin": ("llvm.umin", -1),
    "umax": ("llvm.umax", 0),
    "and": ("and", -1),
    "or": ("or", 0),
    "xor": ("xor", 0),
}
_OF_FLOATS = {
    "sum": ("fadd", 0.0),
    "product": ("fmul", 1.0),
    "min": ("llvm.minnum", float("nan")),
    "max": ("llvm.maxnum", float("nan")),
}


def pairwise_step(combine: Instruction, type_: Type) -> tuple[str, Constant]:
    """The operation, and the value of that type which it ignores."""
    if combine.type is FLOAT:
        op, identity = _OF_FLOATS[combine.combiner]
        return op, float_constant(type_, identity)
    op, bits = _OF_INTEGERS[combine.combiner]
    return op, constant(type_, bits)
