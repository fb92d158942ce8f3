"""Where Metal and C++ part, the values that a kernel computes are Metal's. Expected values follow the specification."""

import numpy as np
import pytest

from tests.stdlib.harness import DTYPES, evaluate, kernel

HELPERS = """
    struct Where {
        int a[2];
        int space() const thread { return 1; }
        int space() const device { return 2; }
        int space() const threadgroup { return 3; }
        int space() const constant { return 4; }
        threadgroup int& at(int i) threadgroup { return a[i]; }
        int indirectly() const device { return space(); }
    };
    int space(const thread int*) { return 1; }
    int space(const device int*) { return 2; }
    int space(const threadgroup int*) { return 3; }
    int space(constant int*) { return 4; }
    struct Cell {
        int a;
        Cell() thread = default;
        Cell(int a) thread : a(a) {}
        thread Cell& operator=(const thread Cell&) thread = default;
        threadgroup Cell& operator=(const thread Cell&) threadgroup = default;
        threadgroup Cell& operator=(int b) threadgroup { a = -b; return *this; }
    };
    struct Padded { float4 v; float f; };
    struct Tag {};
    struct Derived : Padded { float g; };
    struct Twice final : public Derived { float g; };
    struct Built { float4 v; float f; Built() {} };
    template <class... Bases> struct alignas(16) Joined : Bases... { char g; };
    template <class T> int offset() { T t; return (thread char*)&t.g - (thread char*)&t; }
    int length_of(constant char* text) { int n = 0; while (text[n]) ++n; return n; }
    int twice(int x) { return 2 * x; }
    int negated(int x) { return -x; }
    int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    int digits(float4 v) { return dot(v, float4(1000, 100, 10, 1)); }
    constant Where fixed = {{5, 6}};
    constant float3 axis = normalize(float3(0, 3, 4));
"""

# Statements that leave an int in `r`, and its value. `one` is 1, but the compiler cannot know.
CASES = {
    "methods by address space": (
        "Where w; r = w.space() * 1000 + where->space() * 100 + shared.space() * 10 + fixed.space();",
        1234,
    ),
    "a method calls its own address space's": ("r = where->indirectly();", 2),
    "functions by address space": (
        "int x; r = space(&x) * 1000 + space(where->a) * 100 + space(shared.a) * 10 + space(fixed.a);",
        1234,
    ),
    "a method returns a threadgroup reference": ("shared.at(one) = 7; r = shared.a[1];", 7),
    "defaulted assignment": ("cells[0] = Cell(3); cells[1] = 4; r = 10 * cells[0].a + cells[1].a;", 26),
    "placement new": ("r = (new (&cells[0]) threadgroup Cell(8))->a + *new (&where->a[1]) device int(1);", 9),
    "braces fill with zeros": ("float4 v = {2}; r = digits(v);", 2000),
    "also in an array": ("float4 v[2] = {{2}, {3, 4}}; r = digits(v[0]) + digits(v[one]);", 5400),
    "parentheses repeat": ("float4 v(2), w = 3; r = digits(v) + digits(w);", 5555),
    "a scalar stands for a pair": ("r = digits(float4(float2(1, 2), 3));", 1233),
    "a vector converts by value": ("r = digits(float4(int4(1, 2, 3, 4) * one));", 1234),
    "swizzles write in order": ("float4 v = 0; v.wx = float2(1, 2); v.gb = v.ar; r = digits(v);", 2121),
    "a swizzle is read before it is written": ("float4 v(1, 2, 3, 4); v.xyzw = v.wzyx; r = digits(v);", 4321),
    "nested swizzles": ("float4 v = 0; v.zw.x = 1; v.yx[one] = 2; v.wzyx.xz = float2(3, 4); r = digits(v);", 2413),
    "nested swizzles update": (
        "float4 v = 1; thread float4* p = &v; p->gba[one] += 2; v.zw.g *= 5; (p->yx).x++; r = digits(v);",
        1235,
    ),
    "swizzles update": ("float4 v = 1; v.xz += 2; v.a *= 5; v.yw -= v.yy; r = digits(v);", 3034),
    "an index is evaluated once": ("int n = 0; float4 v[2] = {}; v[n++].xy += 1; r = digits(v[0]) + n;", 1101),
    "vectors step": ("int4 v(1, 2, 3, 4), w = v++; --v; ++v; r = digits(float4(v)) + digits(float4(w));", 3579),
    "an operand may be the target": ("float4 v(1, 2, 3, 4); v *= v.y; v -= v.x; r = digits(v);", 246),
    "a matrix times itself": ("float2x2 m(1, 2, 0, 1); m *= m; r = digits(float4(m[0], m[1]));", 1401),
    "comparisons give true, not -1": ("r = digits(float4(int4(1, 2, 3, 4) > 2 * one));", 11),
    "a pointer to a column": ("device float4* p = &(*matrix)[one]; *p = 3; r = digits(matrix->columns[1]);", 3333),
    "a packed vector leaves its neighbour": (
        "float a[4] = {0, 0, 0, 9}; *(thread packed_float3*)a = float3(1); r = digits(*(thread float4*)a);",
        1119,
    ),
    "a literal is a float": ("r = 0.1 * one == 0.1f && 16777217.0 == 16777216.0;", 1),
    "half rounds at each step": ("half h = 2048 * one; r = h + 1.0h + 1.0h;", 2048),
    "denormals": ("r = 10 * (1e-40 * (one + 1) > 0) + (6e-8h * half(one + 1) > 0);", 1),
    "bfloat rounds to even": ("r = float(bfloat(257.0 * one)) + float(bfloat(259.0 * one));", 516),
    "max of a half and an integer": ("half h = -one; r = max(h, 0) + sizeof(max(h, 0));", 2),
    "small vectors are not promoted": ("uchar2 v = 200 * one; r = (v + v).x + (v << 9).y;", 288),
    "strings": ('r = length_of("metal") + "ab"[one];', 103),
    "the function's name": ("r = length_of(__func__);", 1),
    "a constant that is computed": ("r = rint(10 * axis.z);", 8),
    "function pointers": ("int (*f[])(int) = {twice, negated}; r = f[one](3) + f[one - 1](10);", 17),
    "recursion": ("r = fibonacci(10 * one);", 55),
    "lambdas": ("int n = 1; auto add = [&](auto x) { n += x; }; add(2); add(3.5); r = n;", 6),
    "unions and bit-fields": (
        "union { float f; struct { uint m : 23, e : 8, s : 1; } bits; } u = {-2.0f * one}; r = u.bits.e + u.bits.s;",
        129,
    ),
    "members start after a plain base": ("r = 100 * offset<Derived>() + offset<Joined<Padded, Tag>>();", 3232),
    "but fill the padding of any other": ("r = 100 * offset<Twice>() + offset<Joined<Built>>();", 3620),
    "a derived struct takes braces": ("Derived d{{float4(1), 2}, 3}; r = 10 * d.f + d.g;", 23),
    "an initialised threadgroup variable": ("threadgroup int start = 4 * one; r = start;", 4),
}


@pytest.fixture(scope="module")
def results():
    blocks = "".join(f"{{ int r; {text} out[{row}] = r; }}\n" for row, (text, _) in enumerate(CASES.values()))
    source = f"""{HELPERS}
        kernel void k(device int* out, constant int& one, device Where* where, device float4x4* matrix) {{
            threadgroup Where shared; threadgroup Cell cells[2];
            {blocks}
        }}"""
    out = np.zeros(len(CASES), np.int32)
    kernel(source)(out, 1, np.zeros(2, np.int32), np.zeros(16, np.float32), grid=1)
    return dict(zip(CASES, out.tolist(), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_value(results, case):
    assert results[case] == CASES[case][1]


@pytest.mark.parametrize("kind", ["int", "uint", "long"])
def test_shifts_use_the_low_bits_of_the_count_and_no_division_traps(kind):
    limits = np.iinfo(DTYPES[kind])
    values = np.array([limits.min, limits.max, 0, 1, 31, 32, 33, 64, 65, limits.min // 2, -1 * (limits.min < 0)])
    a, b = (grid.ravel().astype(DTYPES[kind]) for grid in np.meshgrid(values, values))
    found = evaluate(["a << b", "a >> b", "a / b", "a % b", "(a / b) * 0 + 7"], kind, a=a, b=b)
    count = b & (limits.bits - 1)
    assert (found["a << b"] == a << count).all()
    assert (found["a >> b"] == a >> count).all()
    defined = (b != 0) & ((a != limits.min) | (b != -1))
    assert (found["a % b"][defined] == np.fmod(a[defined], b[defined])).all()
    assert (found["a / b"] * b + found["a % b"] == a)[defined].all()
    assert (found["(a / b) * 0 + 7"] == 7).all()


@pytest.mark.parametrize("kind", ["char", "ushort", "int", "uint", "long"])
def test_a_float_becomes_an_integer_towards_zero_and_saturates(kind):
    x = np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.9, -2.9, -0.5, 300, 70000, 3e9, -3e9])
    limits = np.iinfo(DTYPES[kind])
    expected = [0, *(int(min(max(float(value), limits.min), limits.max)) for value in x[1:])]
    for text, found in evaluate(["x", f"{kind}2(float2(x)).y"], kind, x=x).items():
        assert found.tolist() == expected, text
