"""Turns calls of the library's `__mtl_NAME` into the operation `mtl.NAME`, for a back end that has it."""

from collections.abc import Collection

from metalloid.ir.model import Module
from metalloid.ir.operations import operation


def use_native_functions(module: Module, operations: Collection[str]) -> None:
    for call in module.instructions():
        if call.op == "call" and (op := call.callee.name.replace("__mtl_", "mtl.", 1)) in operations:
            call.op, call.operands, call.flags = operation(op), call.arguments, ()
