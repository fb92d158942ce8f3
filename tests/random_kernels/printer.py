"""Prints a syntax tree as Metal source."""

from collections.abc import Iterator

from tests.random_kernels import syntax as s

KERNEL_NAME = "random_kernel"
_SUFFIXES = {"int": "", "uint": "u", "long": "L", "ulong": "UL", "float": ".0f", "half": ".0h"}
_COMPOUND = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"}


def source(program: s.Program) -> str:
    lines = ["#include <metal_stdlib>", "using namespace metal;", ""]
    types = [getattr(item, "type", None) for item in s.walk((program.functions, program.body))]
    types += [parameter.type for function in program.functions for parameter in function.parameters]
    for struct in dict.fromkeys(filter(None, map(_struct_in, types))):
        fields = " ".join(f"{_declarator(type, name)};" for name, type in struct.fields)
        lines += [f"struct {struct.name} {{ {fields} }};", ""]
    for function in program.functions:
        parameters = ", ".join(
            f"thread {_type(p.type)}& {p.name}" if p.reference else _declarator(p.type, p.name)
            for p in function.parameters
        )
        prefix = "__attribute__((noinline)) " if function.noinline else "static "
        lines += [f"{prefix}{_type(function.result)} {function.name}({parameters}) {{", *_block(function.body), "}", ""]
    lines.append(f"kernel void {KERNEL_NAME}(" + ",".join(f"\n    {p}" for p in _kernel_parameters(program)) + ") {")
    lines += [f"  threadgroup {_type(t.element)} {t.name}[{t.length}];" for t in program.tiles if not t.dynamic]
    return "\n".join([*lines, *_block(program.body), "}", ""])


def _struct_in(type: s.Type | None) -> s.Struct | None:
    while isinstance(type, s.Array | s.Pointer):
        type = type.element
    return type if isinstance(type, s.Struct) else None


def _kernel_parameters(program: s.Program) -> list[str]:
    buffers = [_declarator(buffer.type, buffer.name) for buffer in program.buffers]
    buffers += [f"constant {uniform.type.name}& {uniform.name}" for uniform in program.uniforms]
    tiles = [f"threadgroup {_type(tile.element)}* {tile.name}" for tile in program.tiles if tile.dynamic]
    return [
        *(f"{text} [[buffer({index})]]" for index, text in enumerate(buffers)),
        *(f"{text} [[threadgroup({index})]]" for index, text in enumerate(tiles)),
        *(f"{_declarator(p.type, p.name)} [[{p.attribute}]]" for p in program.positions),
    ]


def _type(type: s.Type) -> str:
    match type:
        case s.Vector(element, length):
            return f"{element.name}{length}"
        case s.Atomic(element):
            return f"atomic_{element.name}"
        case s.Pointer(element, space, const):
            return f"{'const ' * const}{space} {_type(element)}*"
    return type.name


def _declarator(type: s.Type, name: str) -> str:
    if isinstance(type, s.Array):
        return _declarator(type.element, f"{name}[{type.length}]")
    return f"{_type(type)} {name}"


def _block(block: s.Block) -> Iterator[str]:
    return (f"  {line}" for statement in block for line in _statement(statement))


def _statement(statement: s.Statement) -> list[str]:
    match statement:
        case s.If(condition, then, otherwise):
            rest = ["} else {", *_block(otherwise)] if otherwise else []
            return [f"if ({_expression(condition)}) {{", *_block(then), *rest, "}"]
        case s.Loop("for", condition, body, start, step):
            return [f"for ({_simple(start)}; {_expression(condition)}; {_simple(step)}) {{", *_block(body), "}"]
        case s.Loop("while", condition, body):
            return [f"while ({_expression(condition)}) {{", *_block(body), "}"]
        case s.Loop("do", condition, body):
            return ["do {", *_block(body), f"}} while ({_expression(condition)});"]
        case s.Switch(selector, cases):
            lines = [f"switch ({_expression(selector)}) {{"]
            for case in cases:
                labels = " ".join("default:" if label is None else f"case {label}:" for label in case.labels)
                lines += [f"{labels} {{", *_block(case.body), "}"]
            return [*lines, "}"]
    return [f"{_simple(statement)};"]


def _simple(statement: s.Statement | None) -> str:
    match statement:
        case s.Declare(name, type, value):
            return _declarator(type, name) + (f" = {_expression(value)}" if value else "")
        case s.Assign(target, s.Binary(_, operator, left, right)) if left == target and operator in _COMPOUND:
            if operator in "+-" and right == s.Const(s.INT, 1):
                return operator * 2 + _operand(target)
            return f"{_expression(target)} {operator}= {_expression(right)}"
        case s.Assign(target, value):
            return f"{_expression(target)} = {_expression(value)}"
        case s.Evaluate(value):
            return _expression(value)
        case s.Jump(kind):
            return kind
        case s.Return(value):
            return f"return {_expression(value)}" if value else "return"
        case s.Barrier(spaces):
            return f"threadgroup_barrier({' | '.join(f'mem_flags::mem_{space}' for space in spaces or ['none'])})"
    raise TypeError(statement)


def _operand(expression: s.Expression) -> str:
    text = _expression(expression)
    loose = isinstance(expression, s.Binary | s.Select) or text[0] in "-~!*&("
    return f"({text})" if loose else text


def _list(expressions: tuple[s.Expression, ...]) -> str:
    return ", ".join(map(_expression, expressions))


def _literal(type: s.Scalar, value: int) -> str:
    if type == s.BOOL:
        return "true" if value else "false"
    if type.name not in _SUFFIXES:
        return f"{type.name}({value})"
    if value == type.low < 0 and not type.floating:
        return f"({_literal(type, value + 1)} - 1)"  # Its magnitude does not fit the type.
    return f"{value}{_SUFFIXES[type.name]}"


def _expression(expression: s.Expression) -> str:
    match expression:
        case s.Const(type, value):
            return _literal(type, value)
        case s.Name(_, name):
            return name
        case s.Index(_, base, index):
            return f"{_operand(base)}[{_expression(index)}]" if index else f"*{_operand(base)}"
        case s.Member(_, base, position):
            names = [name for name, _ in base.type.fields] if isinstance(base.type, s.Struct) else "xyzw"
            return f"{_operand(base)}.{names[position]}"
        case s.AddressOf(_, place):
            return f"&{_operand(place)}"
        case s.Unary(_, operator, operand):
            return operator + _operand(operand)
        case s.Binary(_, operator, left, right):
            return f"{_operand(left)} {operator} {_operand(right)}"
        case s.Select(_, condition, if_true, if_false):
            return f"{_operand(condition)} ? {_operand(if_true)} : {_operand(if_false)}"
        case s.Cast(s.Pointer() as type, operand):
            return f"reinterpret_cast<{_type(type)}>({_expression(operand)})"
        case s.Cast(type, operand):
            return f"{_type(type)}({_expression(operand)})"
        case s.Construct(s.Array(), parts):
            return f"{{{_list(parts)}}}"
        case s.Construct(s.Struct(name), parts):
            return f"{name}{{{_list(parts)}}}"
        case s.Construct(type, parts):
            return f"{_type(type)}({_list(parts)})"
        case s.Builtin(_, name, arguments) if name.startswith("atomic_"):
            return f"{name}_explicit({_list(arguments)}, memory_order_relaxed)"
        case s.Builtin(_, name, arguments) if name.endswith(("_ballot", "_mask")):
            return f"{name[:4]}_vote::vote_t({name}({_list(arguments)}))"
        case s.Builtin(_, name, arguments) | s.Call(_, name, arguments):
            return f"{name}({_list(arguments)})"
    raise TypeError(expression)
