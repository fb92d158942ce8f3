"""Makes a kernel as small as it can be while something stays true of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tests.random_kernels import oracle, rounding
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import Undefined

Reduction = Callable[[Any], Iterator[Any]]


def shrink(program: s.Program, simd_width: int, still_fails: Callable[[s.Program], bool]) -> s.Program:
    """`still_fails` is asked only about kernels that are well defined."""
    tried = {program}
    while True:
        before = program
        for reduction in (_fewer_statements, _simpler_dispatch, _simpler_expression):
            position = 0
            candidates = list(_everywhere(program, reduction))
            while position < len(candidates):
                candidate = _without_unused_parameters(s.without_unused(candidates[position]))
                is_new = candidate not in tried
                tried.add(candidate)
                if is_new and _is_valid(candidate, simd_width) and still_fails(candidate):
                    program = candidate
                    candidates = list(_everywhere(program, reduction))
                else:
                    position += 1
        if program == before:
            return program


def _everywhere(tree: Any, reduction: Reduction) -> Iterator[Any]:
    """Copies of the tree, each with one part reduced."""
    yield from reduction(tree)
    if isinstance(tree, tuple):
        for at, item in enumerate(tree):
            yield from ((*tree[:at], new, *tree[at + 1 :]) for new in _everywhere(item, reduction))
    elif isinstance(tree, s.Program | s.Function | s.Case | s.Statement | s.Expression):
        for name, child in reversed(vars(tree).items()):
            yield from (replace(tree, **{name: new}) for new in _everywhere(child, reduction))


def _fewer_statements(block: Any) -> Iterator[Any]:
    if not (isinstance(block, tuple) and block and isinstance(block[0], s.Statement | s.Case)):
        return
    for count in (8, 3, 1):
        for end in range(len(block), count - 1, -count):
            yield block[: end - count] + block[end:]
    for at, statement in enumerate(block):
        for inside in _insides(statement):
            yield (*block[:at], *inside, *block[at + 1 :])


def _insides(statement: s.Statement | s.Case) -> list[s.Block]:
    match statement:
        case s.If(_, then, otherwise):
            return [then, otherwise]
        case s.Loop(_, _, body, start):
            return [(start, *body) if start else body]
        case s.Lambda(_, body):
            return [body]
        case s.Switch(_, cases):
            return [tuple(inner for inner in case.body if inner != s.Jump("break")) for case in cases]
    return []


def _simpler_dispatch(dispatch: Any) -> Iterator[s.Dispatch]:
    if isinstance(dispatch, s.Dispatch):
        yield replace(dispatch, grid=tuple(map(min, dispatch.grid, dispatch.threadgroup)))
        yield replace(dispatch, grid=dispatch.threadgroup)


def _simpler_expression(expression: Any) -> Iterator[s.Expression]:
    if not isinstance(expression, s.Expression) or isinstance(expression, s.Const):
        return
    type = expression.type
    parts = [part for child in vars(expression).values() for part in (child if isinstance(child, tuple) else [child])]
    parts = [part for part in parts if isinstance(part, s.Expression)]
    if isinstance(type, s.Scalar):
        yield s.Const(type, rounding.nearest(type, 1) if isinstance(type, s.Real) else 1)
        yield s.Const(type, 0)
        if not isinstance(expression, s.Cast):
            yield from (s.Cast(type, part) for part in parts if isinstance(part.type, s.Scalar) and part.type != type)
    if isinstance(expression, s.IndirectCall):
        yield from (s.Call(type, name, expression.arguments) for name in expression.names)
    yield from (part for part in parts if part.type == type)


def _without_unused_parameters(program: s.Program) -> s.Program:
    everything = s.walk((program.functions, program.body))
    pointed_to = {name for item in everything if isinstance(item, s.IndirectCall) for name in item.names}
    for function in program.functions:
        used = s.names_in(function.body)
        kept = [at for at, parameter in enumerate(function.parameters) if parameter.name in used]
        if len(kept) < len(function.parameters) and function.name not in pointed_to:
            return _without_unused_parameters(s.without_unused(_keep_arguments(program, function.name, kept)))
    return program


def _keep_arguments(tree: Any, name: str, kept: list[int]) -> Any:
    if isinstance(tree, tuple):
        return tuple(_keep_arguments(item, name, kept) for item in tree)
    if not isinstance(tree, s.Program | s.Function | s.Case | s.Statement | s.Expression):
        return tree
    fields = {field: _keep_arguments(child, name, kept) for field, child in vars(tree).items()}
    if isinstance(tree, s.Function | s.Call) and tree.name == name:
        field = "arguments" if isinstance(tree, s.Call) else "parameters"
        fields[field] = tuple(fields[field][at] for at in kept)
    return replace(tree, **fields)


def _is_valid(program: s.Program, simd_width: int) -> bool:
    bodies = [(f.body, f.parameters) for f in program.functions]
    bodies.append((program.body, program.buffers + program.uniforms + program.positions + program.tiles))
    for body, parameters in bodies:
        declarations = [*parameters, *(item for item in s.walk(body) if isinstance(item, s.Declare))]
        if not s.names_in(body) <= {declaration.name for declaration in declarations} or _has_stray_jump(body):
            return False
    try:
        return oracle.run(program, simd_width).buffers == oracle.run(program, simd_width, backwards=True).buffers
    except Undefined:
        return False


def _has_stray_jump(block: s.Block, allowed: tuple[str, ...] = ()) -> bool:
    for statement in block:
        match statement:
            case s.Jump(kind) if kind not in allowed:
                return True
            case s.If(_, then, otherwise) if _has_stray_jump(then + otherwise, allowed):
                return True
            case s.Switch(_, cases) if any(_has_stray_jump(case.body, (*allowed, "break")) for case in cases):
                return True
    return False
