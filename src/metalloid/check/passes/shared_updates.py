"""Finds whether a kernel's atomic operations let its threadgroups be checked side by side."""

from metalloid.check.passes.context import Context, candidates
from metalloid.check.probes import Update
from metalloid.ir import ops
from metalloid.ir.model import Module

_COMMUTING = {"add": "add", "sub": "add"} | {op: op for op in ("and", "or", "xor", "min", "max", "umin", "umax")}


def shared_updates(module: Module, context: Context) -> frozenset[Update] | None:
    """Those outside threadgroup memory, or None if the order of threadgroups could show in any, or in a release."""
    used = {operand for each in module.instructions() for operand in each.operands}
    updates: set[Update] = set()
    for each in module.instructions():
        if each.op == ops.FENCE or "release" in each.flags:
            return None
        if each.op != ops.ATOMIC:
            continue
        if (objects := candidates(each.object)) is None:
            return None
        for number in objects - context.threadgroup:
            if not isinstance(number, int) or each in used or each.detail not in _COMMUTING:
                return None
            updates.add(Update(number, _COMMUTING[each.detail], each.type.size))
    return frozenset(updates)
