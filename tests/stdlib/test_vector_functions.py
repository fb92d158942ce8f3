"""Common, relational, geometric and matrix functions, and which overload a call finds."""

import ml_dtypes
import numpy as np
import pytest

import metalloid
from tests.stdlib.harness import DTYPES, PRELUDE, evaluate, kernel

TOLERANCES = {"float": 2e-5, "half": 2e-2}


def vectors(seed, size, kind="float"):
    return np.random.default_rng(seed).uniform(-2, 2, (100, size)).astype(DTYPES[kind])


def dot(a, b):
    return np.sum(a * b, axis=1, keepdims=True)


def assert_all_close(found, expected, tolerance):
    for expression, exact in expected.items():
        exact = np.broadcast_to(exact, found[expression].shape)
        np.testing.assert_allclose(found[expression], exact, rtol=tolerance, atol=tolerance, err_msg=expression)


@pytest.mark.parametrize(("kind", "size"), [("float", 2), ("float", 3), ("half", 4)])
def test_functions_apply_to_each_component(kind, size):
    inputs = {name: vectors(seed, size, kind) for seed, name in enumerate("abc")}
    a, b, c = (value.astype(np.float64) for value in inputs.values())
    ramp = np.clip((a + 1) / 2, 0, 1)
    expected = {
        "exp(a)": np.exp(a),
        "exp(all_a[i])": np.exp(a),
        "atan2(a, b)": np.arctan2(a, b),
        "pow(abs(a), 2)": a**2,
        "pow(2, all_a[i])": 2**a,
        "fma(a, b, c)": a * b + c,
        "fma(2, all_b[i], c.x)": 2 * b + c[:, :1],
        "clamp(a, 0, 1)": np.clip(a, 0, 1),
        "max(a, 0)": np.maximum(a, 0),
        "max3(a, b, c)": np.max([a, b, c], axis=0),
        "min3(a, b, c)": np.min([a, b, c], axis=0),
        "median3(a, b, c)": np.median([a, b, c], axis=0),
        "fmedian3(a, b, c)": np.median([a, b, c], axis=0),
        "mix(a, b, 0.25)": 0.75 * a + 0.25 * b,
        "step(a, b)": b >= a,
        "step(0.5, b)": b >= 0.5,
        "smoothstep(-1, 1, a)": 3 * ramp**2 - 2 * ramp**3,
        "sign(a)": np.sign(a),
        "ldexp(a, 3)": 8 * a,
        "ilogb(a)": np.frexp(a)[1] - 1,
        "two_results(a)": np.sin(a) + 2 * np.cos(a) + np.modf(a)[0] + 2 * np.trunc(a) + np.add(*np.frexp(a)),
        "select(a, b, c > 0)": np.where(c > 0, b, a),
        "select(a, 1, c.x > 0)": np.where(c[:, :1] > 0, 1, a),
        "select(0.0, 2.0, c > 0)": np.where(c > 0, 2, 0),
        "any(a > 1)": np.any(a > 1, axis=1, keepdims=True),
        "all(a > -1)": np.all(a > -1, axis=1, keepdims=True),
        "not(a > 0)": a <= 0,
    }
    header = """
        template <class T, int N> vec<T, N> two_results(vec<T, N> x) {
            vec<T, N> cosine, whole;
            vec<int, N> exponent;
            vec<T, N> first = sincos(x, cosine) + modf(x, whole) + frexp(x, exponent);
            return first + 2 * cosine + 2 * whole + vec<T, N>(exponent);
        }"""
    assert_all_close(evaluate(expected, f"{kind}{size}", header=header, **inputs), expected, TOLERANCES[kind])


@pytest.mark.parametrize(("kind", "size"), [("float", 2), ("float", 3), ("float", 4), ("half", 3)])
def test_geometric_functions(kind, size):
    inputs = {name: vectors(seed, size, kind) for seed, name in enumerate("abc")}
    a, b, c = (value.astype(np.float64) for value in inputs.values())
    unit_a, unit_b = a / np.sqrt(dot(a, a)), b / np.sqrt(dot(b, b))
    cosine = dot(unit_a, unit_b)
    expected = {
        "dot(a, b)": dot(a, b),
        "dot(all_a[i], 1)": dot(a, 1),
        "length(all_a[i])": np.sqrt(dot(a, a)),
        "length_squared(a)": dot(a, a),
        "distance(a, all_b[i])": np.sqrt(dot(a - b, a - b)),
        "distance_squared(a, b)": dot(a - b, a - b),
        "normalize(a)": unit_a,
        "faceforward(a, b, c)": np.where(dot(c, b) < 0, a, -a),
        "reflect(a, b)": a - 2 * dot(unit_b, a) * unit_b,
        "refract(normalize(a), normalize(b), 0.5)": unit_a / 2 - (cosine + np.sqrt(3 + cosine**2)) / 2 * unit_b,
        "refract(0 * a, normalize(b), 2)": 0,
    }
    if size == 3:
        expected["cross(a, all_b[i])"] = np.cross(a, b)
    if kind == "float":
        for namespace in ("fast", "precise"):
            expected[f"{namespace}::normalize(a) * {namespace}::length(a)"] = a
            expected[f"{namespace}::distance(a, b)"] = np.sqrt(dot(a - b, a - b))
    assert_all_close(evaluate(expected, f"{kind}{size}", **inputs), expected, TOLERANCES[kind])


def test_determinant_and_transpose():
    columns = {name: vectors(seed, 4) for seed, name in enumerate("abcd")}
    m = np.stack([*columns.values()], axis=2).astype(np.float64)
    expected = {
        "determinant(float2x2(a.xy, b.xy))": np.linalg.det(m[:, :2, :2]),
        "determinant(float3x3(a.xyz, b.xyz, c.xyz))": np.linalg.det(m[:, :3, :3]),
        "determinant(float4x4(a, b, c, d))": np.linalg.det(m),
        "transpose(float4x4(a, b, c, d))[3][1]": m[:, 3, 1],
        "transpose(float2x4(a, b))[2][1]": m[:, 2, 1],
        "transpose(float3x2(a.xy, b.xy, c.xy))[1][2]": m[:, 1, 2],
    }
    assert_all_close(evaluate(expected, "float", **columns), expected, 1e-5)


@pytest.mark.parametrize("kind", ["float", "half", "bfloat"])
def test_classes_of_numbers(kind):
    limits = ml_dtypes.finfo(DTYPES[kind])
    values = [0, -0.0, 1, -1, limits.tiny, limits.smallest_subnormal, limits.max, np.inf, -np.inf, np.nan]
    x = np.array(values, DTYPES[kind])
    wide = np.float64(values)
    expected = {
        "isnan(x)": np.isnan(wide),
        "isinf(x)": np.isinf(wide),
        "isfinite(x)": np.isfinite(wide),
        "isnormal(x)": np.isfinite(wide) & (np.abs(wide) >= float(limits.tiny)),
        "signbit(x)": np.signbit(wide),
        "isordered(x, y)": ~np.isnan(wide) & ~np.isnan(wide[::-1]),
        "isunordered(x, y)": np.isnan(wide) | np.isnan(wide[::-1]),
        f"isinf({kind}2(y, x)).y": np.isinf(wide),
        "sign(x) == 0 && (x == 0 || isnan(x))": np.isnan(wide) | (wide == 0) | ((wide == values[5]) & (kind != "half")),
    }
    assert_all_close(evaluate(expected, "bool", x=x, y=x[::-1], fast_math=False), expected, 0)


def test_calls_have_the_types_that_they_have_in_metal():
    types = {
        "exp(h)": "half",
        "exp(b)": "float",
        "abs(b)": "float",
        "fast::exp(h)": "float",
        "pow(h, 2)": "half",
        "max(h, 0)": "half",
        "clamp(f, 0, 1)": "float",
        "max(b, b)": "float",
        "min(s, s)": "short",
        "abs(s)": "short",
        "absdiff(s, s)": "ushort",
        "popcount(s)": "short",
        "select(b, b, true)": "bfloat",
        "mix(half3(h), half3(h), f)": "half3",
        "floor(packed_float3(f))": "float3",
        "isnan(half2(h))": "bool2",
        "simd_sum(s)": "short",
        "max(make_uniform(f), f)": "float",
    }
    checks = "".join(f"static_assert(is_same_v<decltype({call}), {name}>);\n" for call, name in types.items())
    source = f"void f(half h, bfloat b, float f, short s) {{ {checks} }} kernel void k() {{}}"
    assert kernel(source).name == "k"


@pytest.mark.parametrize(
    "statement",
    [
        "max(1u, 2)",
        "max(float2(1), half2(1))",
        "dot(int2(1), int2(1))",
        "precise::tanh(half4(1))",
        "simd_sum(1l)",
        "simd_and(1.0f)",
        "atomic_fetch_max_explicit((device atomic_float*)p, 1.0f, memory_order_relaxed)",
        "simdgroup_half8x8 m; simdgroup_load(m, p)",
    ],
)
def test_calls_that_metal_has_no_function_for_are_refused(statement):
    with pytest.raises(metalloid.CompileError):
        metalloid.compile(f"{PRELUDE} kernel void k(device float* p) {{ {statement}; }}").kernel("k")


def test_kernels_can_add_overloads_through_the_compilers_builtins():
    header = """
        namespace metal {
        METAL_FUNC bfloat tanh(bfloat x) { return bfloat(__metal_tanh(float(x), __METAL_PRECISE_MATH__)); }
        METAL_FUNC bfloat simd_sum(bfloat x) { return bfloat(__metal_simd_sum(float(x))); }
        }
        template <class T> T exp2(T) { return T(-1); }"""
    expected = {
        "tanh(x)": 1,
        "sizeof(tanh(x))": 2,
        "simd_sum(x)": 3200,
        "isnan(__metal_tanh(float(x), __METAL_FAST_MATH__))": 1,
        "__metal_get_thread_index_in_simdgroup(ushort()) + __metal_get_simdgroup_size(ushort())": np.arange(32, 64),
        "exp2(float2(3)).x": 8,
    }
    found = evaluate(expected, "float", header=header, x=np.full(32, 100, ml_dtypes.bfloat16), threadgroup=32)
    assert_all_close(found, expected, 0)


def test_curves_and_their_derivatives():
    t, points = np.float32(np.linspace(0, 1, 9)), [2, -1, 5, 3]
    a, b, c, d = points
    u = np.polynomial.Polynomial([0, 1])
    v = 1 - u

    def hermite(start, end, leaving, arriving):
        return (1 + 2 * u) * v**2 * start + u**2 * (3 - 2 * u) * end + u * v**2 * leaving - u**2 * v * arriving

    curves = {
        ("bezier", 3): v**2 * a + 2 * u * v * b + u**2 * c,
        ("bezier", 4): v**3 * a + 3 * u * v**2 * b + 3 * u**2 * v * c + u**3 * d,
        ("bspline", 3): (v**2 * a + (1 + 2 * u * v) * b + u**2 * c) / 2,
        ("bspline", 4): (v**3 * a + (4 - 6 * u**2 + 3 * u**3) * b + (4 - 6 * v**2 + 3 * v**3) * c + u**3 * d) / 6,
        ("hermite", 4): hermite(a, b, c, d),
        ("catmull_rom", 4): hermite(b, c, (c - a) / 2, (d - b) / 2),
    }
    expected = {
        f"{name}{suffix}(t, {', '.join(f'float2({point})' for point in points[:count])}).y": curve.deriv(order)(t)
        for (name, count), curve in curves.items()
        for order, suffix in enumerate(["", "_derivative", "_second_derivative"])
    }
    for text, found in evaluate(expected, "float", t=t).items():
        np.testing.assert_allclose(found, expected[text], atol=1e-5, err_msg=text)
