"""Valid Metal that Clang refuses or misreads, until the front end has repaired it."""

import numpy as np
import pytest

import metalloid
from metalloid.frontend import repairs
from tests.frontend.sources import HEADER, refusal


def ints(body: str, before: str = "", count: int = 4) -> list[int]:
    kernel = metalloid.compile(f"{HEADER}{before} kernel void k(device int* out) {{ {body} }}").kernel("k")
    kernel(out := np.zeros(count, np.int32), grid=1)
    return out.tolist()


@pytest.mark.parametrize("rule", repairs.RULES, ids=lambda rule: rule.mend.__name__)
def test_each_rule_is_needed_by_its_example(rule, monkeypatch):
    def stored(source):
        metalloid.compile(source).kernel("k")(out := np.zeros(2, np.int32), grid=1)
        return out[0]

    assert stored(rule.example) == 1
    monkeypatch.setattr(repairs, "RULES", [other for other in repairs.RULES if other is not rule])
    try:
        assert stored(f"{rule.example} // without the rule") != 1
    except metalloid.CompileError as error:
        assert error.diagnostics[0].line == 1


BINARY = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]
TESTS = ["==", "!=", "<", ">", "<=", ">=", "&&", "||"]
STATEMENTS = [
    *(f"v.xy = {left} {op} {right}" for op in BINARY for left, right in [("v.xy", "(v.zw)"), ("9", "p->wz")]),
    *(
        f"{left} {op}= {right}"
        for op in BINARY
        for left, right in [("v.yx", "v.zw"), ("p->g", "2"), ("v.xz", "int2(3)")]
    ),
    *(f"v.xy = int2(v.xz {op} v.zz)" for op in TESTS),
    *("v.xy = -v.zw", "v.xy = ~v.zw", "v.xy = int2(!v.zw)", "v.zw = v.xy++", "v.zw = --v.yx", "v.r++"),
    "int i = 0; p[i++].xy += int2(1, 2); v.w = i",
]
OWN_OPERATORS = "struct S {};" + "".join(
    [
        *(f"S operator{op}(S, S);" for op in [*BINARY, *TESTS, *(f"{op}=" for op in BINARY)]),
        *(f"S operator{op}(S);" for op in ["-", "~", "!", "++", "--"]),
        "S operator++(S, int);",
    ]
)


def test_swizzles_in_a_template_mean_the_same_beside_the_sources_own_operators():
    steps = "".join(f"{{ V v(25, 14, 3, 2); thread V* p = &v; {each}; *out++ = v; }}\n" for each in STATEMENTS)
    template = f"template <class V> void f(device V* out) {{ {steps} }}"
    plain = ints(f"using V = int4; device V* out = (device V*)all; {steps}".join(["auto all = out; {", "}"]), "", 400)
    assert plain[:8] == [28, 16, 3, 2, 11, 12, 3, 2]
    assert ints("n::f((device int4*)out);", f"{OWN_OPERATORS} namespace n {{ {template} }}", 400) == plain


@pytest.mark.parametrize(
    "body",
    [
        "threadgroup int s[4], *p, &r = s[1], one = min(1, 7); p = s + 1; *p = 6; *out = r + one;",
        "threadgroup int *p, s[4], (*q)[2], *const z = s; p = z + 3; q = decltype(q)(s); *p = 7; *out = q[1][1];",
        "threadgroup array<int, 2> a, *p = &a; a[1] = 7; *out = (*p)[1];",
        "threadgroup int2 w = vec<int, 2>(1, 7), other; *out = w.y;",
        "typedef threadgroup int Shared; Shared s[2], *p = s; *p = 7; *out = *s;",
        "volatile threadgroup int b[2], *c = b; *c = 7; *out = *b;",
    ],
)
def test_pointers_beside_threadgroup_variables(body):
    assert ints(body, count=1) == [7]


def test_a_pointer_beside_a_threadgroup_array_is_each_threads_own():
    source = """kernel void k(device int* out, uint t [[thread_index_in_threadgroup]]) {
        threadgroup int s[64], *mine; mine = s + t; *mine = t;
        metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
        out[t] = *mine;
    }"""
    assert metalloid.compile(source).kernel("k").check(out := np.zeros(64, np.int32), grid=64, threadgroup=64).ok
    assert out.tolist() == list(range(64))


MEMBERS = "{ char c; int4 v; packed_half3 h[2]; float2x2 m; }"


@pytest.mark.parametrize(
    "declaration",
    [
        f"struct __attribute__((packed)) S {MEMBERS};",
        f"struct [[gnu::packed]] S {MEMBERS};",
        f"typedef struct {MEMBERS} __attribute__((__packed__)) S;",
        f"template <class T> struct [[gnu::packed]] G {MEMBERS.replace('int4', 'vec<T, 4>')}; using S = G<int>;",
        f"\n#pragma pack(push, 1)\nstruct S {MEMBERS};\n#pragma pack(pop)\n",
    ],
)
def test_packed_structs(declaration):
    body = "S copy = s[i]; copy.v[i] = sizeof(S); s[i].v += copy.v; s[i].m = s[i].m * 2; s[i].h[1] = s[i].h[0].zyx;"
    source = f"{HEADER}{declaration} kernel void k(device S* s, uint i [[thread_position_in_grid]]) {{ {body} }}"
    kernel = metalloid.compile(source).kernel("k")
    dtype = np.dtype([("c", "i1"), ("v", "i4", 4), ("h", "f2", (2, 3)), ("m", "f4", (2, 2))])
    assert [member.offset for member in kernel.parameters[0].members] == [0, 1, 17, 23, 29]
    for run in kernel, kernel.check:
        s = np.zeros(4, dtype)
        s["v"], s["h"][:, 0], s["m"] = 1, (1, 2, 3), 3
        assert getattr(run(s, grid=4), "ok", True)
        assert (s["v"] == 2 + 44 * np.eye(4)).all()
        assert (s["h"][:, 1] == (3, 2, 1)).all()
        assert (s["m"] == 6).all()


def test_aligned_members():
    before = """struct __attribute__((packed, aligned(4))) A { char c; float2 v; };
        struct __attribute__((packed)) B { char c; float4 v __attribute__((aligned(2))); };
        struct C { char c; float2 v [[gnu::aligned(32), id(4)]]; };"""
    assert ints("*(device int4*)out = int4(sizeof(A), sizeof(B), offsetof(C, v), alignof(B));", before) == [
        12,
        18,
        32,
        2,
    ]


@pytest.mark.parametrize("space", ["\u00a0", "\u2003", "\u202f", "\u3000"])
def test_unicode_spaces_are_spaces(space):
    assert ints("device int* p = out; *p = SEVEN;".replace(" ", space), f"\n#define{space}SEVEN 7\n", 1) == [7]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("kernel void k(device\u200b int* p) {}", "U+200B (zero width space)"),
        ("constant int a = 2 \u2212 1;", "U+2212 (minus sign)"),
        ("\n#include \u201cmine.h\u201d\n", "U+201C (left double quotation mark)"),
        ("\ufeffkernel void k() {}", "U+FEFF"),
    ],
)
def test_other_pasted_characters_are_named(text, named):
    assert named in refusal(text)[0].message


def test_an_int8_is_promoted_where_a_char_is_not():
    body = """out[0] = abs(int8_t(-128)); out[1] = abs(char(-128)); out[2] = sizeof(max(int8_t(1), int8_t(2)));
        out[3] = sizeof(min(vec<int8_t, 2>(1), vec<int8_t, 2>(2)));"""
    assert ints(body) == [128, -128, 4, 2]
    body = """out[0] = popcount(int8_t(-1)); out[1] = popcount(vec<int8_t, 2>(-1)).x;
        out[2] = addsat(int8_t(100), int8_t(100)); out[3] = addsat(char(100), char(100));"""
    assert ints(body) == [32, 8, 200, 127]


@pytest.mark.parametrize("arguments", ["BYTES", "push, BYTES"])
def test_a_macro_in_a_pragma_of_packing_is_refused(arguments):
    (error,) = refusal(f"\n#define BYTES 1\n#pragma pack({arguments})\nkernel void k() {{}}")
    assert "a number, and no macro" in error.message


def test_nameless_members_of_a_packed_struct():
    declaration = "struct __attribute__((packed)) S {{ char c; {} {{ float4 v; char d; }}; }};"
    assert ints("*out = sizeof(S);", declaration.format("union"), 1) == [17]
    (error,) = refusal(declaration.format("struct") + "kernel void k(device int* out) { *out = sizeof(S); }")
    assert "name the member" in error.message
