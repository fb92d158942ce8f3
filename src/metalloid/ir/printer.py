"""Writes the IR as LLVM's text."""

import re
import struct
from functools import lru_cache

from metalloid.ir import ops
from metalloid.ir.model import (
    Argument,
    Block,
    Constant,
    Function,
    Global,
    Instruction,
    Module,
    Undefined,
    Value,
    VectorConstant,
)
from metalloid.ir.operations import Effect
from metalloid.ir.program import Site
from metalloid.ir.types import BFLOAT, FLOAT, HALF, THREADGROUP, VOID, Int, Pointer, Vector

_BYTES = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:02X}" for byte in range(256)]

_ATTRIBUTES = {
    Effect.NONE: "memory(none) speculatable willreturn",
    Effect.PLACED: "memory(none) willreturn",
    Effect.LANES: "memory(none) convergent willreturn",
    Effect.MARKER: "memory(inaccessiblemem: readwrite) willreturn",
    Effect.LANES_MARKER: "memory(inaccessiblemem: readwrite) convergent willreturn",
    Effect.ACCESS: "",
    Effect.ORDERS: "convergent",
}
"""What tells LLVM of each effect."""

# No threadgroup has more than 1,024 threads, which lets LLVM drop conversions to and from ushort.
_RANGES = {ops.LOCAL_ID: 1024, ops.THREAD_INDEX: 1024, ops.GROUP_SIZE: 1025, ops.FULL_GROUP_SIZE: 1025}


def format_module(module: Module, sites: list[Site] | None = None) -> str:
    """With `sites`, they are collected there, and each instruction's line number is 1 + its site's index."""
    return Printer(sites).module(module)


@lru_cache(maxsize=1 << 12)
def _escape_name(name: str) -> str:
    return _escape(name.encode())


def _escape(data: bytes | bytearray) -> str:
    return "".join(map(_BYTES.__getitem__, data))


def _literal(value: Constant) -> str:
    type_, bits = value.type, value.bits
    if isinstance(value, Undefined):
        return "undef"
    if isinstance(type_, Int):
        return str(value.signed if type_.bits > 1 else bits)
    if bits == 0:
        return "null" if isinstance(type_, Pointer) else "zeroinitializer"
    if isinstance(type_, Vector):
        return f"splat ({type_.element} {_literal(Constant(type_.element, bits))})"
    if type_ is FLOAT:  # LLVM wants it written as a double
        if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack("<d", *struct.unpack("<f", bits.to_bytes(4, "little"))), "little")
    return f"0xH{bits:04X}" if type_ is HALF else f"0xR{bits:04X}" if type_ is BFLOAT else f"0x{bits:016X}"


class Printer:
    def __init__(self, sites: list[Site] | None) -> None:
        self.sites = sites
        self.site_numbers: dict[Site | None, int] = {None: 0}
        self.names: dict[Value | Block, str] = {}
        self.declarations: dict[str, str] = {}
        self.metadata = [
            "distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)",
            '!DIFile(filename: "sites", directory: "")',
            '!{i32 2, !"Debug Info Version", i32 3}',
            "!DISubroutineType(types: !{})",
        ]
        self.scope = 0
        self.locations: dict[Site | None, str] = {}
        self.last: tuple[object, str] = self, ""
        """The site before, with its text. Most instructions have the same, and a site is slow to hash."""

    def module(self, module: Module) -> str:
        for function in module.functions:
            self.names[function] = f'@"{function.name}"'
        for number, variable in enumerate(module.globals):
            self.names[variable] = f'@"{_escape(variable.name.encode())}.{number}"'
        lines = [*map(self.global_, module.globals)]
        lines += [self.function(function, function is module.kernel) for function in module.functions]
        lines += self.declarations.values()
        if self.sites is not None:
            lines += ["!llvm.dbg.cu = !{!0}", "!llvm.module.flags = !{!2}"]
            lines += [f"!{number} = {node}" for number, node in enumerate(self.metadata)]
        return "\n".join(lines) + "\n"

    def global_(self, variable: Global) -> str:
        space = f"addrspace({variable.space})"
        if variable.space == THREADGROUP:
            # As it might be null, LLVM adds no read that the source does not make, and which could race.
            definition = f"extern_weak {space} global [{variable.size} x i8]"
        else:
            definition = f"internal {space} {'constant' if variable.is_constant else 'global'} {self.data(variable)}"
        return f"{self.names[variable]} = {definition}, align {variable.alignment}"

    def data(self, variable: Global) -> str:
        if variable.data is None:
            return f"[{variable.size} x i8] zeroinitializer"
        parts, start = [], 0
        for offset in (*sorted(variable.addresses), variable.size):
            if offset > start:
                parts.append((f"[{offset - start} x i8]", f'c"{_escape(variable.data[start:offset])}"'))
            if offset in variable.addresses:
                target, addend = variable.addresses[offset]
                parts.append((target.type.text, f"getelementptr (i8, {self.typed(target)}, i64 {addend})"))
            start = offset + 8
        return f"<{{ {', '.join(type_ for type_, _ in parts)} }}> <{{ {', '.join(map(' '.join, parts))} }}>"

    def function(self, function: Function, is_kernel: bool) -> str:
        values: list[Value | Block] = [*function.arguments, *function.blocks]
        values += [each for each in function.instructions() if each.type is not VOID]
        for number, value in enumerate(values):
            self.names[value] = f'%"{_escape_name(value.name)}.{number}"' if value.name else f"%.{number}"
        arguments = ", ".join(map(self.argument, function.arguments))
        header = f"{function.result} {self.names[function]}({arguments}) {' '.join(function.attributes)}"
        if not function.blocks:
            return f"declare {header}"
        if self.sites is not None:
            self.scope, self.locations, self.last = len(self.metadata), {}, (self, "")
            self.metadata.append("distinct !DISubprogram(file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)")
            header += f" !dbg !{self.scope}"
        lines = [f"define {'' if is_kernel else 'internal '}{header} {{"]
        for block in function.blocks:
            lines.append(f"{self.names[block][1:]}:")
            for instruction in block.instructions:
                result = "" if instruction.type is VOID else f"{self.names[instruction]} = "
                lines.append(f"  {result}{self.instruction(instruction)}{self.location(instruction.site)}")
        return "\n".join(lines) + "\n}"

    def argument(self, argument: Argument) -> str:
        attribute = f"byval({argument.by_value}) " if argument.by_value else "noalias " * argument.is_unaliased
        return f"{argument.type} {attribute}{self.name(argument)}"

    def location(self, site: Site | None) -> str:
        if self.sites is None:
            return ""
        if site is self.last[0]:
            return self.last[1]
        if (text := self.locations.get(site)) is None:
            if (number := self.site_numbers.setdefault(site, len(self.sites) + 1)) > len(self.sites):
                assert site is not None
                self.sites.append(site)
            text = self.locations[site] = f", !dbg !{len(self.metadata)}"
            self.metadata.append(f"!DILocation(line: {number}, scope: !{self.scope})")
        self.last = site, text
        return text

    def name(self, value: Value) -> str:
        return self.names.get(value) or self.name_constant(value)

    def name_constant(self, value: Value) -> str:
        if isinstance(value, VectorConstant):
            return f"<{', '.join(map(self.typed, value.elements))}>"
        assert isinstance(value, Constant), f"a value of type {value.type} is used but not defined"
        return self.names.setdefault(value, _literal(value))

    def typed(self, value: Value) -> str:
        return f"{value.type.text} {self.names.get(value) or self.name_constant(value)}"

    def instruction(self, instruction: Instruction) -> str:
        op, operands, detail = instruction.op, instruction.operands, instruction.detail
        if op == "call" or "." in op:
            return self.call(instruction)
        head = " ".join((op, *instruction.flags)) if instruction.flags else op
        if op in ops.BINARY or op in ("icmp", "fcmp"):
            left, right = operands
            return f"{head} {detail + ' ' if detail else ''}{self.typed(left)}, {self.name(right)}"
        if op == "phi":
            pairs = zip(operands, instruction.targets, strict=True)
            return f"phi {instruction.type} " + ", ".join(f"[ {self.name(v)}, {self.names[b]} ]" for v, b in pairs)
        parts = [*map(self.typed, operands)]
        if op in ops.CASTS:
            return f"{head} {parts[0]} to {instruction.type.text}"
        if op == "asm":
            return f'call {instruction.type} asm sideeffect "{detail[0]}", "{detail[1]}"({", ".join(parts)}) convergent'
        labels = [f"label {self.names[target]}" for target in instruction.targets] if instruction.targets else []
        if op == "switch":
            cases = " ".join(map(", ".join, zip(parts[1:], labels[1:], strict=True)))
            return f"switch {parts[0]}, {labels[0]} [ {cases} ]"
        if op == "load":
            parts.insert(0, instruction.type.text)
        elif op in ("getelementptr", "alloca"):
            parts.insert(0, detail.text)
        elif op in ("extractvalue", "insertvalue"):
            parts += map(str, detail)
        elif op == "shufflevector":
            parts.append(f"<{len(detail)} x i32> <i32 {', i32 '.join(map(str, detail))}>")
        elif op == "ret" and not parts:
            parts = ["void"]
        elif op == "fence":
            return f"fence {detail}"
        if op in ("load", "store", "atomicrmw", "cmpxchg") and detail:  # a memory order
            parts[-1] += f" {detail}"
        if instruction.alignment:
            parts.append(f"align {instruction.alignment}")
        if op == "br" and detail == ops.LIKELY:
            labels.append('!prof !{!"branch_weights", i32 2000, i32 1}')
        if op == "br" and detail in (ops.UNROLL_AS_ASKED, ops.UNROLL_FULLY, ops.UNROLL_BY_FOUR):
            labels.append(f"!llvm.loop !{len(self.metadata)}")
            self.metadata += f"distinct !{{!{len(self.metadata)}, !{len(self.metadata) + 1}}}", f"!{{{detail}}}"
        return f"{head} {', '.join(parts + labels)}"

    def call(self, instruction: Instruction) -> str:
        op, operands, result = instruction.op, instruction.operands, instruction.type
        flags = " ".join(flag for flag in instruction.flags if flag == "contract")
        if op == "call":
            callee, operands = self.name(instruction.callee), instruction.arguments
        elif op.startswith("llvm."):
            callee = f"@{op}"
        else:
            callee = self.declare(instruction)
        align = f" align {instruction.alignment}" if instruction.alignment else ""
        arguments = ", ".join(
            f"{each.type}{align if isinstance(each.type, Pointer) else ''} {self.name(each)}" for each in operands
        )
        return f"call {flags + ' ' if flags else ''}{result} {callee}({arguments})"

    def declare(self, instruction: Instruction) -> str:
        op, result = instruction.op, instruction.type
        parameters = ", ".join(each.type.text for each in instruction.operands)
        detail = "" if instruction.detail is None else f" {getattr(instruction.detail, 'name', instruction.detail)}"
        name = '@"{}:{}"'.format(op, re.sub(r"[^\w ,=+-]", "", f"{result} {parameters}".strip() + detail))
        if name not in self.declarations:
            known_range = f"range(i32 0, {_RANGES[op]}) " if op in _RANGES else ""
            # LLVM deletes all before an `unreachable` that is sure to get there.
            attributes = _ATTRIBUTES[op.effect].removesuffix(" willreturn" * (op == ops.UNDEFINED_BEHAVIOR))
            self.declarations[name] = f"declare {known_range}{result} {name}({parameters}) nounwind {attributes}"
        return name
