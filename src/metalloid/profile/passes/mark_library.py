"""Keeps sight of the library's functions that a GPU has instructions for, through inlining.

Their bodies still run, but are hidden: their sites lie in a file of no name. A marker stands for each call:
`mtl.derived` for a function of numbers, and `mtl.event` for an operation on a texture.
"""

from collections.abc import Mapping

from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite, rewriting
from metalloid.ir.model import TRUE, Function, Instruction, Module, Value, constant
from metalloid.ir.program import Site
from metalloid.ir.signature import Builtin, Place
from metalloid.ir.types import BFLOAT, FLOAT, HALF, I32, VOID, Float, Type
from metalloid.profile import costs
from metalloid.profile.plan import Operation

WIDTHS: dict[Type, str] = {HALF: "f16", BFLOAT: "bf16", FLOAT: "f32"}

_HIDDEN = Place("", 0, 0)


def mark_library(module: Module, builtins: Mapping[str, Builtin]) -> list[Operation]:
    """Returns what the marks stand for."""
    known = ((each, _operation(each, builtins[each.name])) for each in module.functions if each.name in builtins)
    operations: dict[Value, Operation] = {function: operation for function, operation in known if operation}
    marks = {function: constant(I32, number) for number, function in enumerate(operations)}

    def rule(builder: Builder, call: Instruction) -> Value | None:
        if call.op != "call" or (mark := marks.get(call.callee)) is None:
            return KEEP
        if operations[call.callee].family == "texture_ops":
            builder.append(ops.EVENT, VOID, TRUE, mark)
            return KEEP
        return builder.append(ops.DERIVED, call.type, builder.copy(call), mark)

    for function in module.functions:
        if function in operations:
            for instruction in function.instructions():
                instruction.site = Site(_HIDDEN)
        else:
            rewrite(function, rule)
    return list(operations.values())


def _operation(function: Function, builtin: Builtin) -> Operation | None:
    name = builtin.name.rpartition("::")[2]
    if builtin.kind == "texture":
        return costs.TEXTURE[name]
    takes_floats = all(isinstance(argument.type, Float) for argument in function.arguments)
    if name in costs.FUNCTIONS and takes_floats and function.result in WIDTHS:
        return costs.function(name, WIDTHS[function.result], builtin.is_precise)
    return None


def hide_moved(function: Function) -> None:
    """LLVM forgets the line of what it moves out of a branch. After hidden code, with a hidden user, it is too."""
    follows_hidden, candidates = False, set()
    for instruction in function.instructions():
        if instruction.site:
            follows_hidden = is_hidden(instruction)
        elif follows_hidden:
            candidates.add(instruction)
    for user in reversed([*function.instructions()]):
        for operand in candidates.intersection(user.operands) if is_hidden(user) else ():
            operand.site = user.site


def is_hidden(instruction: Instruction) -> bool:
    return instruction.site is not None and instruction.site.place == _HIDDEN


@rewriting
def remove_marks(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.site and is_hidden(instruction):
        places = [each for each in instruction.site.callers if each != _HIDDEN]
        instruction.site = Site(places[0], tuple(places[1:])) if places else None
    if instruction.op == ops.DERIVED:
        return instruction.value
    is_mark = instruction.op == ops.EVENT and instruction.detail is None
    return DROP if is_mark or instruction.op == ops.NEEDS_ALL_LANES else KEEP
