"""The oracle's floats agree with NumPy's, but for what they flush or leave open."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from tests.random_kernels import rounding
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import OPEN
from tests.random_kernels.layout import dtype_of

DTYPES = {s.REAL_HALF: np.float16, s.REAL_FLOAT: np.float32, s.REAL_BFLOAT: ml_dtypes.bfloat16}
FUNCTIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "precise::sqrt": np.sqrt, "rint": np.rint}


def flushed(type: s.Real, bits: np.ndarray) -> np.ndarray:
    return bits if type == s.REAL_HALF else np.where(bits & type.infinity, bits, bits & type.sign)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("type", DTYPES, ids=lambda type: type.name)
def test_arithmetic_is_numpy_s(type: s.Real, name: str) -> None:
    random, function = np.random.default_rng(0), FUNCTIONS[name]
    values = np.array([*rounding.edges(type), *random.integers(0, type.high, 100)], dtype_of(type))
    operands = random.choice(values, (function.nin, 3000))
    with np.errstate(all="ignore"):
        expected = flushed(type, function(*flushed(type, operands).view(DTYPES[type])).view(values.dtype))
    for row, right in zip(operands.T.tolist(), expected.tolist(), strict=True):
        bits = rounding.computed(name, type, False, *row)
        if bits is OPEN:
            assert right & type.sign - 1 == 1 << type.fraction_bits
        else:
            assert bits == right or (rounding.is_nan(type, bits) and rounding.is_nan(type, right)), row


def test_nothing_is_rounded_twice() -> None:
    type = s.REAL_FLOAT
    assert rounding.value_of(type, rounding.converted(s.LONG, type, (1 << 60) + (1 << 36) + 1)) == 2.0**60 + 2.0**37
    operands = 1 + 2**-12, 1 + 2**-12, 2**-80  # The product is a tie, which the addend breaks.
    result = rounding.computed("fma", type, False, *(rounding.nearest(type, value) for value in operands))
    assert Fraction(rounding.value_of(type, result)) == 1 + Fraction(1, 2**11) + Fraction(1, 2**23)


@pytest.mark.parametrize(("factor", "fuses", "is_open"), [(0.1, True, True), (0.1, False, False), (0.5, True, False)])
def test_only_the_sum_of_a_rounded_product_is_open(factor: float, fuses: bool, is_open: bool) -> None:
    type, bits = s.REAL_FLOAT, rounding.nearest(s.REAL_FLOAT, factor)
    product = rounding.computed("negate", type, fuses, rounding.computed("*", type, fuses, bits, bits))
    assert (rounding.computed("+", type, fuses, product, bits) is OPEN) == is_open
