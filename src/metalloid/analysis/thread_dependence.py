"""Guesses, before a gang has a shape, how each value differs between threads.

It follows operands only, and not branches or calls, so it may steer choices of speed but never of meaning.
"""

from collections import defaultdict
from enum import Flag, auto

from metalloid.ir import ops
from metalloid.ir.model import Function, Instruction, Value


class Depends(Flag):
    """On the thread's column or row in its threadgroup: by arithmetic, or through something that it has loaded."""

    COLUMN = auto()
    ROW = auto()
    LOADED_FOR_COLUMN = auto()
    LOADED_FOR_ROW = auto()
    POSITION = COLUMN | ROW


_NOTHING = Depends(0)


def thread_dependence(function: Function) -> defaultdict[Value, Depends]:
    found = defaultdict[Value, Depends](lambda: _NOTHING)
    found |= {each: own for each in function.instructions() if (own := _of_position(each))}
    users, stale = function.users(), list(found)
    while stale:
        value = stale.pop()
        for user in users[value]:
            more = _once_loaded(found[value]) if user.op == "load" else found[value]
            if more not in found[user]:
                found[user] |= more
                stale.append(user)
    return found


def _of_position(instruction: Instruction) -> Depends:
    if instruction.op == ops.LOCAL_ID:
        return (Depends.COLUMN, Depends.ROW, _NOTHING)[instruction.axis]
    return Depends.COLUMN if instruction.op in (ops.THREAD_INDEX, ops.SIMD_LANE) else _NOTHING


def _once_loaded(address: Depends) -> Depends:
    column = Depends.LOADED_FOR_COLUMN if address & (Depends.COLUMN | Depends.LOADED_FOR_COLUMN) else _NOTHING
    return column | (Depends.LOADED_FOR_ROW if address & (Depends.ROW | Depends.LOADED_FOR_ROW) else _NOTHING)
