"""Notes in Clang's output the lines that a thread reaches, and the variables that they assign.

A note of a variable's address would keep it in memory, and so change which products are fused. So each assignment is
followed by loads of the whole variable, which vanish with it into registers. The arrays that every mode keeps in
memory need none: their stores are recorded later.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from metalloid.analysis.call_graph import callees_first, through_calls
from metalloid.backends.cpu.abi import MAX_ELEMENTS
from metalloid.debug.probes import ITERATION, JUMP, Leaf, Probe, Scope, Variable
from metalloid.debug.state import Kind
from metalloid.frontend.data_types import TypeReader
from metalloid.frontend.spelling import metal_spelling
from metalloid.ir import ops, types
from metalloid.ir.builder import Builder
from metalloid.ir.model import Block, Constant, Function, Instruction, Module, Value, constant
from metalloid.ir.signature import DataType, Place, Translation
from metalloid.ir.text import NAME, ModuleText
from metalloid.ir.types import I32, PTR, VOID, Float, Int, Pointer, Type
from metalloid.passes.pin_variables import users_variables

_DECLARATION = re.compile(rf"#dbg_declare\(ptr (%{NAME}), !(\d+), .*, (!\d+)\)")
_LOCATION = re.compile(r"!DILocation\(line: (\d+), column: (\d+), scope: (!\d+)")
_SPACES = {"device": types.DEVICE, "constant": types.CONSTANT, "threadgroup": types.THREADGROUP}
_FLOATS: dict[str, Type] = {"half": types.HALF, "bfloat": types.BFLOAT, "float": types.FLOAT}
_MOST_LEAVES = 256
_MOST_LEAVES_OF_TARGET = 32
"""The arrays behind a reference to something larger are shown under the name that their owner has for them."""
_ITERATING = ("for.inc", "while.cond", "do.body")
_MOVING = ("select", "as_type")


@dataclass
class Notes:
    probes: list[Probe] = field(default_factory=lambda: [Probe(Kind.GROUP), Probe(Kind.BARRIER)])
    stored: dict[str, Variable] = field(default_factory=dict)
    """Those that stay in memory, by the names that their objects are given."""


def declare_variables(llvm: str) -> str:
    """Follows each declaration of the debug information by a note of its number and its address."""
    return _DECLARATION.sub(r"\g<0>\n  call void @mtl.note(i32 \2, ptr \1), !dbg \3", llvm)


def note_source(module: Module, translation: Translation) -> Notes:
    noter = _Noter(module, translation)
    for function in module.functions:
        if function in noter.users:
            _FunctionNoter(noter, function).run()
        if function not in noter.operations:
            noter.mark_operations(function)
    for variable in module.globals:
        if not variable.name.startswith("__") and (data := noter.type_of_global(variable.symbol)):
            variable.name = noter.store(Variable(metal_spelling(variable.name), data, "", is_in_memory=True))
    return noter.notes


def _scalars(data: DataType, offset: int = 0) -> Iterator[tuple[int, Type]]:
    """Pointers into thread memory are left out, for they are addresses of variables. So are textures and samplers."""
    if data.kind == "scalar":
        yield offset, _FLOATS.get(data.scalar) or types.integer(8 * data.size)
    elif data.kind == "pointer":
        if space := _SPACES.get(data.name.removeprefix("const ").partition(" ")[0]):
            yield offset, types.pointer(space)
    elif data.element:
        for index in range(data.count):
            yield from _scalars(data.element, offset + index * data.element.size)
    for member in data.fields:
        yield from _scalars(member.type, offset + member.offset)


@dataclass(frozen=True)
class _Through:
    """What the pointer in this slot leads to."""

    slot: Value


class _Writes:
    """Which variables and arguments an instruction may write through."""

    def __init__(self, module: Module) -> None:
        self._held: dict[Value, list[Value]] = defaultdict(list)
        for each in module.instructions():
            if each.op == "store" and isinstance(each.value.type, Pointer):
                self._held[each.pointer].append(each.value)
        self._written: dict[Value, list[int]] = {}
        self._returned: dict[Value, list[int]] = {}
        for function in callees_first(module)[0]:
            written = {root for each in function.instructions() for root in self.targets(each)}
            results = [value for each in function.instructions() if each.op == "ret" for value in each.operands]
            returned = self._roots([each for each in results if isinstance(each.type, Pointer)])
            shared = [(at, each) for at, each in enumerate(function.arguments) if not each.by_value]
            self._written[function] = [at for at, each in shared if each in written]
            self._returned[function] = [at for at, each in shared if each in returned]

    def targets(self, instruction: Instruction) -> list[Value | _Through]:
        if instruction.op == "call":
            return self._roots(_chosen(instruction, self._written))
        return self._roots([instruction.pointer]) if instruction.op in ("store", *ops.MEMORY_INTRINSICS) else []

    def _roots(self, pending: list[Value]) -> list[Value | _Through]:
        roots: list[Value | _Through] = []
        seen = set(pending)
        while pending:
            value, sources = pending.pop(), list[Value]()
            if not isinstance(value, Instruction) or value.op == "alloca":
                roots.append(value)
            elif value.op == "load":
                roots.append(_Through(value.pointer))
                sources = self._held.get(value.pointer, [])
            elif value.op == "call":
                sources = _chosen(value, self._returned)
            else:
                sources = [each for each in value.operands if isinstance(each.type, Pointer)]
            pending += [each for each in sources if each not in seen]
            seen.update(sources)
        return roots


def _chosen(call: Instruction, positions: dict[Value, list[int]]) -> list[Value]:
    """Of a recursive or indirect call nothing is known, so any pointer may count."""
    arguments = call.arguments
    chosen = (arguments[at] for at in positions.get(call.callee, range(len(arguments))) if at < len(arguments))
    return [each for each in chosen if isinstance(each.type, Pointer)]


class _Noter:
    def __init__(self, module: Module, translation: Translation) -> None:
        self.notes = Notes()
        self.text = ModuleText(translation.llvm)
        self.types = TypeReader(self.text.metadata)
        self.writes = _Writes(module)
        self.scopes = {(int(line), int(column)): scope for line, column, scope in _LOCATION.findall(self.text.tail)}
        self.users = {each for each in module.functions if any(i.site for i in each.instructions())}
        sees_others = through_calls(module, lambda each: each.op.is_convergent)
        self.operations = {
            each
            for each in module.functions
            if (builtin := translation.builtins.functions.get(each.name))
            and builtin.kind == "function"
            and builtin.name not in _MOVING
            and all(isinstance(type_, Int | Float) for type_ in (each.result, *(a.type for a in each.arguments)))
            and not any(map(sees_others, each.instructions()))
        }
        """Functions such as `exp` and `max`. A result comes from all arguments, whichever way they went inside."""

    def mark_operations(self, function: Function) -> None:
        for block in function.blocks:
            instructions, block.instructions = block.instructions, []
            for each in instructions:
                is_operation = each.op == "call" and each.callee in self.operations
                if is_operation and not all(isinstance(argument, Constant) for argument in each.arguments):
                    block.instructions.append(call := each.copy(each.operands))
                    each.op, each.flags, each.operands = ops.DERIVED, (), [call, constant(I32, 0), *call.arguments]
                block.instructions.append(each)

    def scope(self, reference: str | None) -> Scope:
        if not reference or not (node := self.text.metadata[reference]).kind.startswith("DILexicalBlock"):
            return ()
        return *self.scope(node.fields["scope"]), *[self.text.position(reference)] * ("line" in node.fields)

    def store(self, variable: Variable) -> str:
        self.notes.stored[name := f"{variable.name}#{len(self.notes.stored)}"] = variable
        return name

    def _attachment(self, symbol: str) -> str | None:
        text = self.text.items.get(f"@{symbol}") or self.text.items.get(f'@"{symbol}"', "")
        return next(iter(re.findall(r"!dbg (!\d+)", text.partition("\n")[0])), None)

    def type_of_global(self, symbol: str) -> DataType | None:
        metadata, reference = self.text.metadata, self._attachment(symbol)
        return self.types.data_type(metadata[metadata[reference].fields["var"]].fields["type"]) if reference else None

    def name_of(self, function: Function) -> str:
        reference = self._attachment(function.name)
        name = self.text.metadata[reference].text("name") if reference else function.name
        return metal_spelling(name).replace(" >", ">")


class _FunctionNoter:
    def __init__(self, noter: _Noter, function: Function) -> None:
        self.noter, self.function = noter, function
        self.name = noter.name_of(function)
        self.pinned = set(users_variables(function))
        self.variables: dict[Value | _Through, Variable] = {}
        self.references: set[Value] = set()
        self.assigned: dict[Variable, Value | _Through] = {}
        """Those that are still to be noted."""
        self.builder = Builder(Block())
        self.place: Place | None = None

    def run(self) -> None:
        declarations = [each for each in self.function.instructions() if each.op == ops.NOTE]
        parameters = {each for each in declarations if self.declare(each)}
        for block in self.function.blocks:
            instructions, block.instructions = block.instructions, []
            self.builder, self.place = Builder(block), None
            flag = ITERATION if block.name in _ITERATING else ""
            if block is self.function.blocks[0]:
                self.note(Probe(Kind.ENTER, name=self.name))
            for each in instructions:
                if each.site and each.op != ops.NOTE and not self.is_at(each.site.place):
                    self.note_assigned()
                if each.site and (each in parameters or _is_work(each)):
                    self.reach(each.site.place, each.position, flag or JUMP * _is_jump(each))
                    flag = ""
                if each.op in ops.TERMINATORS or (each.op == "call" and each.callee in self.noter.users):
                    self.note_assigned()
                if each.op == "ret":
                    self.note(Probe(Kind.LEAVE))
                if each in parameters:
                    self.assign(each.payload[0])
                elif each.op != ops.NOTE:
                    block.instructions.append(each)
                    self.follow(each)

    def declare(self, note: Instruction) -> bool:
        """Tells whether it is a parameter."""
        node, reader, (home,) = self.noter.text.metadata[f"!{note.mark}"], self.noter.types, note.payload
        name, data = metal_spelling(node.text("name")), reader.data_type(node.fields.get("type"))
        pointer = reader.pointer(node.fields.get("type"))
        named = partial(Variable, function=self.name, scope=self.noter.scope(node.fields.get("scope")))
        if not name or name.startswith("__"):
            return "arg" in node.fields
        if pointer and pointer.address_space == "thread":
            is_reference, target = pointer.is_reference or name == "this", reader.data_type(pointer.target)
            self.references.update([home] * pointer.is_reference)
            if _has_few_leaves(target, _MOST_LEAVES_OF_TARGET) and target.size:
                self.variables[_Through(home)] = named(name if is_reference else f"*{name}", target, is_reference=True)
        elif home in self.pinned:
            self.variables[home] = variable = named(name, data, is_in_memory=True)
            home.name = self.noter.store(variable)
        elif _has_few_leaves(data, _MOST_LEAVES):
            self.variables[home] = named(name, data, is_reference=bool(pointer and pointer.is_reference))
        return "arg" in node.fields

    def follow(self, instruction: Instruction) -> None:
        is_call = instruction.op == "call" and instruction.callee in self.noter.users
        for root in self.noter.writes.targets(instruction) if instruction.site else ():
            variable = self.variables.get(root)
            if variable and variable.name.startswith("*") and not _is_at_start(instruction):
                continue
            if not (variable and variable.is_in_memory) or is_call:
                self.assign(root)

    def assign(self, root: Value | _Through) -> None:
        """To bind a reference is to assign it too."""
        if variable := self.variables.get(root):
            self.assigned[variable] = root
        elif isinstance(root, Value) and root in self.references:
            self.assign(_Through(root))

    def is_at(self, place: Place) -> bool:
        return bool(self.place and (place.file, place.line) == (self.place.file, self.place.line))

    def reach(self, place: Place, position: tuple[int, int], flag: str) -> None:
        if flag == ITERATION or not self.is_at(place):
            self.note_assigned()
            self.place = None if flag == JUMP else place
            self.note(Probe(Kind.LINE, place, flag, scope=self.noter.scope(self.noter.scopes.get(position))))

    def note_assigned(self) -> None:
        builder = self.builder
        for variable, root in self.assigned.items():
            if variable.is_in_memory:
                self.note(Probe(Kind.ASSIGN, variable=variable))
                continue
            home = builder.load(PTR, root.slot) if isinstance(root, _Through) else root
            scalars = _scalars(variable.type)
            while some := list(islice(scalars, MAX_ELEMENTS)):
                values = [builder.load(type_, builder.offset(home, offset), 1) for offset, type_ in some]
                leaves = tuple(Leaf(offset, type_.size, isinstance(type_, Pointer)) for offset, type_ in some)
                self.note(Probe(Kind.ASSIGN, self.place, variable=variable, leaves=leaves), *values)
        self.assigned = {}

    def note(self, probe: Probe, *values: Value) -> None:
        probes = self.noter.notes.probes
        self.builder.append(ops.NOTE, VOID, constant(I32, len(probes)), *values)
        probes.append(probe)


def _has_few_leaves(data: DataType, most: int) -> bool:
    return len(list(islice(_scalars(data), most + 1))) <= most


def _is_work(instruction: Instruction) -> bool:
    """Loads and arithmetic would only make a statement of several lines hop between them."""
    return not instruction.op.is_removable and instruction.op not in ("load", ops.NOTE)


def _is_jump(instruction: Instruction) -> bool:
    return instruction.op in ("ret", "unreachable") or (instruction.op == "br" and not instruction.operands)


def _is_at_start(write: Instruction) -> bool:
    """Whether it is to `*p` or a member of that, and not to `p[i]`."""
    pointer = write.pointer if write.op != "call" else next(iter(write.arguments), None)
    while isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        if not (isinstance(first := pointer.indices[0], Constant) and first.bits == 0):
            return False
        pointer = pointer.pointer
    return True
