"""Turns each call into an operation that can carry a mask.

mtl.call  arguments    detail: the callee
"""

from metalloid.ir.model import Function


def name_calls(function: Function) -> None:
    for call in function.instructions():
        if call.op == "call":
            call.op, call.flags = "mtl.call", ()
            call.detail, *call.operands = call.operands
