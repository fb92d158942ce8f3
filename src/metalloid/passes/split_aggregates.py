"""Takes struct and array values apart into scalars. They stay whole only where a call or `ret` passes them."""

import math
from collections.abc import Iterator

from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.cfg import Graph, remove_unreachable_blocks
from metalloid.ir.model import Constant, Function, Instruction, Undefined, Value, constant
from metalloid.ir.types import Array, Struct, Type, integer, members

_OVERFLOWING = {f"llvm.{sign}{op}.with.overflow": (op, sign == "s") for sign in "su" for op in ("add", "sub", "mul")}


def _is_aggregate(type_: Type) -> bool:
    return isinstance(type_, Array | Struct)


def leaves(type_: Type, path: tuple[int, ...] = (), offset: int = 0) -> Iterator[tuple[tuple[int, ...], int, Type]]:
    """The indices, offset and type of each scalar in a type."""
    if not isinstance(type_, Array | Struct):
        yield path, offset, type_
        return
    for index, (start, member) in enumerate(members(type_)):
        yield from leaves(member, (*path, index), offset + start)


def split_aggregates(function: Function) -> None:
    """Afterwards `extractvalue` only follows what made the aggregate, and `ret` has an operand for each scalar."""
    remove_unreachable_blocks(function)
    function.blocks = Graph(function.blocks[0]).order
    parts: dict[Value, dict[tuple[int, ...], Value]] = {}
    scalars: dict[Value, Value] = {}
    phis: list[Instruction] = []

    def parts_of(value: Value) -> dict[tuple[int, ...], Value]:
        if not _is_aggregate(value.type):
            return {(): value}
        if isinstance(value, Constant):
            blank = Undefined if isinstance(value, Undefined) else lambda type_: constant(type_, 0)
            return {path: blank(type_) for path, _, type_ in leaves(value.type)}
        return parts[value]

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        op, operands = instruction.op, instruction.operands
        if not _is_aggregate(instruction.type) and not (operands and _is_aggregate(operands[0].type)):
            return KEEP
        if op == "ret":
            instruction.operands = list(parts_of(operands[0]).values())
            return KEEP
        if op == "store":
            for path, offset, _ in leaves(instruction.value.type):
                address, alignment = (
                    builder.offset(instruction.pointer, offset),
                    math.gcd(instruction.alignment, offset),
                )
                store = builder.store(parts_of(instruction.value)[path], address, alignment)
                store.flags = instruction.flags
            return DROP
        result: dict[tuple[int, ...], Value] = {}
        if op == "extractvalue":
            depth = len(instruction.detail)
            whole = parts_of(instruction.aggregate)
            result = {p[depth:]: each for p, each in whole.items() if p[:depth] == instruction.detail}
        elif op == "insertvalue":
            inserted = {instruction.detail + path: each for path, each in parts_of(instruction.value).items()}
            result = parts_of(instruction.aggregate) | inserted
        elif op == "freeze":
            result = parts_of(instruction.value)
        elif op in _OVERFLOWING:
            result = _with_overflow(builder, *_OVERFLOWING[op], *operands)
        else:
            if op == "phi":
                phis.append(instruction)
            elif op not in ("load", "select"):
                builder.block.instructions.append(instruction)
            result = {leaf[0]: part(builder, instruction, *leaf) for leaf in leaves(instruction.type)}
        if _is_aggregate(instruction.type):
            parts[instruction] = result
        else:
            scalars[instruction] = result[()]
        return DROP

    def part(builder: Builder, whole: Instruction, path: tuple[int, ...], offset: int, type_: Type) -> Value:
        if whole.op == "phi":
            return builder.append("phi", type_)
        if whole.op == "select":
            return builder.select(whole.condition, parts_of(whole.yes)[path], parts_of(whole.no)[path])
        if whole.op == "load":
            load = builder.load(type_, builder.offset(whole.pointer, offset), math.gcd(whole.alignment, offset))
            load.flags = whole.flags
            return load
        return builder.append("extractvalue", type_, whole, detail=path)

    rewrite(function, rule)
    for whole in phis:
        for path, phi in parts[whole].items():
            assert isinstance(phi, Instruction)
            for block, value in zip(whole.targets, whole.operands, strict=True):
                phi.add_incoming(block, parts_of(value)[path])
    function.substitute(scalars)


def _with_overflow(builder: Builder, op: str, signed: bool, left: Value, right: Value) -> dict[tuple[int, ...], Value]:
    wide = integer(2 * left.type.bits)
    exact = builder.binary(op, builder.resize(left, wide, signed), builder.resize(right, wide, signed))
    result = builder.resize(exact, left.type)
    return {(0,): result, (1,): builder.compare("ne", builder.resize(result, wide, signed), exact)}
