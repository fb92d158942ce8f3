"""What an operation is: its operands, its effects, and where it is legal. `ops.py` declares each one.

Passes ask the declaration, as in `instruction.op.is_pure` and `store.pointer`, and keep no lists of their own.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import Any


class Level(Flag):
    """The forms that a module goes through, in order. `verify.py` holds it to each."""

    SOURCE = auto()
    """What one thread does, with pointers."""
    OBJECTS = auto()
    """Each pointer is an object and an offset, and every value is a scalar."""
    CANONICAL = auto()
    """Likewise, with the control flow that `passes/canonical_cfg.py` describes."""
    MASKED = auto()
    """Lanes run in lock step, and masks say which of them count."""
    MACHINE = auto()
    """Nothing but what LLVM knows."""

    SCALAR = OBJECTS | CANONICAL
    LOWERED = SCALAR | MASKED
    OURS = SOURCE | LOWERED
    ANY = OURS | MACHINE


class Effect(Enum):
    NONE = auto()
    """The result follows from the operands alone. Back ends see to it that none traps."""
    PLACED = auto()
    """None, but it means something else in another place."""
    LANES = auto()
    """The result depends on which lanes run it together."""
    MARKER = auto()
    """It must stay, but the kernel's memory does not change."""
    LANES_MARKER = auto()
    ACCESS = auto()
    """It reads or writes the memory that its operands name."""
    ORDERS = auto()
    """No access may move across it, since other threads can tell when it runs."""


class Uniform(Enum):
    """Whether all lanes get the same result."""

    IF_ALL_OPERANDS = auto()
    IF_ANY_OPERAND = auto()
    ALWAYS = auto()
    NEVER = auto()


class Operation(str):
    """It equals its name, so that LLVM's own instructions can be written as LLVM spells them."""

    def __new__(cls, name: str, *_: object, **__: object) -> Operation:
        return super().__new__(cls, name)

    def __init__(
        self,
        name: str,
        operands: str = "",
        effect: Effect = Effect.NONE,
        levels: Level = Level.OURS,
        *,
        detail: type | None = None,
        masked: bool = False,
        uniformity: Uniform | Callable[[Any], Uniform] = Uniform.IF_ALL_OPERANDS,
        feature: str | Callable[[Any], str | None] | None = None,
        intrinsics: str = "",
    ) -> None:
        """Declares it. `operands` are their names, of which a starred last one stands for any number.

        `detail` is the type of the instruction's. A `masked` one gains its block's mask as a last operand at the level
        MASKED. `feature` is what a GPU needs for it, as `targets/features.json` names that. `intrinsics` are its names
        in the headers after `__mtl_`, where they differ from its own. A function for either is given the instruction.
        """
        names = operands.split()
        assert name not in _DECLARED, f"{name} is declared twice"
        self.positions = {each.lstrip("*"): position for position, each in enumerate(names)}
        self.operands, self.is_variadic = names, "*" in operands
        self.effect, self.levels, self.detail, self.is_masked = effect, levels, detail, masked
        self.uniformity, self.feature = uniformity, feature
        self.is_pure = effect is Effect.NONE
        self.crosses_lanes = effect is Effect.LANES
        self.is_convergent = effect in (Effect.LANES, Effect.LANES_MARKER, Effect.ORDERS)
        self.is_removable = effect in (Effect.NONE, Effect.PLACED, Effect.LANES)
        """Whether it can go when nothing uses its result."""
        _DECLARED.update(dict.fromkeys((name, *(f"mtl.{each}" for each in intrinsics.split())), self))


_DECLARED: dict[str, Operation] = {}

COMBINERS = ("sum", "product", "min", "max", "umin", "umax", "and", "or", "xor")
SCANS = ("reduce", "inclusive", "exclusive")
ATOMICS = (
    *("load", "store", "xchg", "cmpxchg", "add", "sub", "and", "or", "xor"),
    *("min", "max", "umin", "umax", "fadd", "fmin", "fmax"),
)
"""The headers' enumerations, by value."""


def is_declared(name: str) -> bool:
    return name in _DECLARED


def operation(name: str) -> Operation:
    """Of an intrinsic of LLVM's that has no declaration, nothing is assumed."""
    try:
        return _DECLARED[name]
    except KeyError:
        assert name.startswith("llvm."), f"the operation {name} is not declared"
        return Operation(name, "*arguments", Effect.MARKER, Level.ANY)
