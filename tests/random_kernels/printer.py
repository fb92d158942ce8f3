"""Prints a syntax tree as Metal source."""

import math
from collections.abc import Iterator

from tests.random_kernels import rounding
from tests.random_kernels import syntax as s

KERNEL_NAME = "random_kernel"
_SUFFIXES = {"int": "", "uint": "u", "long": "L", "ulong": "UL", "float": ".0f", "half": ".0h"}
_REAL_SUFFIXES = {"float": "f", "half": "h", "bfloat": "bf"}
_COMPOUND = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"}


def source(program: s.Program) -> str:
    lines = ["#include <metal_stdlib>", "using namespace metal;", ""]
    lines += [f"#pragma METAL fp contract({program.contraction})"] * bool(program.contraction)
    types = [getattr(item, "type", None) for item in s.walk((program.functions, program.body))]
    types += [parameter.type for function in program.functions for parameter in function.parameters]
    types += [buffer.type for buffer in program.buffers]
    for record in dict.fromkeys(map(s.innermost, filter(None, types))):
        if not isinstance(record, s.Scalar):
            fields = " ".join(f"{_declarator(type, name)};" for name, type in record.fields)
            key = "union" if isinstance(record, s.Union) else "struct" + " __attribute__((packed))" * record.packed
            lines += [f"{key} {record.name} {{ {fields} }};", ""]
    if any(isinstance(type, s.Texture) for type in types):
        lines.append("constexpr sampler nearest_pixel(coord::pixel);")
    for index, uniform in enumerate(program.uniforms):
        if uniform.function_constant:
            lines.append(f"constant {uniform.type.name} {uniform.name} [[function_constant({index})]];")
    for function in program.functions:
        lines += [*_function(function), ""]
    lines.append(f"kernel void {KERNEL_NAME}(" + ",".join(f"\n    {p}" for p in _kernel_parameters(program)) + ") {")
    lines += [f"  threadgroup {_type(t.element)} {t.name}[{t.length}];" for t in program.tiles if not t.dynamic]
    return "\n".join([*lines, *_block(program.body), "}", ""])


def bound_uniforms(program: s.Program) -> list[s.Uniform]:
    return [uniform for uniform in program.uniforms if not uniform.function_constant]


def number(uniform: s.Uniform) -> float:
    return rounding.value_of(uniform.type, uniform.value) if isinstance(uniform.type, s.Real) else uniform.value


def constants(program: s.Program) -> dict[str, float]:
    return {uniform.name: number(uniform) for uniform in program.uniforms if uniform.function_constant}


def _function(function: s.Function) -> list[str]:
    parameters, generic = [], []
    for parameter in function.parameters:
        name, type = parameter.name, parameter.type
        if parameter.reference and isinstance(type, s.Pointer):
            parameters.append(f"{_type(type)} thread& {name}")
        elif parameter.reference:
            parameters.append("thread " + _declarator(type, f"(&{name})" if isinstance(type, s.Array) else f"&{name}"))
        elif function.form == "template":
            generic.append(f"typename T{len(generic)}")
            parameters.append(f"T{len(generic) - 1} {name}")
        else:
            parameters.append(_declarator(type, name))
    is_method = function.form == "method"
    head = f"{_type(function.result)} {'operator()' if is_method else function.name}({', '.join(parameters)})"
    prefix = "__attribute__((noinline)) " if function.noinline else "inline " if is_method else "static "
    lines = [f"{prefix}{head}{' const constant' * is_method} {{", *_block(function.body), "}"]
    if is_method:
        return [
            f"struct {function.name}_type {{",
            *lines,
            "};",
            f"constant {function.name}_type {function.name} = {{}};",
        ]
    return [f"template <{', '.join(generic)}>"] * bool(generic) + lines


def _kernel_parameters(program: s.Program) -> list[str]:
    textures = [_declarator(each.type, each.name) for each in program.buffers if isinstance(each.type, s.Texture)]
    buffers = [_declarator(each.type, each.name) for each in program.buffers if not isinstance(each.type, s.Texture)]
    buffers += [f"constant {uniform.type.name}& {uniform.name}" for uniform in bound_uniforms(program)]
    tiles = [f"threadgroup {_type(tile.element)}* {tile.name}" for tile in program.tiles if tile.dynamic]
    return [
        *(f"{text} [[buffer({index})]]" for index, text in enumerate(buffers)),
        *(f"{text} [[texture({index})]]" for index, text in enumerate(textures)),
        *(f"{text} [[threadgroup({index})]]" for index, text in enumerate(tiles)),
        *(f"{_declarator(p.type, p.name)} [[{p.attribute}]]" for p in program.positions),
    ]


def _type(type: s.Type) -> str:
    match type:
        case s.Vector(element, length, packed):
            return f"{'packed_' * packed}{element.name}{length}"
        case s.Matrix(column, length):
            return f"{column.element.name}{length}x{column.length}"
        case s.Texture(const=const, texel=texel):
            return f"texture2d<{texel.element.name}, access::{'sample' if const else 'write'}>"
        case s.SimdMatrix(element):
            return f"simdgroup_{element.name}8x8"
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
        case s.Lambda(name, body):
            return [f"auto {name} = [&]() {{", *_block(body), "};", f"{name}();"]
    return [f"{_simple(statement)};"]


def _simple(statement: s.Statement | None) -> str:
    match statement:
        case s.Declare(name, type, value, const):
            return "const " * const + _declarator(type, name) + (f" = {_expression(value)}" if value else "")
        case s.Assign(target, s.Builtin(_, name, arguments)) if name.startswith("simdgroup_"):
            return f"{name}({_list((target, *arguments))})"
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
        case s.Barrier(spaces, group):
            return f"{group}_barrier({' | '.join(f'mem_flags::mem_{space}' for space in spaces or ['none'])})"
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
    if isinstance(type, s.Real):
        real = rounding.value_of(type, value)
        if math.isfinite(real):
            return f"{real!r}{_REAL_SUFFIXES[type.name]}"
        text = "-" * (value >= type.sign) + ("NAN" if math.isnan(real) else "INFINITY")
        return text if type == s.REAL_FLOAT else f"{type.name}({text})"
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
        case s.Member(_, base, position) if isinstance(base.type, s.SimdMatrix):
            return f"{_operand(base)}.thread_elements()[{position}]"
        case s.Member(_, base, position):
            names = [name for name, _ in base.type.fields] if isinstance(base.type, s.Struct | s.Union) else "xyzw"
            return f"{_operand(base)}.{names[position]}"
        case s.Swizzle(_, base, positions):
            letters = "rgba" if sum(positions) % 3 == 0 else "xyzw"
            return f"{_operand(base)}.{''.join(letters[position] for position in positions)}"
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
            orders = ", memory_order_relaxed" * (1 + ("compare" in name))
            return f"{name}_explicit({_list(arguments)}{orders})"
        case s.Builtin(type, "make_filled_simdgroup_matrix" as name, arguments):
            return f"{name}<{type.element.name}, 8, 8>({_list(arguments)})"
        case s.Builtin(type, "diagonal_simdgroup_matrix", arguments):
            return f"{_type(type)}({_list(arguments)})"
        case s.Builtin(type, "as_type", arguments):
            return f"as_type<{_type(type)}>({_list(arguments)})"
        case s.Builtin(_, "texture_sample", (texture, x, y)):
            return f"{_operand(texture)}.sample(nearest_pixel, float2({_list((x, y))}) + 0.5f)"
        case s.Builtin(_, "texture_read" | "texture_write" as name, (texture, x, y, *texel)):
            arguments = [*map(_expression, texel), f"uint2({_list((x, y))})"]
            return f"{_operand(texture)}.{name.removeprefix('texture_')}({', '.join(arguments)})"
        case s.IndirectCall(_, (first, second), condition, arguments):
            return f"({_operand(condition)} ? &{first} : &{second})({_list(arguments)})"
        case s.Builtin(_, name, arguments) if name.endswith(("_ballot", "_mask")):
            return f"{name[:4]}_vote::vote_t({name}({_list(arguments)}))"
        case s.Builtin(_, name, arguments) | s.Call(_, name, arguments):
            return f"{name}({_list(arguments)})"
    raise TypeError(expression)
