"""Inlines, and moves variables into registers. Every mode starts so, and LLVM touches no float arithmetic meanwhile.

What is decided about floats afterwards is then decided on the same code, whatever an instrument has marked in it.
"""

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite, rewriting
from metalloid.ir.model import Instruction, Module, Value, constant
from metalloid.ir.types import I32, Float
from metalloid.passes.cse_and_dce import remove_unused
from metalloid.passes.llvm import simplify
from metalloid.passes.pin_variables import pin_variables

# Each function is tidied before it is copied into its callers. No arithmetic is combined until the structs are taken
# apart, because LLVM would pack small ones into integers.
_PASSES = (
    *("sroa", "simplify_cfg", "always_inliner", "global_dead_code_eliminate"),
    *("sroa", "sccp", "simplify_cfg", "sroa", "dead_code_elimination"),
)


def inline(module: Module) -> Module:
    hidden: dict[tuple[str, tuple[str, ...], object], int] = {}

    def hide(builder: Builder, each: Instruction) -> Value | None:
        if each.op not in ops.FLUSHING or not isinstance(each.operands[0].type, Float):
            return KEEP
        number = hidden.setdefault((each.op, each.flags, each.detail), len(hidden))
        return builder.append(ops.OPAQUE, each.type, constant(I32, number), *each.operands)

    def reveal(builder: Builder, each: Instruction) -> Value | None:
        if each.op != ops.OPAQUE:
            return KEEP
        op, flags, detail = originals[each.number]
        original = builder.append(op, each.type, *each.arguments, detail=detail)
        original.flags = flags
        return original

    pin_variables(module)
    for function in module.functions:
        rewrite(function, hide)
    module, originals = simplify(module, _PASSES), list(hidden)
    for function in module.functions:
        rewrite(function, reveal)
        _forward_members(function)
        remove_unused(function)
    return module


@rewriting
def _forward_members(_: Builder, instruction: Instruction) -> Value | None:
    """A struct that was returned, such as a vector, is still put together and taken apart again."""
    return KEEP if (original := _original(instruction)) is instruction else original


def _original(value: Value, path: tuple[int, ...] = ()) -> Value:
    """The value itself, unless it is only a copy of an earlier one."""
    found = value
    while isinstance(found, Instruction):
        if found.op == "extractvalue":
            path, found = found.detail + path, found.aggregate
        elif found.op == "insertvalue" and path[: len(found.detail)] == found.detail:
            path, found = path[len(found.detail) :], found.value
        elif found.op == "insertvalue" and path != found.detail[: len(path)]:
            found = found.aggregate
        elif found.op == "bitcast" and isinstance(inner := _original(found.value), Instruction):
            return _original(inner.value) if inner.op == "bitcast" and inner.value.type is found.type else found
        else:
            break
    return value if path else found
