"""Reads the members of `constant T&` parameters straight from the dispatch, with no guard."""

from collections.abc import Mapping

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Constant, Instruction, Value
from metalloid.ir.signature import Signature


def reference_sizes(signature: Signature, *spaces: str) -> dict[int, int]:
    """By object number, the bytes that a whole reference parameter in one of these address spaces is sure to have."""
    buffers = ((n, each) for n, each in enumerate(signature.parameters, 1) if each.role == "buffer" and each.enabled)
    return {n: each.data.size for n, each in buffers if each.is_reference and each.address_space in spaces}


@rewriting
def fetch_arguments(builder: Builder, load: Instruction, sizes: Mapping[int, int], only_aligned: bool) -> Value | None:
    """`sizes` are those of the objects that the back end has at hand."""
    match load:
        case Instruction(op=ops.LOAD, operands=[Constant(bits=number), Constant(bits=offset)], flags=()):
            if offset + load.type.size <= sizes.get(number, 0) and not (only_aligned and offset % load.type.size):
                return builder.append(ops.ARGUMENT, load.type, *load.operands)
    return KEEP
