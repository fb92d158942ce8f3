"""Integer functions against Python's unbounded integers."""

import itertools

import numpy as np
import pytest

from tests.stdlib.harness import DTYPES, evaluate


def operands(dtype):
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, limits.max, limits.max // 2 + 1, limits.min, limits.min + 1], dtype)
    corners = np.array([*itertools.product([*edges, ~edges[0]], repeat=3)], dtype)
    random = np.random.default_rng(0)
    anything = random.integers(limits.min, limits.max, (1000, 3), dtype, endpoint=True)
    anything >>= random.integers(0, limits.bits, anything.shape, dtype) * random.integers(0, 2, anything.shape, dtype)
    return np.concatenate([corners, anything]).T


def oracles(limits):
    width = limits.bits

    def digits(x):
        return f"{x % (1 << width):0{width}b}"

    def saturated(x):
        return min(max(x, limits.min), limits.max)

    def extracted(x, offset, bits):
        field = (x >> offset) % (1 << bits)
        return field - (1 << bits) if limits.min and bits and field >> (bits - 1) else field

    def inserted(base, insert, offset, bits):
        mask = ((1 << bits) - 1) << offset
        return base & ~mask | insert << offset & mask

    return {
        "abs(x)": lambda x, **_: abs(x),
        "absdiff(x, y)": lambda x, y, **_: abs(x - y),
        "addsat(x, y)": lambda x, y, **_: saturated(x + y),
        "subsat(x, y)": lambda x, y, **_: saturated(x - y),
        "madsat(x, y, z)": lambda x, y, z, **_: saturated(x * y + z),
        "hadd(x, y)": lambda x, y, **_: (x + y) >> 1,
        "rhadd(x, y)": lambda x, y, **_: (x + y + 1) >> 1,
        "mulhi(x, y)": lambda x, y, **_: x * y >> width,
        "madhi(x, y, z)": lambda x, y, z, **_: (x * y >> width) + z,
        "min(x, y)": lambda x, y, **_: min(x, y),
        "max(x, y)": lambda x, y, **_: max(x, y),
        "min3(x, y, z)": lambda x, y, z, **_: min(x, y, z),
        "max3(x, y, z)": lambda x, y, z, **_: max(x, y, z),
        "median3(x, y, z)": lambda x, y, z, **_: sorted([x, y, z])[1],
        "clamp(x, min(y, z), max(y, z))": lambda x, y, z, **_: sorted([x, y, z])[1],
        "clz(x)": lambda x, **_: width - len(digits(x).lstrip("0")),
        "ctz(x)": lambda x, **_: width - len(digits(x).rstrip("0")),
        "popcount(x)": lambda x, **_: digits(x).count("1"),
        "reverse_bits(x)": lambda x, **_: int(digits(x)[::-1], 2),
        "rotate(x, y)": lambda x, y, **_: int(digits(x)[y % width :] + digits(x)[: y % width], 2),
        "extract_bits(x, offset, bits)": lambda x, offset, bits, **_: extracted(x, offset, bits),
        "insert_bits(x, y, offset, bits)": lambda x, y, offset, bits, **_: inserted(x, y, offset, bits),
        "select(x, y, z > 1)": lambda x, y, z, **_: y if z > 1 else x,
    }


@pytest.mark.parametrize("kind", ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "short2"])
def test_integer_functions(kind):
    limits = np.iinfo(DTYPES[kind.rstrip("2")])
    x, y, z = operands(limits.dtype)
    random = np.random.default_rng(1)
    bits = random.integers(0, limits.bits, len(x), np.uint32, endpoint=True)
    offset = random.integers(0, limits.bits - bits, None, np.uint32, endpoint=True)
    inputs = {"x": x, "y": y, "z": z, "offset": offset, "bits": bits}
    rows = [dict(zip(inputs, map(int, row), strict=True)) for row in zip(*inputs.values(), strict=True)]
    if kind.endswith("2"):
        inputs |= {name: np.stack([inputs[name][::-1], inputs[name]], axis=1) for name in "xyz"}
    found = evaluate(oracles(limits), kind, **inputs)
    for expression, oracle in oracles(limits).items():
        wrapped = [(oracle(**row) - limits.min) % (1 << limits.bits) + limits.min for row in rows]
        assert found[expression].reshape(len(x), -1)[:, -1].tolist() == wrapped, expression


def test_products_of_24_bits():
    x, y, z = np.random.default_rng(2).integers(-(1 << 23), 1 << 23, (3, 200), np.int32)
    found = evaluate(["mul24(x, y)", "mad24(int2(x), y, z).y"], "int", x=x, y=y, z=z)
    np.testing.assert_array_equal([*found.values()], [x * y, x * y + z])


def test_interleaving():
    x, y = np.random.default_rng(3).integers(0, 1 << 32, (2, 200), np.uint32)
    expected = {}
    for kind, width in (("uchar", 8), ("ushort", 16), ("uint", 32)):
        woven = sum(
            (np.uint64(x >> bit & 1) + 2 * np.uint64(y >> bit & 1)) << np.uint64(2 * bit) for bit in range(width)
        )
        expected[f"interleave({kind}(x), {kind}(y))"] = woven
        expected[f"deinterleave(interleave({kind}2(x, y))).x"] = x & (1 << width) - 1
        expected[f"deinterleave(interleave({kind}2(x, y))).y"] = y & (1 << width) - 1
    found = evaluate(expected, "ulong", x=x, y=y)
    for expression, exact in expected.items():
        np.testing.assert_array_equal(found[expression], exact, expression)
