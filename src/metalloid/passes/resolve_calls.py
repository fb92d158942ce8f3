"""Turns a call through a pointer into a choice among the functions that it could lead to."""

from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewriting
from metalloid.ir.model import Block, Function, Instruction, Module, Undefined, Value
from metalloid.ir.types import VOID


def resolve_calls(module: Module) -> None:
    taken = {target for variable in module.globals for target, _ in variable.addresses.values()}
    taken.update(operand for each in module.instructions() for operand in each.operands[each.op == "call" :])
    candidates = [function for function in module.functions if function in taken]
    for function in module.functions:
        _resolve(function, candidates)


@rewriting
def _resolve(builder: Builder, call: Instruction, candidates: list[Function]) -> Value | None:
    if call.op != "call":
        return KEEP
    pointer, *arguments = call.operands

    def fits(callee: Function) -> bool:
        return callee.result is call.type and [each.type for each in callee.arguments] == [a.type for a in arguments]

    if isinstance(pointer, Function) and fits(pointer):
        return KEEP
    results: list[tuple[Block, Value]] = []
    add_block = builder.function.add_block
    after = add_block("called")
    for callee in filter(fits, candidates):
        chosen, other = Builder(add_block("call"), call.site), add_block("other")
        builder.branch(builder.compare("eq", pointer, callee), chosen.block, other)
        results.append((chosen.block, chosen.append("call", call.type, callee, *arguments)))
        chosen.jump(after)
        builder.block = other
    builder.append(ops.UNDEFINED_BEHAVIOR)
    builder.jump(after)
    results.append((builder.block, Undefined(call.type)))
    builder.block = after
    return DROP if call.type is VOID else builder.phi(results)
