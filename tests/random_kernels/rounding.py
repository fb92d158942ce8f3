"""What operations on real floats give, by IEEE 754 and docs/language.md. A value is its bits, or `OPEN`.

Python's floats have more than twice the digits, so rounding their sum, product, quotient or root again is harmless.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from tests.random_kernels.arithmetic import COMPARISONS, OPEN, Undefined
from tests.random_kernels.syntax import BOOL, REAL_BFLOAT, REAL_HALF, Real, Scalar


class _Fusable(int):
    """A rounded product, of which a sum may see more digits."""


def value_of(type: Real, bits: int) -> float:
    field, fraction = divmod(bits & type.sign - 1, 1 << type.fraction_bits)
    if bits & type.infinity == type.infinity:
        size = math.nan if fraction else math.inf
    else:
        size = math.ldexp(
            fraction + (bool(field) << type.fraction_bits), max(field, 1) - type.bias - type.fraction_bits
        )
    return -size if bits & type.sign else size


def nearest(type: Real, value: float) -> int:
    if math.isnan(value):
        return type.infinity | 1 << type.fraction_bits - 1
    sign = type.sign * (math.copysign(1, value) < 0)
    if value == 0 or math.isinf(value):
        return sign | type.infinity * bool(value)
    field = max(math.frexp(value)[1] - 1 + type.bias, 1)
    steps = round(math.ldexp(abs(value), type.fraction_bits + type.bias - field))
    return sign | min((field - 1 << type.fraction_bits) + steps, type.infinity)


def is_nan(type: Scalar, bits: int) -> bool:
    return isinstance(type, Real) and bits & type.sign - 1 > type.infinity


@cache
def edges(type: Real) -> list[int]:
    """Where something changes: the ends of each range, ties, and the limits of the narrower types."""
    normal, one = 1 << type.fraction_bits, nearest(type, 1)
    powers = (2.0**power for power in (-25, -24, -14, -type.bias // 2, -1, 1, 7, 8, 15, 16, 24, 31, 32, 63, 64))
    values = (0, 0.1, 1.5, 2.5, 3, 127.5, 255.5, 65504, 65520, 1e10, math.nan, math.nan, *powers)
    sizes = [1, normal // 2, normal - 1, normal, normal + 1, one - 1, one, one + 1, type.infinity - 1, type.infinity]
    return [size | sign for size in (*sizes, *(nearest(type, value) for value in values)) for sign in (0, type.sign)]


def _is_flushed(type: Real, bits: int) -> bool:
    return not bits & type.infinity and bits & type.sign - 1 != 0 and type != REAL_HALF


def _operand(type: Real, bits: int) -> float:
    return value_of(type, bits & type.sign if _is_flushed(type, bits) else bits)


def _result(type: Real, value: float) -> Any:
    bits = nearest(type, value)
    if type == REAL_HALF or not abs(value) < 2.0 ** (1 - type.bias):
        return bits
    return OPEN if bits & type.infinity else bits & type.sign  # Processors differ on what rounds up to a normal.


def _rounded_to_odd(near: float, error: float) -> float:
    """This can be rounded again, to what the exact value would round to."""
    is_even = math.frexp(near)[0] * 2**53 % 2 == 0
    return math.nextafter(near, math.copysign(math.inf, error)) if error and is_even else near


def _fma(left: float, right: float, added: float) -> float:
    near = left * right + added
    return _rounded_to_odd(near, math.fsum((left * right, added, -near))) if math.isfinite(near) else near


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _to_whole(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda value: math.copysign(function(value), value) if math.isfinite(value) else value


_ROUNDED: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "fma": _fma,
    "precise::sqrt": lambda value: math.sqrt(value) if value >= 0 else math.nan,
    "floor": _to_whole(math.floor),
    "ceil": _to_whole(math.ceil),
    "trunc": _to_whole(math.trunc),
    "rint": _to_whole(round),
    "round": _to_whole(lambda value: math.floor(abs(value) + 0.5)),
}
_TESTS = {**COMPARISONS, "isnan": math.isnan, "isinf": math.isinf, "isfinite": math.isfinite}
_OF_SIGNS = ("negate", "fabs", "copysign")
KNOWN = frozenset({*_ROUNDED, *_TESTS, *_OF_SIGNS, "fmin", "fmax", "select", "signbit", "isnormal"})
"""All other functions may be off by a few last bits."""


def computed(name: str, type: Real, fuses: bool, *operands: int) -> Any:
    if name not in KNOWN:
        return OPEN
    if name == "select":
        return operands[operands[2]]
    if name == "signbit":
        return int(operands[0] >= type.sign)
    if name == "isnormal":
        return int(0 < operands[0] & type.infinity < type.infinity)
    values = [_operand(type, bits) for bits in operands]
    if name in _TESTS:
        return int(_TESTS[name](*values))
    is_fusable = any(isinstance(bits, _Fusable) for bits in operands)
    if name in _ROUNDED:
        exact = _ROUNDED[name](*values)
        result = OPEN if is_fusable and name in "+-" else _result(type, exact)
        if fuses and name in "*/" and result is not OPEN and (is_fusable or value_of(type, result) != exact):
            return _Fusable(result)
        return result
    if any(_is_flushed(type, bits) for bits in operands):
        return OPEN  # Whether these count as copies or as arithmetic differs between processors.
    first = operands[0]
    if name in _OF_SIGNS:
        sign = {"negate": ~first, "fabs": 0, "copysign": operands[-1]}[name] & type.sign
        return first.__class__(first & type.sign - 1 | sign)
    if values == [0, 0] and first != operands[1]:
        return OPEN
    return operands[math.isnan(values[0]) or (values[1] < values[0] if name == "fmin" else values[1] > values[0])]


def converted(old: Scalar, new: Scalar, cell: int) -> Any:
    if new.floating:
        raise Undefined("a real float is taken for a whole one")
    if not isinstance(old, Real):
        return nearest(new, _rounded_to_odd(float(cell), cell - int(float(cell))))
    value = _operand(old, cell)
    if isinstance(new, Real):
        if REAL_BFLOAT in (old, new) and _is_flushed(old, cell):
            return OPEN  # That conversion only moves bits.
        return cell.__class__(nearest(new, value))
    if new == BOOL:
        return int(value != 0)
    return 0 if math.isnan(value) else int(min(max(value, new.low), new.high))
