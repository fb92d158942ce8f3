"""Spells out the copy that a callee makes of a struct passed by value."""

from metalloid.ir.builder import Builder
from metalloid.ir.model import FALSE, Block, Function, Value, constant
from metalloid.ir.types import I64, VOID


def copy_arguments(function: Function) -> None:
    builder = Builder(Block())
    copies: dict[Value, Value] = {}
    for argument in function.arguments:
        if type_ := argument.by_value:
            copies[argument] = copy = builder.variable(type_, argument.name)
            size = constant(I64, type_.size)
            builder.append("llvm.memcpy", VOID, copy, argument, size, FALSE).alignment = type_.alignment
            argument.by_value = None
    if copies and function.blocks:
        function.substitute(copies)
        function.blocks[0].instructions[:0] = builder.block.instructions
