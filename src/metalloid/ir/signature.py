"""What the source says about a kernel, as plain data: the front end's half of the hand-over."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, order=True)
class Place:
    """A position in the user's own text."""

    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    type: DataType


@dataclass(frozen=True)
class DataType:
    """A Metal type and its layout in bytes."""

    name: str
    """As Metal spells it: `float4`, `atomic_uint`, `Params`."""
    kind: Literal["void", "scalar", "vector", "matrix", "array", "struct", "pointer"]
    size: int
    alignment: int
    scalar: str = ""
    """For scalars, enums and atomics: Metal's name for the scalar, such as bool, uchar, long or half."""
    element: DataType | None = None
    """A vector's component, a matrix's column or an array's element."""
    count: int = 0
    fields: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Parameter:
    name: str
    role: str
    """`buffer`, `threadgroup`, `texture`, `sampler`, or a position attribute such as `thread_position_in_grid`."""
    index: int | None
    """The slot within its role. Positions have none."""
    type: str
    """As Metal spells it: `const device float4*`."""
    data: DataType
    """What a pointer or reference leads to; the type itself otherwise."""
    place: Place
    address_space: str = "thread"
    is_reference: bool = False
    is_const: bool = False
    enabled: bool = True
    """False when its `[[function_constant]]` condition leaves it out."""


@dataclass(frozen=True)
class Signature:
    name: str
    symbol: str
    """The function's name in the LLVM module."""
    parameters: tuple[Parameter, ...]
    """One for each argument of that function, in order."""
    place: Place
    max_total_threads: int | None = None
    required_threads: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class FunctionConstant:
    name: str
    index: int
    type: str


@dataclass(frozen=True)
class Translation:
    """One kernel as Clang emits it, before any optimisation."""

    llvm: str
    signature: Signature
    places: Mapping[tuple[int, int], Place]
    """The user's place for each (line, column) in the debug information, which counts in the rewritten text."""
    constants: tuple[FunctionConstant, ...] = ()
