"""The IR: LLVM's SSA form, cut down to what Metal kernels need.

A `Module` holds functions and globals. A `Function` is a list of `Block`s, the first of which is its entry. A block
is a list of `Instruction`s: its phis, then its work, then one terminator. An instruction is also the `Value` that it
computes, and refers to its operands directly. There are no use lists: a pass collects the values that it wants to
replace and calls `Function.substitute` once.

All instructions have one class, and `op` tells them apart: `ops.py` declares what each takes and does. Until the CPU
back end widens it, a function says what one thread does.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from metalloid.ir.operations import ATOMICS, COMBINERS, SCANS, operation
from metalloid.ir.program import Site
from metalloid.ir.types import BFLOAT, FLOAT, HALF, I1, PTR, VOID, Float, Type, Vector, pointer, scalar_of

T = TypeVar("T")


class Value:
    __slots__ = ("name", "type")

    def __init__(self, type_: Type, name: str = "") -> None:
        self.type = type_
        self.name = name
        """For people: the variable's name in the source, where it has one."""


class Constant(Value):
    """A scalar, or the same scalar in each lane of a vector. Floats are held as their bits, and null as 0."""

    __slots__ = ("__weakref__", "bits")

    def __init__(self, type_: Type, bits: int) -> None:
        super().__init__(type_)
        self.bits = bits

    @property
    def signed(self) -> int:
        return to_signed(self.bits, scalar_of(self.type).bits)


class Undefined(Constant):
    """Any value would do. Back ends make it zero, so that nothing undefined can spread."""

    __slots__ = ()

    def __init__(self, type_: Type) -> None:
        super().__init__(type_, 0)


class VectorConstant(Value):
    __slots__ = ("elements",)

    def __init__(self, type_: Vector, elements: Iterable[int]) -> None:
        super().__init__(type_)
        self.elements = [constant(type_.element, element) for element in elements]


def to_signed(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


_living_constants: WeakValueDictionary[tuple[Type, int], Constant] = WeakValueDictionary()


@lru_cache(maxsize=1 << 16)
def constant(type_: Type, bits: int) -> Constant:
    """The same arguments give the same object while it lives, so `is TRUE` holds after a large table has been read."""
    return _living_constants.setdefault((type_, bits), Constant(type_, bits % (1 << scalar_of(type_).bits)))


def float_constant(type_: Type, number: float) -> Constant:
    code = "<f" if scalar_of(type_) is FLOAT else "<d"
    return constant(type_, int.from_bytes(struct.pack(code, number), "little"))


def is_constant(value: Value, bits: int) -> bool:
    return isinstance(value, Constant) and value.bits == bits and not isinstance(value.type, Float)


FALSE, TRUE = constant(I1, 0), constant(I1, 1)


class Argument(Value):
    __slots__ = ("by_value", "is_unaliased")

    def __init__(self, type_: Type, name: str = "", by_value: Type | None = None) -> None:
        super().__init__(type_, name)
        self.by_value = by_value
        """Set where the argument points at a struct of which the callee must make its own copy."""
        self.is_unaliased = False
        """Whether the function reaches what this points at by no other pointer."""


class _Named(Generic[T]):
    """Reads the operand that has this name in the operation's declaration."""

    def __init__(self, read: Callable[[Instruction, int], T]) -> None:
        self.read = read

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, instruction: Instruction, _: type) -> T:
        return self.read(instruction, instruction.op.positions[self.name])

    def __set__(self, instruction: Instruction, value: Value) -> None:
        instruction.operands[instruction.op.positions[self.name]] = value


def _one() -> _Named[Value]:
    return _Named(lambda instruction, position: instruction.operands[position])


def _rest() -> _Named[list[Value]]:
    return _Named(lambda instruction, position: instruction.operands[position:])


def _pair() -> _Named[tuple[Value, ...]]:
    return _Named(lambda instruction, position: tuple(instruction.operands[position : position + 2]))


def _fixed() -> _Named[int]:
    return _Named(lambda instruction, position: instruction.fixed(position))


def _choice(options: Sequence[T]) -> _Named[T]:
    return _Named(lambda instruction, position: options[instruction.fixed(position)])


class Instruction(Value):
    __slots__ = ("alignment", "detail", "flags", "op", "operands", "position", "site", "targets")

    # The operands by name. One that is only ever unpacked with the others needs no entry.
    value, left, right, condition, yes, no, aggregate, callee = (_one() for _ in range(8))
    pointer, source, length, object, offset, index, expected, order, scope = (_one() for _ in range(9))
    arguments, indices, payload = (_rest() for _ in range(3))
    left_factor, right_factor, addend = (_pair() for _ in range(3))
    axis, number, mark, in_quads = (_fixed() for _ in range(4))
    combiner, scan, update = _choice(COMBINERS), _choice(SCANS), _choice(ATOMICS)
    factor_type = _choice((FLOAT, HALF, BFLOAT))

    def __init__(
        self,
        op: str,
        type_: Type = VOID,
        operands: Iterable[Value] = (),
        detail: Any = None,
        site: Site | None = None,
    ) -> None:
        self.type = type_
        self.name = ""
        self.op = operation(op)
        self.operands = list(operands)
        self.detail = detail
        self.site = site
        self.targets: list[Block] = []
        self.flags: tuple[str, ...] = ()
        self.alignment = 0
        self.position = (0, 0)
        """The line and column in the text that Clang saw, where even a macro's tokens are in order."""

    def copy(self, operands: Iterable[Value]) -> Instruction:
        twin = Instruction(self.op, self.type, operands, self.detail, self.site)
        twin.name, twin.flags, twin.alignment = self.name, self.flags, self.alignment
        return twin

    @property
    def mask(self) -> Value:
        """Of an operation that is declared as masked, at the level MASKED."""
        return self.operands[-1]

    @property
    def accessed_type(self) -> Type:
        """What a load, a store or an atomic operation moves."""
        return self.value.type if self.type is VOID else self.type

    def fixed(self, index: int) -> int:
        """An operand that must be a constant."""
        operand = self.operands[index]
        assert isinstance(operand, Constant), f"operand {index} of {self.op} is not constant"
        return operand.bits

    def places_of_use(self, home: Block) -> list[Block]:
        """For each operand. A phi uses a value at the end of the block that it comes from."""
        return self.targets if self.op == "phi" else [home] * len(self.operands)

    def incoming(self, predecessor: Block) -> Value:
        return self.operands[self.targets.index(predecessor)]

    def add_incoming(self, predecessor: Block, value: Value) -> None:
        self.targets.append(predecessor)
        self.operands.append(value)

    def retarget(self, old: Block, new: Block) -> None:
        self.targets = [new if each is old else each for each in self.targets]


class Block:
    __slots__ = ("instructions", "name")

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.instructions: list[Instruction] = []

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list[Block]:
        return self.instructions[-1].targets

    @property
    def phis(self) -> list[Instruction]:
        count = 0
        while count < len(self.instructions) and self.instructions[count].op == "phi":
            count += 1
        return self.instructions[:count]

    def succeed(self, old: Block) -> None:
        """Tells its successors' phis that it has taken over the terminator of `old`."""
        for phi in (phi for successor in self.successors for phi in successor.phis):
            phi.retarget(old, self)


class Function(Value):
    __slots__ = ("arguments", "attributes", "blocks", "result")

    def __init__(self, name: str, result: Type = VOID, arguments: Iterable[Argument] = ()) -> None:
        super().__init__(PTR, name)
        self.result = result
        self.arguments = list(arguments)
        self.attributes: list[str] = []
        self.blocks: list[Block] = []
        """Empty for a function that is only declared."""

    def add_block(self, name: str = "") -> Block:
        self.blocks.append(Block(name))
        return self.blocks[-1]

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def users(self) -> defaultdict[Value, list[Instruction]]:
        """A snapshot, with an entry for each use."""
        users = defaultdict[Value, list[Instruction]](list)
        for instruction in self.instructions():
            for operand in instruction.operands:
                users[operand].append(instruction)
        return users

    def callees(self) -> list[Function]:
        """One for each direct call."""
        called = (each.callee for each in self.instructions() if each.op == "call")
        return [callee for callee in called if isinstance(callee, Function)]

    def substitute(self, replacements: Mapping[Value, Value]) -> None:
        """Replaces every use of each key. A replacement may itself be replaced."""
        if not replacements:
            return
        for instruction in self.instructions():
            for index, operand in enumerate(instruction.operands):
                while operand in replacements:
                    instruction.operands[index] = operand = replacements[operand]


class Global(Value):
    """A variable outside any function. As a value, it is its address."""

    __slots__ = ("addresses", "alignment", "data", "element_size", "is_constant", "size", "space", "symbol")

    def __init__(self, name: str, space: int, size: int, alignment: int, is_constant: bool) -> None:
        super().__init__(pointer(space), name)
        self.symbol = ""
        """Its name in the text that it was parsed from."""
        self.space = space
        self.size = size
        self.alignment = alignment
        self.is_constant = is_constant
        self.element_size = size
        """Of the innermost array, if it is one."""
        self.data: bytearray | None = None
        """What it holds at first. None stands for zeros; threadgroup variables hold nothing."""
        self.addresses: dict[int, tuple[Value, int]] = {}
        """The pointers in that data, by offset: a global or function, and how many bytes into it."""


@dataclass
class Module:
    functions: list[Function] = field(default_factory=list)
    """The first is the kernel."""
    globals: list[Global] = field(default_factory=list)
    initialisers: list[Function] = field(default_factory=list)
    """Functions that compute globals' values, and must run before the kernel."""

    @property
    def kernel(self) -> Function:
        return self.functions[0]

    def instructions(self) -> Iterator[Instruction]:
        for function in self.functions:
            yield from function.instructions()
