"""Arithmetic on taints. A value's taints are an integer as wide as it is, with a tag in each byte.

Where several meet, the highest wins, so an undefined value is never mistaken for one that is only non-finite.
"""

from collections.abc import Sequence
from functools import reduce

from metalloid.check.probes import GIVEN_INFINITY, GIVEN_NAN
from metalloid.ir.builder import Builder
from metalloid.ir.model import Constant, Value, constant, is_constant
from metalloid.ir.types import BFLOAT, HALF, Type, integer

_EXPONENTS: dict[Type, int] = {HALF: 0x7C00, BFLOAT: 0x7F80}


def type_for(type_: Type) -> Type:
    return integer(8 * type_.size)


def repeated(type_: Type, tag: int) -> Constant:
    """The taints of a value of that type, all alike."""
    return constant(type_for(type_), int.from_bytes([tag] * type_.size))


def are_clean(taints: Value) -> bool:
    return is_constant(taints, 0)


def highest(builder: Builder, first: Value, *others: Value) -> Value:
    possible = [each for each in dict.fromkeys((first, *others)) if not are_clean(each)] or [first]
    return reduce(lambda left, right: builder.binary("llvm.umax", left, right), possible)


def spread(builder: Builder, taints: Value, type_: Type) -> Value:
    """The highest tag, for every byte of a value of that type."""
    while taints.type.bits > 8:
        half = integer(taints.type.bits // 2)
        upper = builder.resize(builder.binary("lshr", taints, half.bits), half)
        taints = highest(builder, builder.resize(taints, half), upper)
    return builder.mul(builder.resize(taints, type_for(type_)), repeated(type_, 1))


def are_undefined(builder: Builder, taints: Value) -> Value:
    return builder.compare("ne", builder.and_(taints, repeated(taints.type, 0x80)), 0)


def only_undefined(builder: Builder, taints: Value) -> Value:
    return builder.select(are_undefined(builder, taints), taints, 0)


def _bits(builder: Builder, number: Value) -> Value:
    type_ = type_for(number.type)
    return constant(type_, number.bits) if isinstance(number, Constant) else builder.bitcast(number, type_)


def of_given(builder: Builder, numbers: Sequence[Value], type_: Type) -> Value:
    """The taints that floats of one type give a result, just by being NaNs or infinities."""
    exponent, sign = _EXPONENTS.get(numbers[0].type, 0x7F800000), 1 << (numbers[0].type.bits - 1)
    largest = highest(builder, *(builder.and_(_bits(builder, each), sign - 1) for each in numbers))
    infinite = builder.select(builder.compare("eq", largest, exponent), repeated(type_, GIVEN_INFINITY), 0)
    return builder.select(builder.compare("ugt", largest, exponent), repeated(type_, GIVEN_NAN), infinite)


def are_from(builder: Builder, taints: Value, tags: range) -> Value:
    """Whether a float's tag is one of these, which end where those that stay begin."""
    return builder.compare("sge", taints, tags.start << (taints.type.bits - 8))


def is_non_finite(builder: Builder, number: Value) -> Value:
    exponent = _EXPONENTS.get(number.type, 0x7F800000)
    return builder.compare("eq", builder.and_(_bits(builder, number), exponent), exponent)
