"""What C++ and Metal say that operations on numbers give, on Python's integers."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import compress
from typing import Any

from tests.random_kernels.syntax import BOOL, INT, Real, Scalar


class Undefined(Exception):
    """The kernel does something whose result the language does not fix."""


OPEN = object()
"""A value that the oracle cannot know, but on which all modes on the CPU must agree."""


def where_known(function: Callable[..., list[Any]], *columns: list[Any]) -> list[Any]:
    """The function of lists, which is not shown the rows that have an open value."""
    if not any(OPEN in column for column in columns):
        return function(*columns)
    known = [OPEN not in row for row in zip(*columns, strict=True)]
    results = iter(function(*(list(compress(column, known)) for column in columns)))
    return [next(results) if each else OPEN for each in known]


COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise Undefined("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - _divide(left, right) * right,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
COMBINERS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sum": operator.add,
    "sub": operator.sub,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def promoted(type: Scalar) -> Scalar:
    return INT if type.bits < 32 and not (type.floating or isinstance(type, Real)) else type


def common_type(left: Scalar, right: Scalar) -> Scalar:
    """C++'s usual arithmetic conversions."""
    return max(promoted(left), promoted(right), key=lambda type: (type.floating, type.bits, not type.signed))


def exact(type: Scalar, values: list[int]) -> list[int]:
    if values and (min(values) < type.low or max(values) > type.high):
        raise Undefined(f"a result does not fit {type.name}")
    return values


def wrapped(type: Scalar, values: list[int]) -> list[int]:
    low, mask = type.low, type.high - type.low
    return [(value - low & mask) + low for value in values]


def computed(type: Scalar, values: list[int]) -> list[int]:
    """Integers wrap, even signed ones."""
    return exact(type, values) if type.floating else wrapped(type, values)


def converted(values: list[int], old: Scalar, new: Scalar) -> list[int]:
    if new.low <= old.low and old.high <= new.high:
        return values
    if new == BOOL:
        return [int(value != 0) for value in values]
    return exact(new, values) if old.floating or new.floating else wrapped(new, values)


def operate(symbol: str, type: Scalar, left: list[int], right: list[int]) -> list[int]:
    if symbol in COMPARISONS:
        return list(map(int, map(COMPARISONS[symbol], left, right)))
    if symbol in ("<<", ">>"):
        right = [count % type.bits for count in right]
    if symbol in "/%" and type.signed and (type.low, -1) in zip(left, right, strict=True):
        raise Undefined("a quotient overflows")
    return computed(type, list(map(OPERATORS[symbol], left, right)))


def updated(atomic: str, type: Scalar, old: int, operand: int) -> int:
    """What an atomic operation leaves in memory."""
    new = COMBINERS[atomic.removeprefix("fetch_")](old, operand) if atomic.startswith("fetch_") else operand
    return computed(type, [new])[0]


def function(name: str, type: Scalar, arguments: Sequence[list[int]]) -> list[int]:
    bits = type.high - type.low
    functions: dict[str, Callable[..., int]] = {
        "negate": operator.neg,
        "invert": operator.invert,
        "min": min,
        "max": max,
        "abs": abs,
        "clamp": _clamp,
        "select": lambda if_false, if_true, condition: if_true if condition else if_false,
        "popcount": lambda value: (value & bits).bit_count(),
        "clz": lambda value: type.bits - (value & bits).bit_length(),
        "mulhi": lambda left, right: left * right >> type.bits,
        "ctz": lambda value: (value & -value).bit_length() - 1 if value else type.bits,
        "reverse_bits": lambda value: wrapped(type, [int(f"{value & bits:0{type.bits}b}"[::-1], 2)])[0],
        "rotate": lambda value, count: (value << type.bits | value) >> type.bits - count % type.bits & bits,
        "absdiff": lambda left, right: abs(left - right),
        "addsat": lambda left, right: _clamp(left + right, type.low, type.high),
        "subsat": lambda left, right: _clamp(left - right, type.low, type.high),
        "hadd": lambda left, right: left + right >> 1,
        "rhadd": lambda left, right: left + right + 1 >> 1,
        "fma": lambda left, right, added: left * right + added,
    }
    return computed(type, list(map(functions[name], *arguments)))


def _clamp(value: int, low: int, high: int) -> int:
    if low > high:
        raise Undefined("a clamp's limits cross")
    return min(max(value, low), high)


def across_lanes(name: str, type: Scalar, width: int, lanes: dict[int, tuple[int, ...]]) -> list[int]:
    """A SIMD-group or quad function, named without its prefix. `lanes` has each active lane's arguments."""
    if name == "active_threads_mask":
        return [sum(1 << lane for lane in lanes)] * len(lanes)
    values = {lane: arguments[0] for lane, arguments in lanes.items()}
    if name.endswith("sum") and type.signed:
        exact(type, [sum(map(abs, values.values()))])  # Every order of addition must be safe.
    if name.startswith("prefix_"):
        own = name == "prefix_inclusive_sum"
        return computed(type, [sum(value for other, value in values.items() if other < lane + own) for lane in lanes])
    if name.startswith("shuffle") or name == "broadcast":
        if name != "shuffle" and len({arguments[1] for arguments in lanes.values()}) > 1:
            raise Undefined(f"the lanes disagree about an argument of {name}")
        sources = [_source_lane(name, lane, arguments[1], width) for lane, arguments in lanes.items()]
        if not values.keys() >= set(sources):
            raise Undefined("a shuffle reads an inactive lane")
        return [values[source] for source in sources]
    match name:
        case "ballot":
            result = sum(1 << lane for lane, value in values.items() if value)
        case "any":
            result = int(any(values.values()))
        case "all":
            result = int(all(values.values()))
        case "broadcast_first":
            result = values[min(values)]
        case _:
            result = reduce(COMBINERS[name], values.values())
    return computed(type, [result]) * len(lanes)


def _source_lane(name: str, lane: int, argument: int, width: int) -> int:
    match name:
        case "shuffle_xor":
            return lane ^ argument
        case "shuffle_down":
            return lane + argument if lane + argument < width else lane
        case "shuffle_up":
            return lane - argument if lane >= argument else lane
        case "shuffle_rotate_down":
            return (lane + argument) % width
    return argument
