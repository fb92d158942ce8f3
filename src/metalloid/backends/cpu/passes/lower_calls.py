"""Passes arguments and results through numbered slots, so that a call is only a jump that comes back.

No other gang runs between a put and its get, so one set of slots serves them all. The odd ones are left
for what instrumented code passes beside each value.
"""

from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import Block, Function, Instruction, Value
from metalloid.ir.types import VOID
from metalloid.passes.split_aggregates import leaves


def lower_calls(function: Function) -> None:
    results: dict[tuple[Value, tuple[int, ...]], Value] = {}

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == "ret":
            _put(builder, instruction.operands)
            instruction.operands = []
        elif instruction.op == "extractvalue":
            return results.get((instruction.aggregate, instruction.detail), KEEP)
        elif instruction.op == "call":
            _put(builder, instruction.arguments)
            builder.append(ops.ENTER, detail=instruction.callee)
            for slot, (path, _, type_) in enumerate(leaves(instruction.type) if instruction.type is not VOID else ()):
                results[instruction, path] = builder.append(ops.GET, type_, detail=2 * slot)
            return results.get((instruction, ()), DROP)
        return KEEP

    rewrite(function, rule)
    entry = Builder(Block())
    arguments = enumerate(function.arguments)
    function.substitute({each: entry.append(ops.GET, each.type, detail=2 * slot) for slot, each in arguments})
    function.blocks[0].instructions[:0] = entry.block.instructions
    function.arguments, function.result = [], VOID


def _put(builder: Builder, values: list[Value]) -> None:
    for slot, value in enumerate(values):
        builder.append(ops.PUT, VOID, value, detail=2 * slot)
