"""Maths against float64, within the bounds of the specification's tables 8.1 to 8.3."""

import os
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from tests.stdlib.harness import assert_within, evaluate, ulps

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")

ROUNDED = 0.5
TINY, HUGE = np.finfo(np.float32).tiny, np.finfo(np.float32).max
EDGES = [0, TINY, 1e-20, 0.49999997, 0.5, 1, 1.5, 2, 2.5, 3, 88.7, 127.9, 128, 2**23 + 1, 2**24, 1e30, HUGE, np.inf]
SPECIAL = np.float32([*EDGES, *np.negative(np.float64(EDGES)), np.nan])


def sinpi(x):
    x = x - 2 * np.rint(x / 2)
    return np.sin(np.pi * np.where(np.abs(x) > 0.5, np.copysign(1, x) - x, x))


def cospi(x):
    return np.sin(np.pi * (0.5 - np.abs(x - 2 * np.rint(x / 2))))


def tanpi(x):
    return sinpi(x) / cospi(x)


def powr(x, y):
    return np.exp2(y * np.log2(x))


# Each function's oracle, and its bound in ulps for precise floats.
UNARY = {
    "acos": (np.arccos, 4),
    "acosh": (np.arccosh, 4),
    "asin": (np.arcsin, 4),
    "asinh": (np.arcsinh, 4),
    "atan": (np.arctan, 5),
    "atanh": (np.arctanh, 5),
    "cos": (np.cos, 4),
    "cosh": (np.cosh, 4),
    "cospi": (cospi, 4),
    "exp": (np.exp, 4),
    "exp2": (np.exp2, 4),
    "exp10": (lambda x: 10**x, 4),
    "log": (np.log, 4),
    "log2": (np.log2, 4),
    "log10": (np.log10, 4),
    "sin": (np.sin, 4),
    "sinh": (np.sinh, 4),
    "sinpi": (sinpi, 4),
    "tan": (np.tan, 6),
    "tanh": (np.tanh, 5),
    "tanpi": (tanpi, 6),
    "rsqrt": (lambda x: 1 / np.sqrt(x), ROUNDED),
    "sqrt": (np.sqrt, ROUNDED),
    "abs": (np.abs, 0),
    "fabs": (np.abs, 0),
    "ceil": (np.ceil, 0),
    "floor": (np.floor, 0),
    "rint": (np.rint, 0),
    "trunc": (np.trunc, 0),
    "round": (lambda x: np.trunc(x + np.copysign(0.5, x)), 0),
    "saturate": (lambda x: np.fmin(np.fmax(x, 0), 1), 0),
}
BINARY = {
    "atan2": (np.arctan2, 6),
    "pow": (np.power, 16),
    "powr": (powr, 16),
    "divide": (np.divide, ROUNDED),
    "fdim": (lambda x, y: np.where(x <= y, 0, x - y), ROUNDED),
    "fmod": (np.fmod, 0),
    "copysign": (np.copysign, 0),
    "fmax": (np.fmax, 0),
    "fmin": (np.fmin, 0),
    "max": (np.fmax, 0),
    "min": (np.fmin, 0),
}
ODD = ["asin", "asinh", "atan", "atanh", "sin", "sinh", "sinpi", "tan", "tanh", "tanpi", "round", "rint", "sqrt"]


def floats(seed, count=40_000):
    """Normal floats of every size, and more of the usual sizes."""
    random = np.random.default_rng(seed)
    anything = random.integers(0, 1 << 32, count, np.uint32).view(np.float32)
    anything = np.where(np.abs(anything) >= TINY, anything, 0)
    usual = [random.uniform(-reach, reach, count) for reach in (1, 4, 130)]
    return random.permutation(np.concatenate([anything, *usual], dtype=np.float32))


def float_pairs():
    """Random pairs, every pair of special values, and powers that span all floats."""
    random = np.random.default_rng(3)
    bases = random.uniform(0.5, 2, 40_000).astype(np.float32)
    exponents = random.uniform(-125, 127, len(bases)) / np.log2(bases)
    x = np.concatenate([floats(1), np.repeat(SPECIAL, len(SPECIAL)), bases], dtype=np.float32)
    y = np.concatenate([floats(2), np.tile(SPECIAL, len(SPECIAL)), exponents], dtype=np.float32)
    return x, y


def all_halves():
    """With one quiet NaN for all NaNs, since Metal has no signalling ones."""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return np.where(np.isnan(halves), np.float16("nan"), halves)


@cache
def unary_results(namespace):
    x = all_halves() if namespace == "half" else np.concatenate([floats(0), SPECIAL])
    prefix, result = ("", "half") if namespace == "half" else (f"{namespace}::", "float")
    found = evaluate((f"{prefix}{name}(x)" for name in UNARY), result, x=x)
    return x.astype(np.float64), dict(zip(UNARY, found.values(), strict=True))


@cache
def binary_results(namespace):
    x, y = float_pairs()
    prefix, result = f"{namespace}::", "float"
    if namespace == "half":
        special = SPECIAL.astype(np.float16)
        x = np.concatenate([all_halves(), np.repeat(special, len(special))])
        y = np.concatenate([np.random.default_rng(4).permutation(all_halves()), np.tile(special, len(special))])
        prefix, result = "", "half"
    found = evaluate((f"{prefix}{name}(x, y)" for name in BINARY), result, x=x, y=y)
    return x.astype(np.float64), y.astype(np.float64), dict(zip(BINARY, found.values(), strict=True))


@pytest.mark.parametrize("name", UNARY)
def test_precise_functions_of_one_float(name):
    x, found = unary_results("precise")
    oracle, bound = UNARY[name]
    assert_within(ulps(found[name], oracle(x)), bound, x)


@pytest.mark.parametrize("name", BINARY)
def test_precise_functions_of_two_floats(name):
    x, y, found = binary_results("precise")
    oracle, bound = BINARY[name]
    assert_within(ulps(found[name], oracle(x, y)), bound, x, y)


@pytest.mark.parametrize("name", UNARY)
def test_functions_of_every_half(name):
    x, found = unary_results("half")
    oracle, bound = UNARY[name]
    assert_within(ulps(found[name], oracle(x)), min(bound, 1), x)


@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_halves(name):
    x, y, found = binary_results("half")
    oracle, bound = BINARY[name]
    assert_within(ulps(found[name], oracle(x, y)), min(bound, 1), x, y)


@pytest.mark.parametrize("namespace", ["precise", "half"])
def test_zeros_keep_their_sign(namespace):
    x, found = unary_results(namespace)
    for name in ODD:
        assert np.array_equal(np.signbit(found[name][x == 0]), np.signbit(x[x == 0])), name
    x, y, found = binary_results(namespace)
    for name in ("atan2", "pow", "fmod"):
        exact = BINARY[name][0](x, y)
        assert np.array_equal(np.signbit(found[name][exact == 0]), np.signbit(exact[exact == 0])), name


def test_precise_rsqrt_is_correctly_rounded_where_that_is_hardest():
    steps = np.arange(-4096, 4096)
    x = np.concatenate([np.float32(centre).view(np.int32) + steps for centre in (1, 2)], dtype=np.int32)
    x = x.view(np.float32)
    (found,) = evaluate(["precise::rsqrt(x)"], "float", x=x).values()
    assert np.array_equal(found, (1 / np.sqrt(x.astype(np.float64))).astype(np.float32))


FAST_ULPS = {"acos": 5, "asin": 5, "atan": 5, "rsqrt": 2, "sqrt": 3}
FAST_ULPS |= {name: 0 for name, (_, bound) in UNARY.items() if bound == 0}


@pytest.mark.parametrize("name", [*FAST_ULPS, "exp", "exp2"])
def test_fast_functions_with_a_bound_in_ulps(name):
    x, found = unary_results("fast")
    bound = FAST_ULPS.get(name, 3 + np.floor(np.abs(2 * np.where(np.isfinite(x), x, 0))))
    assert_within(ulps(found[name], UNARY[name][0](x)), bound, x)


@pytest.mark.parametrize(("name", "absolute", "bound"), [("log", 2**-21, 3), ("log2", 2**-22, 2), ("log10", 2**-21, 4)])
def test_fast_logarithms(name, absolute, bound):
    x, found = unary_results("fast")
    exact, near_one = UNARY[name][0](x), (x >= 0.5) & (x <= 2)
    assert_within(np.abs(found[name] - exact)[near_one], absolute, x[near_one])
    assert_within(ulps(found[name], exact)[~near_one], bound, x[~near_one])


@pytest.mark.parametrize(("name", "reach"), [("sin", 1000), ("cos", 1000), ("sinpi", 1), ("cospi", 1)])
def test_fast_sines_are_close_and_never_leave_their_range(name, reach):
    x, found = unary_results("fast")
    near = np.abs(x) <= reach
    bound = 1e-6 if os.environ.get("METALLOID_TEST_DEVICE") else 4e-7  # The specification allows 2**-13.
    assert_within(np.abs(found[name] - UNARY[name][0](x))[near], bound, x[near])
    assert np.all(np.abs(found[name][np.abs(x) < 1e38]) <= 1)


@pytest.mark.parametrize("name", ["acosh", "asinh", "atanh", "cosh", "sinh", "tanh", "exp10", "tan", "tanpi"])
def test_fast_functions_that_are_defined_by_a_formula(name):
    x, found = unary_results("fast")
    exact = UNARY[name][0](x)
    tame = (np.abs(x) < 4) & ~(np.abs(exact) > 30)
    np.testing.assert_allclose(found[name][tame], exact[tame], rtol=5e-5, atol=5e-6)


@pytest.mark.parametrize("name", BINARY)
def test_fast_functions_of_two_floats(name):
    x, y, found = binary_results("fast")
    exact = powr(x, y) if name == "pow" else BINARY[name][0](x, y)
    tame = (np.abs(x) < 4) & (np.abs(y) < 4) & (np.abs(x) > 0.01) & (np.abs(y) > 0.01)
    np.testing.assert_allclose(found[name][tame], exact[tame], rtol=1e-5)


@pytest.mark.parametrize("fast_math", [True, False])
def test_the_default_namespace_fails_as_on_a_mac_only_under_fast_math(fast_math):
    expressions = ["tanh(x * 50)", "pow(-2 * x, 2 * x)", "atan2(x - 1, x - 1)", "tanh(float4(x * 50)).w"]
    found = evaluate(expressions, "float", x=np.float32([1]), fast_math=fast_math)
    np.testing.assert_array_equal(np.concatenate([*found.values()]), [np.nan] * 4 if fast_math else [1, 4, 0, 1])


def test_powers_that_are_whole_numbers_are_exact():
    x, y = (grid.ravel() for grid in np.meshgrid(np.float32([2, 4, 8, 0.5]), np.arange(-20, 21, dtype=np.float32)))
    found = evaluate(["fast::pow(x, y)", "precise::pow(x, y)"], "float", x=x, y=y)
    for powers in found.values():
        assert np.array_equal(powers, x.astype(np.float64) ** y)


IRREGULAR = """
template <class T> T exponent_of(T x) { int e; frexp(x, e); return T(e); }
template <class T> T mantissa_of(T x) { int e; return frexp(x, e); }
template <class T> T whole_of(T x) { T w; modf(x, w); return w; }
template <class T> T fraction_of(T x) { T w; return modf(x, w); }
template <class T> T sine_of(T x) { T c; return sincos(x, c); }
template <class T> T cosine_of(T x) { T c; sincos(x, c); return c; }
"""


@pytest.mark.parametrize("kind", ["float", "half"])
def test_functions_that_take_numbers_apart(kind):
    x = all_halves() if kind == "half" else np.concatenate([floats(5, 8000), SPECIAL])
    random = np.random.default_rng(6)
    y = np.where(random.random(len(x)) < 0.1, x, random.permutation(x))
    k = random.integers(-300, 300, len(x), np.int32) // random.choice(np.int32([1, 10]), len(x))
    k[:2] = np.iinfo(np.int32).min, np.iinfo(np.int32).max
    wide = x.astype(np.float64)
    expected = {
        "exponent_of(x)": (np.frexp(wide)[1].astype(np.float64), 0),
        "mantissa_of(x)": (np.frexp(wide)[0], 0),
        "whole_of(x)": (np.modf(wide)[1], 0),
        "fraction_of(x)": (np.modf(wide)[0], 0),
        "sine_of(x)": (np.sin(wide), 4),
        "cosine_of(x)": (np.cos(wide), 4),
        "ldexp(x, k)": (np.ldexp(wide, k), ROUNDED),
        "fract(x)": (np.minimum(wide - np.floor(wide), 1 - np.float64(np.finfo(x.dtype).epsneg)), ROUNDED),
        "nextafter(x, y)": (np.nextafter(x, y).astype(np.float64), 0),
        "isnormal(float(x)) ? ilogb(x) : 0": (np.where(np.isfinite(x) & (x != 0), np.frexp(wide)[1] - 1.0, 0), 0),
    }
    found = evaluate(expected, kind, header=IRREGULAR, x=x, y=y, k=k, fast_math=False)
    for expression, (exact, bound) in expected.items():
        assert np.max(ulps(found[expression], exact)) <= bound, expression


def test_half_fma_rounds_once():
    random = np.random.default_rng(7)
    x, y = ((1 + random.integers(0, 64, 3000) / 64).astype(np.float16) for _ in "xy")  # Many products are ties.
    z = random.choice(np.float16([2**-24, -(2**-24), 0, 0.37, -1000]), len(x))
    (found,) = evaluate(["fma(x, y, z)"], "half", x=x, y=y, z=z).values()
    exact = [Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)) for a, b, c in zip(x, y, z, strict=True)]
    assert all(Fraction(float(value)) == value for value in exact)
    assert np.array_equal(found, np.float64([float(value) for value in exact]).astype(np.float16))
    assert not np.array_equal(found, (np.float32(x) * np.float32(y) + np.float32(z)).astype(np.float16))


def test_float_fma_does_not_round_its_product():
    x = np.float32([1 + 2**-23])
    assert evaluate(["fma(x, x, -(1 + 0x1p-22f))"], "float", x=x).popitem()[1] == 2.0**-46
