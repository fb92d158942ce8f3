"""The compiler's options and pragmas, as section 1.6 of the specification describes them."""

import io

import ml_dtypes
import numpy as np
import pytest

import metalloid
from metalloid.cli import main
from tests.frontend.sources import HEADER, refusal
from tests.libraries import formats

TANH = HEADER + "kernel void k(device float* x) { x[0] = tanh(x[0]); }"
# The square of this is inexact, so subtracting the rounded square leaves something only if the two are fused.
FACTOR = np.float32(1 + 2**-12 + 2**-20)
ON, OFF, FAST = (f"\n#pragma METAL fp contract({setting})\n" for setting in ("on", "off", "fast"))


def tanh_of_50(library) -> float:
    library.kernel("k")(x := np.float32([50]), grid=1)
    return x[0]


@pytest.mark.parametrize(
    ("options", "is_precise"),
    [
        ({"math_mode": "safe"}, False),
        ({"math_mode": "relaxed", "math_functions": "precise"}, True),
        ({"fast_math": False, "math_functions": "fast"}, False),
        ({"fast_math": False, "math_mode": "relaxed"}, True),
    ],
)
def test_the_mode_and_the_functions_are_two_options_which_a_saved_library_keeps(options, is_precise):
    library = metalloid.compile(TANH, **options)
    library.save(file := io.BytesIO(), kernels=())
    assert file.getvalue()[8] == 2
    for each in library, metalloid.compile(file.getvalue()), metalloid.compile(file.getvalue(), **options):
        np.testing.assert_equal(tanh_of_50(each), 1 if is_precise else np.nan)
    with pytest.raises(metalloid.LibraryError, match="other maths"):
        metalloid.compile(file.getvalue(), math_mode="fast")


@pytest.mark.parametrize("fast_math", [True, False])
def test_a_library_with_no_new_option_keeps_the_first_format(fast_math):
    metalloid.compile(TANH, fast_math=fast_math).save(file := io.BytesIO(), kernels=())
    (module,) = formats.split(file.getvalue())[0]["modules"]
    assert (file.getvalue()[8], module["fast_math"], "options" in module) == (1, fast_math, False)


@pytest.mark.parametrize(
    ("flags", "printed"),
    [
        ("-fmetal-math-fp32-functions=precise -fmetal-math-mode=relaxed", "1."),
        ("-fno-fast-math -ffast-math -ffp-contract=off", "nan"),
        ("-Os -fmodules=all -fmodule-map-file=m -Xclang -fixit -Wmetal-addr-spaces -gpu-family apple9 -N p", "nan"),
        ("-fno-fast-math -dynamiclib -install_name a -ftexture-write-rounding-mode=native", "1."),
    ],
)
def test_flags(tmp_path, capsys, flags, printed):
    (path := tmp_path / "k.metal").write_text(TANH)
    assert main(["run", str(path), "--grid", "1", "--arg", "x=50", *flags.split()]) == 0
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"math_mode": "quick"}, {"max_total_threads_per_threadgroup": 0}])
def test_a_bad_value_is_named(options):
    with pytest.raises(metalloid.Error, match=r"'quick'|unlike 0"):
        metalloid.compile(TANH, **options)


def test_a_kernels_own_limit_of_threads_comes_first():
    source = "kernel void a() {} [[max_total_threads_per_threadgroup(512)]] kernel void b() {}"
    library = metalloid.compile(source, max_total_threads_per_threadgroup=256)
    assert [library.kernel(name).max_total_threads_per_threadgroup for name in "ab"] == [256, 512]


def test_a_prefix_header_is_watched_and_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in 1, 2:
        (tmp_path / "my prefix.h").write_text(f"#define VALUE {value}")
        library = metalloid.compile("kernel void k(device float* x) { *x = VALUE; }", prefix_headers="my prefix.h")
        assert tanh_of_50(library) == value
    library.save(file := io.BytesIO(), kernels=())
    (tmp_path / "my prefix.h").unlink()
    assert tanh_of_50(metalloid.compile(file.getvalue())) == 2
    with pytest.raises(metalloid.CompileError, match=r"'absent\.h' file not found"):
        metalloid.compile(TANH, prefix_headers="absent.h")


FUSIBLE = """
    float2 a = x[0], b = x[1]; float2x2 m(x[0]);
    float scalar = x[0] * x[0]; out[0] = scalar - x[1];
    float2 vector = a * a; out[1] = (vector - b).y;
    vector = a; vector *= a; vector -= b; out[2] = vector.x;
    m = m * x[0]; out[3] = (m - float2x2(x[1]))[1][1];
"""


@pytest.mark.parametrize(
    ("before", "inside", "options", "is_fused"),
    [
        ("", "", {}, True),
        (OFF, "", {}, False),
        ("", OFF, {}, False),
        (f"namespace n {{ {OFF} }}", "", {}, False),
        (f"void f() {{ {OFF} }}", f"{{ {OFF} }}", {}, True),
        (OFF, FAST, {}, True),
        ("", ON, {}, False),
        ("", "\n#pragma METAL fp math_mode(safe)\n", {}, False),
        ('_Pragma("STDC FP_CONTRACT OFF")', "", {}, False),
        ("", "", {"fp_contract": "off"}, False),
        ("", "", {"math_mode": "safe"}, False),
        ("", FAST, {"math_mode": "safe"}, True),
    ],
)
def test_fusion_across_statements(before, inside, options, is_fused):
    source = f"{HEADER}{before} kernel void k(device float* out, constant float* x) {{ {inside} {FUSIBLE} }}"
    kernel = metalloid.compile(source, **options).kernel("k")
    kernel(out := np.ones(4, np.float32), np.float32([FACTOR, FACTOR * FACTOR]), grid=1)
    assert out.any() == is_fused


@pytest.mark.parametrize("type_", ["float", "float2"])
@pytest.mark.parametrize(("before", "options"), [(ON, {}), ("", {"math_mode": "safe"}), (OFF, {})])
def test_fusion_within_a_statement(type_, before, options):
    statements = "r = a * a - b", "r = b + -a * a", "r = b; r -= a * a", "r = (a * a) - b"
    steps = "".join(f"a = *x++; b = *x++; {each}; *out++ = float2(r).y;" for each in statements)
    body = f"{type_} a, b, r; {steps}"
    source = f"{HEADER}{before} kernel void k(device float* out, constant float* x) {{ {body} }}"
    kernel = metalloid.compile(source, **options).kernel("k")
    kernel(out := np.ones(4, np.float32), np.float32([FACTOR, FACTOR * FACTOR] * 4), grid=1)
    assert (out != 0).tolist() == [before != OFF] * 4


@pytest.mark.parametrize("pragma", ["contract(never)", "math_mode(off)", "contraction(off)"])
def test_an_unknown_pragma_of_floating_point_is_refused(pragma):
    (error,) = refusal(f"\n#pragma METAL fp {pragma}\nkernel void k() {{}}")
    assert "contract(off|on|fast)" in error.message


def toward_zero(x, dtype):
    with np.errstate(over="ignore"):
        nearest = x.astype(dtype)
    return np.where(abs(nearest.astype(np.float32)) > abs(x), np.nextafter(nearest, dtype(0)), nearest)


NARROWED = np.float32([0.7, -0.7, 1e6, np.inf, 65519, 1e-7, 0.3, 2])


@pytest.mark.parametrize(("type_", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)])
def test_conversions_toward_zero(type_, dtype):
    source = f"""kernel void k(device float* x, device {type_}* out, uint i [[thread_position_in_grid]]) {{
        out[i] = {type_}(x[i]); out[8 + i] = {type_}2(float2(x[i])).y; out[16] = {type_}(0.7f);
    }}"""
    metalloid.compile(source, conversion_rounding="rtz").kernel("k")(NARROWED, out := np.zeros(17, dtype), grid=8)
    np.testing.assert_array_equal(out, np.resize(toward_zero(NARROWED, dtype), 17))


def test_texture_writes_toward_zero():
    source = """kernel void k(device float* x, texture1d<float, access::write> t, uint i [[thread_position_in_grid]]) {
        t.write(x[i], i);
    }"""
    kernel = metalloid.compile(HEADER + source, texture_write_rounding="rtz").kernel("k")
    kernel(NARROWED, textures=[out := np.zeros(8, np.float16)], grid=8)
    np.testing.assert_array_equal(out, toward_zero(NARROWED, np.float16))
