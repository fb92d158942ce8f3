"""Gives function constants their values, and works out the variables that AIR's initialisers derive from them.

The initialisers are run now, on expressions, so that parameters' conditions are known and branches fold. A constant
with no value is an expression too, and is an error only where it survives optimisation.
"""

import struct
from collections.abc import Callable, Mapping, Sequence

from metalloid.air.reader import CONSTANT_INITIALISER
from metalloid.ir import ops, types
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.cfg import Graph
from metalloid.ir.model import FALSE, TRUE, Block, Constant, Function, Global, Instruction, Module, Value, constant
from metalloid.ir.signature import ConstantValue, FunctionConstant
from metalloid.ir.types import I32, I64, Pointer, Type
from metalloid.ir.unsupported import Unsupported

Cell = tuple[Global, int]

_PACKING = {"bool": "?", "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
_PACKING |= {"long": "q", "ulong": "Q", "half": "e", "float": "f", "bfloat": "f"}
_TOO_INTRICATE = "this initialiser of a variable at program scope is not supported in a compiled library"


def constant_index(value: Value) -> int | None:
    """That of the function constant whose value this variable receives."""
    match = CONSTANT_INITIALISER.search(value.symbol) if isinstance(value, Global) else None
    return int(match[1]) if match else None


class Variables:
    """What the variables at program scope hold when the kernel starts."""

    def __init__(
        self, module: Module, declared: Sequence[FunctionConstant], given: Mapping[int, ConstantValue]
    ) -> None:
        self._module, self._given = module, given
        self._builder = Builder(Block())
        self._stored: dict[Cell, Value] = {}
        scalars = {each.index: each.type.rstrip("234") for each in declared}
        for variable in module.globals:
            if (index := constant_index(variable)) is not None and index in given:
                variable.data = bytearray(_packed(scalars[index], given[index]).ljust(variable.size, b"\0"))
                del variable.data[variable.size :]
        for initialiser in module.initialisers:
            self._run(initialiser)
        module.functions = [each for each in module.functions if each not in module.initialisers]
        module.initialisers = []

    def number(self, variable: Global) -> int | None:
        """Its value, unless that depends on a constant that was not given."""
        value = self._load((variable, 0), types.integer(8 * variable.size))
        return value.bits if isinstance(value, Constant) else None

    def substitute(self) -> None:
        """Puts each value where it is loaded. A variable that is used in other ways is set as the kernel starts."""
        computed = {variable for variable, _ in self._stored}
        unset = {each for each in self._module.globals if constant_index(each) not in (None, *self._given)}

        def forward(builder: Builder, load: Instruction) -> Value | None:
            cell = _cell(load.pointer) if load.op == "load" else None
            value = self._load(cell, load.type) if cell and cell[0] in computed | unset else None
            return _rebuilder(builder)(value) if value else KEEP

        for function in self._module.functions:
            rewrite(function, forward)
        users = (each for each in self._module.instructions() if not _cell(each))  # Most such addresses are now dead.
        used: set[Value] = {cell[0] for each in users for operand in each.operands if (cell := _cell(operand))}
        used |= {target for each in self._module.globals for target, _ in each.addresses.values()}
        entry = self._module.kernel.blocks[0]
        builder = Builder(Block(), entry.terminator.site)
        for variable in (each for each in self._module.globals if each in used):
            if variable in unset:
                builder.store(self._missing(builder, variable, types.I8), variable)
            if variable in computed and any(variable.data or ()):
                raise Unsupported(_TOO_INTRICATE)
            variable.is_constant &= variable not in computed | unset
        rebuild = _rebuilder(builder)
        for (variable, offset), value in self._stored.items():
            if variable in used:
                builder.store(rebuild(value), builder.offset(variable, offset))
        entry.instructions[:0] = builder.block.instructions

    def _missing(self, builder: Builder, variable: Global, type_: Type) -> Value:
        missing = builder.append(ops.MISSING_CONSTANT, I64, constant(I32, constant_index(variable) or 0))
        return builder.bitcast(builder.resize(missing, types.integer(type_.bits)), type_)

    def _load(self, cell: Cell, type_: Type) -> Value | None:
        variable, offset = cell
        if (value := self._stored.get(cell)) and value.type is type_:
            return value
        overlaps = (
            other is variable and at - type_.size < offset < at + stored.type.size
            for (other, at), stored in self._stored.items()
        )
        if any(overlaps) or isinstance(type_, Pointer) or variable.addresses or not 0 <= offset < variable.size:
            return None
        if constant_index(variable) not in (None, *self._given):
            return self._missing(self._builder, variable, type_)
        return constant(type_, int.from_bytes((variable.data or b"")[offset : offset + type_.size], "little"))

    def _run(self, function: Function) -> None:
        """Takes all ways through it at once, with a condition for each edge."""
        builder, graph = self._builder, Graph(function.blocks[0])
        values: dict[Value, Value] = {}
        edges: dict[Block, dict[Block, Value]] = {block: {} for block in graph.order}
        for block in graph.order:
            reached: Value = FALSE if edges[block] else TRUE
            for condition in edges[block].values():
                reached = builder.or_(reached, condition)
            if any(graph.rank[each] <= graph.rank[block] for each in block.successors):
                raise Unsupported(_TOO_INTRICATE, block.terminator.site)
            for each in block.instructions:
                operands = [values.get(operand, operand) for operand in each.operands]
                if each.op == "phi":
                    values[each] = operands[0]
                    for source, value in zip(each.targets, operands, strict=True):
                        values[each] = builder.select(edges[block][source], value, values[each])
                elif each.op in ops.TERMINATORS:
                    for target, condition in _ways_out(builder, each, operands):
                        taken = builder.and_(reached, condition)
                        edges[target][block] = builder.or_(edges[target].get(block, FALSE), taken)
                else:
                    values[each] = self._execute(each, operands, reached)

    def _execute(self, instruction: Instruction, operands: list[Value], reached: Value) -> Value:
        op, type_, builder = instruction.op, instruction.type, self._builder
        cell = _cell(operands[-1]) if op in ("load", "store") else None
        if cell and op == "load" and (loaded := self._load(cell, type_)):
            return loaded
        if cell and op == "store":
            before = operands[0] if reached is TRUE else self._load(cell, operands[0].type)
            if before:
                self._stored[cell] = builder.select(reached, operands[0], before)
                return instruction
        is_maths = op == "call" and isinstance(callee := instruction.callee, Function) and not callee.blocks
        if op.is_pure or (is_maths and type_ is not types.VOID):
            return builder.compute(op, type_, *operands, detail=instruction.detail)
        raise Unsupported(_TOO_INTRICATE, instruction.site)


def _packed(scalar: str, value: ConstantValue) -> bytes:
    parts = (struct.pack("<" + _PACKING[scalar], each) for each in (value if isinstance(value, tuple) else (value,)))
    return b"".join(part[2:] if scalar == "bfloat" else part for part in parts)


def _cell(pointer: Value) -> Cell | None:
    """The variable and the offset, if they are known."""
    if isinstance(pointer, Global):
        return pointer, 0
    if not (isinstance(pointer, Instruction) and pointer.op == "getelementptr" and (base := _cell(pointer.pointer))):
        return None
    variable, offset = base
    inner: Type = types.array(pointer.detail, 0)
    for index in pointer.indices:
        if not isinstance(index, Constant):
            return None
        start, inner = types.member(inner, index.signed)
        offset += start
    return variable, offset


def _ways_out(builder: Builder, terminator: Instruction, operands: list[Value]) -> list[tuple[Block, Value]]:
    targets = terminator.targets
    if terminator.op == "switch":
        cases = [builder.compare("eq", operands[0], case) for case in operands[1:]]
        return list(zip(targets, [builder.all(map(builder.not_, cases)), *cases], strict=True))
    conditions = [operands[0], builder.not_(operands[0])] if len(targets) == 2 else [TRUE]
    return list(zip(targets, conditions, strict=False))


def _rebuilder(builder: Builder) -> Callable[[Value], Value]:
    """Copies expressions to where the builder stands."""
    copies: dict[Value, Value] = {}

    def rebuild(value: Value) -> Value:
        if isinstance(value, Instruction) and value not in copies:
            copies[value] = builder.append(value.op, value.type, *map(rebuild, value.operands), detail=value.detail)
        return copies.get(value, value)

    return rebuild
