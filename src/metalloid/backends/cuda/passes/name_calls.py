"""Turns each call into an operation that can carry a mask, and passes pointers in and out as integers."""

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Argument, Block, Function, Instruction, Value
from metalloid.ir.types import I64, Array, Pointer, Struct, Type, array, struct


def name_calls(function: Function) -> None:
    rewrite(function, _rule)
    entry = Builder(Block())
    pointers: dict[Value, Value] = {}
    for index, argument in enumerate(function.arguments):
        if isinstance(argument.type, Pointer):
            function.arguments[index] = packed = Argument(I64, argument.name)
            pointers[argument] = entry.append("inttoptr", argument.type, packed)
    function.substitute(pointers)
    function.blocks[0].instructions[:0] = entry.block.instructions
    function.result = _without_pointers(function.result)


def _rule(builder: Builder, call: Instruction) -> Value | None:
    if call.op != "call":
        return KEEP
    callee, *arguments = call.operands
    result = builder.append(ops.CALL, _without_pointers(call.type), *arguments, detail=callee)
    return builder.append("inttoptr", call.type, result) if isinstance(call.type, Pointer) else result


def _without_pointers(type_: Type) -> Type:
    if isinstance(type_, Array):
        return array(_without_pointers(type_.element), type_.count)
    if isinstance(type_, Struct):
        return struct(*map(_without_pointers, type_.fields))
    return I64 if isinstance(type_, Pointer) else type_
