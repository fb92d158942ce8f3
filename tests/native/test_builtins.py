"""The support routines, against NumPy and exact arithmetic."""

import random
from fractions import Fraction

import numpy as np
from entries import launcher, run

from metalloid.backends.cpu.machine import MACHINES, host_machine

# The oldest machine that the host can run, so that no instruction stands in for a routine.
MACHINE = next(machine for machine in MACHINES.values() if machine.triple == host_machine().triple)
C_TYPES = {"float16": "_Float16", "float32": "float", "float64": "double", "uint16": "__bf16", "int32": "int"}
C_TYPES["void128"] = "unsigned __int128"


def apply(function, result_type, *operands):
    result = np.zeros(len(operands[0]), result_type)
    returned, *types = (C_TYPES[array.dtype.name] for array in (result, *operands))
    arguments = ", ".join(f"BUFFER({name}, {number})[group]" for number, name in enumerate(types, 1))
    body = f"{returned} {function}({', '.join(types)}); BUFFER({returned}, 0)[group] = {function}({arguments});"
    assert run(launcher(body, machine=MACHINE), len(result), result, *operands) is None
    return result


def assert_same(actual, expected):
    bits = f"u{actual.itemsize}"
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), ~numbers)
    np.testing.assert_array_equal(actual[numbers].view(bits), expected[numbers].view(bits))


def flushed(values):
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, np.copysign(np.float32(0), values), values)


def any_floats(seed, count=100_000):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 2**32, count, np.uint32).view(np.float32)
    values[:400] = rng.choice(np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan], np.float32), 400)
    return flushed(values)


HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)


def around_ties(dtype):
    steps = np.append(HALVES[:0x7C00].astype(dtype), dtype(65536))
    ties = (steps[1:] + steps[:-1]) / 2
    return np.concatenate([steps, ties, -ties, np.nextafter(ties, dtype(0)), np.nextafter(ties, dtype(np.inf))])


@np.errstate(all="ignore")
def test_half_conversions():
    assert_same(apply("__extendhfsf2", np.float32, HALVES), HALVES.astype(np.float32))
    floats, doubles = np.concatenate([around_ties(np.float32), any_floats(1)]), around_ties(np.float64)
    assert_same(apply("__truncsfhf2", np.float16, floats), floats.astype(np.float16))
    assert_same(apply("__truncdfhf2", np.float16, doubles), doubles.astype(np.float16))


@np.errstate(all="ignore")
def test_bfloat_rounds_to_nearest_even():
    floats = np.concatenate([any_floats(2), ((np.arange(0x80, 0x7F80, dtype=np.uint32) << 16) + 0x8000).view("f4")])
    fraction, exponent = np.frexp(floats.astype(np.float64))
    expected = np.ldexp(np.rint(fraction * 256) / 256, exponent).astype(np.float32)
    assert_same((apply("__truncsfbf2", np.uint16, floats).astype(np.uint32) << 16).view(np.float32), expected)


@np.errstate(all="ignore")
def test_fmod_and_ldexp():
    x, y = any_floats(3), any_floats(4)
    assert_same(apply("fmodf", np.float32, x, y), flushed(np.fmod(x, y)))
    exponents = np.random.default_rng(5).integers(-400, 400, len(x), np.int32)
    assert_same(apply("ldexpf", np.float32, x, exponents), flushed(np.ldexp(x, exponents)))


def test_fma_rounds_once():
    # The product is just under half a unit in the last place of an odd number, and a double cannot tell.
    a, b, c = (np.array([value], np.float32) for value in (1 + 2**-20, 2**-24 - 2**-44, 1 + 2**-23))
    assert apply("fmaf", np.float32, a, b, c) == c != (a.astype(float) * b + c).astype(np.float32)

    a, b, c = np.random.default_rng(6).normal(size=(3, 3000))
    c[::2] = -(a * b)[::2]
    exact = [float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert apply("fma", np.float64, a, b, c).tolist() == exact


def test_wide_division():
    rng = random.Random(7)
    pairs = [[rng.choice((1, -1)) * (rng.getrandbits(rng.randint(1, 126)) + 1) for _ in "ab"] for _ in range(2000)]

    def packed(numbers):
        return np.frombuffer(b"".join((number % 2**128).to_bytes(16, "little") for number in numbers), "V16").copy()

    operations = {
        "__udivti3": lambda a, b: a % 2**128 // (b % 2**128),
        "__umodti3": lambda a, b: a % 2**128 % (b % 2**128),
        "__divti3": lambda a, b: int(Fraction(a, b)),
        "__modti3": lambda a, b: a - b * int(Fraction(a, b)),
    }
    for name, operation in operations.items():
        actual = apply(name, "V16", *map(packed, zip(*pairs, strict=True)))
        assert actual.tobytes() == packed(operation(a, b) for a, b in pairs).tobytes()


def test_memory_routines():
    rng = np.random.default_rng(8)
    rows, spans = rng.integers(0, 256, (2000, 300), np.uint8), rng.integers(0, 150, (2000, 3), np.int32)
    expected = rows.copy()
    for row, (to, start, size) in zip(expected, spans, strict=True):
        row[to : to + size] = row[start : start + size].copy()
        row[size : size + to] = start
    body = """
        u8 *row = BUFFER(u8, 0) + 300 * group;
        int *span = BUFFER(int, 1) + 3 * group;
        __builtin_memmove(row + span[0], row + span[1], span[2]);
        __builtin_memset(row + span[2], span[1], span[0]);
    """
    assert run(launcher(body, machine=MACHINE), len(rows), rows, spans) is None
    np.testing.assert_array_equal(rows, expected)
