"""The syntax tree of a random kernel, with its types and its dispatch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

node = dataclass(frozen=True)
Dim3 = tuple[int, int, int]


@node
class Scalar:
    """A number from `low` to `high`. A `floating` one holds only integers, in the range where it holds them all."""

    name: str
    bits: int
    low: int
    high: int
    floating: bool = False

    @cached_property
    def signed(self) -> bool:
        return self.low < 0


@node
class Real(Scalar):
    """A float that may hold any value. Its number is its bits."""

    fraction_bits: int = 0

    @cached_property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @cached_property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction_bits)

    @cached_property
    def bias(self) -> int:
        return self.infinity >> self.fraction_bits + 1


def _integers(name: str, bits: int) -> tuple[Scalar, Scalar]:
    half = 1 << bits - 1
    return Scalar(name, bits, -half, half - 1), Scalar("u" + name, bits, 0, 2 * half - 1)


BOOL = Scalar("bool", 1, 0, 1)
CHAR, UCHAR = _integers("char", 8)
SHORT, USHORT = _integers("short", 16)
INT, UINT = _integers("int", 32)
LONG, ULONG = _integers("long", 64)
HALF = Scalar("half", 16, -(1 << 11), 1 << 11, floating=True)
FLOAT = Scalar("float", 32, -(1 << 24), 1 << 24, floating=True)
BFLOAT = Scalar("bfloat", 16, -(1 << 8), 1 << 8, floating=True)
REAL_HALF = Real("half", 16, 0, USHORT.high, fraction_bits=10)
REAL_FLOAT = Real("float", 32, 0, UINT.high, fraction_bits=23)
REAL_BFLOAT = Real("bfloat", 16, 0, USHORT.high, fraction_bits=7)
INTEGERS = (CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG)

STORED_FLOAT_LIMIT = 500
"""No `floating` scalar in a buffer or a variable is larger than this, so that a few operations on it stay exact."""
BUFFER_LIMIT = 1 << 20
"""No buffer has more scalars than this."""
HOST_ADDRESS = 0x7123 << 32
"""The first buffer is put here and the next ones 2^32 bytes apart, so that data can look like their addresses."""


@node
class Vector:
    element: Scalar
    length: int
    packed: bool = False


@node
class Matrix:
    element: Vector
    """A column."""
    length: int


@node
class SimdMatrix:
    """A `simdgroup_matrix` of 8 by 8, of which each thread holds two elements."""

    element: Scalar
    length: int = 2


@node
class Array:
    element: Type
    length: int


@node
class Struct:
    name: str
    fields: tuple[tuple[str, Type], ...]
    packed: bool = False


@node
class Union:
    """Its value is its bytes. All its fields have that many."""

    name: str
    fields: tuple[tuple[str, Type], ...]
    length: int
    element: Scalar = UCHAR


@node
class Atomic:
    element: Scalar


@node
class Pointer:
    element: Type
    space: str
    const: bool = False


@node
class Texture(Pointer):
    """A `texture2d`, which leads to its pixels, row by row. It is written unless it is const."""

    texel: Vector | None = None
    """A pixel as the kernel sees it."""
    width: int = 0
    height: int = 0


Aggregate = Vector | Matrix | SimdMatrix | Array | Struct | Union
Type = Scalar | Aggregate | Atomic | Pointer


def parts_of(type: Aggregate) -> list[Type]:
    return [part for _, part in type.fields] if isinstance(type, Struct) else [type.element] * type.length


def innermost(type: Type) -> Scalar | Struct | Union:
    return type if isinstance(type, Scalar | Struct | Union) else innermost(type.element)


@node
class Expression:
    type: Any


@node
class Const(Expression):
    value: int


@node
class Name(Expression):
    name: str


@node
class Index(Expression):
    """`base[index]` of a pointer, an array or a vector; `*base` if there is no index."""

    base: Expression
    index: Expression | None = None


@node
class Member(Expression):
    """A struct's field or a vector's component, by position."""

    base: Expression
    position: int


@node
class Swizzle(Expression):
    base: Expression
    positions: tuple[int, ...]


@node
class AddressOf(Expression):
    place: Expression


@node
class Unary(Expression):
    operator: str
    operand: Expression


@node
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@node
class Select(Expression):
    condition: Expression
    if_true: Expression
    if_false: Expression


@node
class Cast(Expression):
    operand: Expression


@node
class Construct(Expression):
    parts: tuple[Expression, ...]


@node
class Builtin(Expression):
    name: str
    arguments: tuple[Expression, ...]


@node
class Call(Expression):
    name: str
    arguments: tuple[Expression, ...]


@node
class IndirectCall(Expression):
    """A call through a pointer to the first function if the condition holds, and else to the second."""

    names: tuple[str, str]
    condition: Expression
    arguments: tuple[Expression, ...]


@node
class Statement:
    pass


Block = tuple[Statement, ...]


@node
class Declare(Statement):
    name: str
    type: Type
    value: Expression | None
    const: bool = False


@node
class Assign(Statement):
    target: Expression
    value: Expression


@node
class Evaluate(Statement):
    value: Expression


@node
class If(Statement):
    condition: Expression
    then: Block
    otherwise: Block = ()


@node
class Loop(Statement):
    kind: str
    """"for", "while" or "do"."""
    condition: Expression
    body: Block
    start: Declare | None = None
    step: Assign | None = None


@node
class Case:
    labels: tuple[int | None, ...]
    """None is `default`."""
    body: Block


@node
class Switch(Statement):
    selector: Expression
    cases: tuple[Case, ...]


@node
class Jump(Statement):
    kind: str
    """"break" or "continue"."""


@node
class Return(Statement):
    value: Expression | None = None


@node
class Barrier(Statement):
    spaces: tuple[str, ...]
    group: str = "threadgroup"
    """Or "simdgroup"."""


@node
class Lambda(Statement):
    """It captures by reference, and is called at once."""

    name: str
    body: Block


@node
class Parameter:
    name: str
    type: Type
    reference: bool = False


@node
class Function:
    name: str
    result: Type
    parameters: tuple[Parameter, ...]
    body: Block
    noinline: bool
    form: str = "function"
    """Or "template", or "method"."""


@node
class Buffer:
    """Its contents follow from `seed`, or are zeros. It ends after the last element that the kernel uses."""

    name: str
    type: Pointer
    seed: int | None
    permutation: int = 0
    """This many leading elements are a permutation of their indices."""
    float_limit: int = STORED_FLOAT_LIMIT
    length: int | None = None
    """If it is given, the kernel may stray outside, and needs its guards."""
    within: tuple[str, int] | None = None
    """It is the rest of that earlier buffer, from that element on."""


@node
class Uniform:
    name: str
    type: Scalar
    value: int
    function_constant: bool = False


@node
class Position:
    name: str
    type: Scalar | Vector
    attribute: str


@node
class Tile:
    """An array in threadgroup memory: a local of the kernel or, if dynamic, a parameter."""

    name: str
    element: Type
    length: int
    dynamic: bool
    racy: bool = False
    """SIMD-groups race for it on purpose."""


@node
class Dispatch:
    grid: Dim3
    threadgroup: Dim3
    by_threadgroups: bool


@node
class Program:
    dispatch: Dispatch
    buffers: tuple[Buffer, ...]
    uniforms: tuple[Uniform, ...]
    positions: tuple[Position, ...]
    tiles: tuple[Tile, ...]
    functions: tuple[Function, ...]
    body: Block
    contraction: str | None = None
    """What `#pragma METAL fp contract` says, if it is there."""


_WALKED = Expression, Statement, Case, Function


def walk(tree: Any) -> Iterator[Any]:
    """The statements and expressions in a node or a tuple of nodes, parents first."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending += item[::-1]
        elif isinstance(item, _WALKED):
            yield item
            pending += reversed(vars(item).values())


def names_in(tree: Any) -> set[str]:
    return {item.name for item in walk(tree) if isinstance(item, Name)}


def callees_in(tree: Any) -> set[str]:
    calls = [item for item in walk(tree) if isinstance(item, Call | IndirectCall)]
    return {name for call in calls for name in ([call.name] if isinstance(call, Call) else call.names)}


def calls_lane_functions(tree: Any) -> bool:
    return any(
        (isinstance(item, Builtin) and item.name.startswith(("simd", "quad_")))
        or (isinstance(item, Barrier) and item.group == "simdgroup")
        for item in walk(tree)
    )


def has_simd_matrices(program: Program) -> bool:
    return any(isinstance(getattr(item, "type", None), SimdMatrix) for item in walk((program.functions, program.body)))


def needs_guards(program: Program) -> bool:
    return any(buffer.length for buffer in program.buffers)


def sees_simd_width(program: Program) -> bool:
    return calls_lane_functions((program.functions, program.body)) or any(
        "simd" in position.attribute or "quad" in position.attribute for position in program.positions
    )


def without_unused(program: Program) -> Program:
    """Drops the functions that are never called, and the kernel's parameters that are never named."""
    functions, called = [], callees_in(program.body)
    for function in reversed(program.functions):
        if function.name in called:
            functions.insert(0, function)
            called |= callees_in(function)
    used = names_in(program.body)
    used |= {buffer.within[0] for buffer in program.buffers if buffer.within and buffer.name in used}
    groups = (program.buffers, program.uniforms, program.positions, program.tiles)
    kept = (tuple(item for item in group if item.name in used) for group in groups)
    return Program(program.dispatch, *kept, tuple(functions), program.body, program.contraction)
