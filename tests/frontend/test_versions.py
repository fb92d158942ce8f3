"""A source for an older version of the language cannot use what came later, and may take those names for itself."""

import pytest
from sources import refusal, unit_of

from metalloid import frontend

# The source, the first version that accepts it, and the one before.
CASES = [
    ("long g(long a) { return a; }", "2.2", "2.1"),
    ('[[host_name("a")]] kernel void k() {}', "2.2", "2.1"),
    ("void g(simdgroup_float8x8 m) {}", "2.3", "2.2"),
    ("void g(device atomic_float* a) {}", "3.0", "2.4"),
    ("float g(bfloat b) { return b; }", "3.1", "3.0"),
    ("float g() { return 1.0bf; }", "3.1", "3.0"),
    ("uint position [[thread_position_in_grid]];", "3.1", "3.0"),
    ("device int* constant p [[buffer(0)]];", "3.2", "3.1"),
    ("int g(int a) { int b[1] = {a}; return [=] { return b[0]; }(); }", "3.2", "3.1"),
    ('void g() { os_log_default.log("a"); }', "3.2", "3.1"),
    ("void g(device atomic_int* a) { atomic_load_explicit(a, memory_order_acquire); }", "4.1", "4.0"),
    ("void g(int a) { new (&a) int(1); }", "4.1", "4.0"),
]


@pytest.mark.parametrize(("source", "since", "before"), CASES, ids=[case[0][:40] for case in CASES])
def test_a_feature_starts_with_its_version(source, since, before):
    frontend.survey(unit_of(source, std=f"metal{since}"))
    assert f"needs Metal {since} or later" in refusal(source, std=f"metal{before}")[0].message


def test_a_later_name_is_free_for_the_source():
    source = """
        #if !defined(__HAVE_BFLOAT__)
        struct bfloat { ushort bits; };
        #endif
        static_assert(__METAL_VERSION__ == 240 && __METAL_MACOS__);
        kernel void k(device bfloat* b) { int a[1]{}; b->bits = a[0]; }"""
    signature = frontend.translate(unit_of(source, std="macos-metal2.4"), "k", {}).signature
    assert (signature.parameters[0].type, signature.parameters[0].data.kind) == ("device bfloat*", "struct")


def test_methods_are_for_thread_objects_until_they_became_generic():
    source = "struct S { int a; int get() const { return a; } }; int g(device S* s) { return s->get(); }"
    frontend.survey(unit_of(source, std="metal4.1"))
    assert "'get' needs the qualifier 'device'" in refusal(source, std="metal4.0")[0].message
