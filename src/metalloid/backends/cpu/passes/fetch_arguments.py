"""Reads the members of `constant T&` parameters once a dispatch, with no guard."""

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Constant, Function, Instruction, Value
from metalloid.ir.signature import Signature


def reference_sizes(signature: Signature) -> dict[int, int]:
    """By object number, the bytes that a whole reference parameter is sure to have."""
    parameters = enumerate(signature.parameters, 1)
    return {n: each.data.size for n, each in parameters if each.role == "buffer" and each.is_reference and each.enabled}


def fetch_arguments(function: Function, signature: Signature) -> None:
    sizes = reference_sizes(signature)

    def rule(builder: Builder, load: Instruction) -> Value | None:
        if load.op != ops.LOAD or load.flags:
            return KEEP
        object_, offset = load.operands
        if not (isinstance(object_, Constant) and isinstance(offset, Constant) and object_.bits in sizes):
            return KEEP
        is_constant = signature.parameters[object_.bits - 1].address_space == "constant"
        if is_constant and offset.bits + load.type.size <= sizes[object_.bits]:
            return builder.append(ops.ARGUMENT, load.type, object_, offset)
        return KEEP

    rewrite(function, rule)
