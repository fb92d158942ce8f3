"""Errors stand at the user's own text, whatever macros, includes and encodings lie between."""

import pytest
from sources import refusal

import metalloid


def test_an_error_is_printed_with_its_line_a_caret_and_the_types_of_metal():
    source = "kernel void k(device half4* p) {\n    constant float* q = p;\n}"
    with pytest.raises(metalloid.CompileError) as caught:
        metalloid.compile(source)
    head, line, caret = str(caught.value).splitlines()[:3]
    assert head.startswith("program_source:2:21: error: ")
    assert "'constant float*' with an lvalue of type 'device half4*'" in head
    assert line.endswith("    constant float* q = p;")
    assert caret.index("^") == line.index("q =")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_places_survive_includes_macros_tabs_and_encodings(tmp_path, line_end):
    folder = tmp_path / "my shaders"
    folder.mkdir()
    lines = [
        "\ufeff#define TWICE(x) ((x) + (x))",
        "float f(float a) {",
        "\t/* größe */ return TWICE(a) * missing;",
        "}",
    ]
    (folder / "helpers.h").write_bytes(line_end.join(lines).encode() + b" // \xff")
    (folder / "main.metal").write_text('#include "helpers.h"\n#define BAD nothing\nfloat g() { return 1.0 + BAD; }')
    with pytest.raises(metalloid.CompileError) as caught:
        metalloid.load(folder / "main.metal")
    assert [(each.file, each.line, each.column) for each in caught.value.diagnostics] == [
        (str(folder / "helpers.h"), 3, lines[2].index("missing") + 1),
        (str(folder / "main.metal"), 3, 26),
    ]


def test_an_error_in_a_template_leads_back_to_its_use():
    error, note = refusal("\ntemplate <class T> T f(T x) { return x.z; }\nfloat2 g(float2 v) { return f(v); }")
    assert (error.line, error.message) == (3, "'float2' has no component 'z'")
    assert (note.line, note.severity, "'f<float2>'" in note.message) == (4, "note", True)


def test_a_missing_namespace_is_suggested():
    with pytest.raises(metalloid.CompileError, match=r"did you mean 'metal::float4x4'\?"):
        metalloid.compile("#include <metal_stdlib>\nfloat4x4 identity();")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("template <int N> struct A { enum { v = A<N + 1>::v }; }; constant int x = A<0>::v;", "maximum depth"),
        ("constexpr int f(int i) { while (true) i ^= 1; return i; } constexpr constant int x = f(0);", "constant expr"),
        ("template <class T> void f(T) { struct W { T a, b; }; f(W{}); } kernel void k() { f(1); }", "without end"),
        ("\n#define A(x) x x x x x x x x\n" + "A(" * 12 + "int;" + ")" * 12, "without end"),
        ("int x = " + "(" * 100_000 + "1" + ")" * 100_000 + ";", "nesting|without end"),
    ],
    ids=["template", "constant", "doubling template", "macro", "brackets"],
)
def test_what_grows_without_end_is_refused(source, message):
    with pytest.raises(metalloid.CompileError, match=message):
        metalloid.compile(source)


def test_an_include_without_end_is_refused(tmp_path):
    (tmp_path / "a.metal").write_text('#include "a.metal"\n#include "a.metal"\n')
    with pytest.raises(metalloid.CompileError, match=r"nested too deeply|without end"):
        metalloid.load(tmp_path / "a.metal")
