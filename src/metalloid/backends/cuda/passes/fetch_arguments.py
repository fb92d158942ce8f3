"""Reads the members of a `constant T&` straight from the dispatch, if it travels there. They need no guard.

mtl.argument  offset    in the dispatch
"""

from metalloid.backends.cuda.abi import Slot
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Constant, Function, Instruction, Value, constant
from metalloid.ir.types import I32


def fetch_arguments(function: Function, slots: dict[int, Slot]) -> None:
    """`slots` are by the positions of the parameters that use them."""

    def rule(builder: Builder, load: Instruction) -> Value | None:
        match load:
            case Instruction(op=ops.LOAD, operands=[Constant() as object_, Constant(bits=offset)], flags=()):
                slot, size = slots.get(object_.bits - 1), load.type.size
                if slot and offset + size <= slot.least and offset % size == 0:
                    return builder.append(ops.ARGUMENT, load.type, constant(I32, slot.offset + offset))
        return KEEP

    rewrite(function, rule)
