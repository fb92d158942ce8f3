"""Every way to run a kernel on the CPU gives the same bits, and they are the right ones."""

import io
import os

import numpy as np
import pytest

import metalloid
from tests.debug.tracing import replayed

HEAD = "#include <metal_stdlib>\nusing namespace metal;\n"
ON_CPU = os.environ.get("METALLOID_TEST_DEVICE", "cpu") == "cpu"
TINY = np.uint32([1, 0x80000001, 0x007FFFFF, 0x80400000]).view(np.float32)


@pytest.fixture
def in_every_mode(tmp_path):
    def run(source, out, *inputs, **sizes):
        """Gives the output, whose bits all modes must agree on."""
        library = metalloid.compile(HEAD + source)
        kernel, results = library.kernel("k"), {}
        modes = {"plain": kernel, "unguarded": library.kernel("k", guards=False)}
        if ON_CPU:
            metalloid.compile(HEAD + source).save(saved := io.BytesIO())
            (tmp_path / "k.mtllib").write_bytes(saved.getvalue())
            modes |= {"checked": kernel.check, "profiled": kernel.profile}
            modes["saved"] = metalloid.load(tmp_path / "k.mtllib").kernel("k")
        for name, mode in modes.items():
            mode(results.setdefault(name, out.copy()), *inputs, **sizes)
        if ON_CPU:
            trace = kernel.trace(results.setdefault("traced", out.copy()), *inputs, **sizes)
            results["replayed"] = np.frombuffer(replayed(trace, kernel.parameters[0].name), np.uint8)
        assert [name for name, each in results.items() if each.tobytes() != results["plain"].tobytes()] == []
        return results["plain"]

    return run


def test_a_product_is_fused_into_its_only_sum(in_every_mode):
    source = """
        float twice(float x) { return x + x; }
        kernel void k(device float4* out, device const float4* x, uint i [[thread_position_in_grid]]) {
            float4 a = x[3 * i], b = x[3 * i + 1], c = x[3 * i + 2];
            out[4 * i] = a * b - c;
            float4 product = a * b;
            float4 total = c;
            total -= product;
            out[4 * i + 1] = -total;
            float table[2] = {1.1f, 1.3f}, folded = 0;
            for (int j = 0; j < 2; ++j) folded = table[j] * sqrt(float(2 << j)) - 2.6f;
            out[4 * i + 2] = float4(a.x * b.x - c.x, -(a.y * b.y) + c.y, folded, exp(a.w) - b.w);
            out[4 * i + 3] = float4(dot(a, b), mix(a.x, b.x, c.x), twice(a.x * b.x) - c.x, half(a.x) * half(b.x) - 1);
        }"""
    x = np.random.default_rng(0).random((64, 3, 4), np.float32)
    x[:, 2] = x[:, 0] * x[:, 1]
    out = in_every_mode(source, np.zeros((64, 4, 4), np.float32), x, grid=64)
    rounded_away = np.float32(np.float64(x[:, 0]) * x[:, 1] - x[:, 2])
    assert rounded_away.any()
    assert (out[:, 0] == rounded_away).all() and (out[:, 1] == rounded_away).all()
    assert (out[:, 2, :2] == rounded_away[:, :2] * [1, -1]).all()
    assert (out[:, 2, 2] == np.float32(2 * np.float64(np.float32(1.3)) - np.float32(2.6))).all()


@pytest.mark.skipif(not ON_CPU, reason="NVIDIA's compiler fuses more")
def test_a_product_with_two_uses_or_past_a_branch_is_rounded(in_every_mode):
    source = """
        kernel void k(device float* out, device const float* x, uint i [[thread_position_in_grid]]) {
            float shared = x[2 * i] * x[2 * i + 1], early = x[2 * i + 1] * x[2 * i];
            out[2 * i] = shared - shared;
            if (i < 100) out[2 * i + 1] = early - shared;
        }"""
    x = np.random.default_rng(1).random((64, 2), np.float32)
    assert not in_every_mode(source, np.ones_like(x), x, grid=64).any()


@pytest.mark.parametrize(
    "expression",
    [
        "x * 1.0f",
        "-(x / -1.0f)",
        "x - 0.0f",
        "x * (i < 100 ? 1.0f : 2.0f)",
        "x * ones[i / 100]",
        "product(x)",
        "float(bfloat(x) * bfloat(1))",
        "copysign(product(1e-40f) * 2, x)",
        "copysign(ceil(1e-40f) + sqrt(1e-40f) + fma(1e-40f, 1e30f, 0.0f), x)",
        "copysign(fma(1e-20f, 1e-20f, 0.0f), x)",
        "fma(x, 1.0f, -0.0f)",
        "fma(x, ones[i / 100], -0.0f)",
        "fma(0.0f, -1.0f, x)",
        "-fma(1e-38f, -1e-45f, -x)",
        "fma(x, 1.0f, -0.0f) * ones[i / 100]",
        "copysign(dot(float2(1e-20f), float2(1e-20f)), x)",
    ],
)
def test_arithmetic_flushes_denormals_with_any_constant(in_every_mode, expression):
    source = f"""
        constant float ones[] = {{1, 1}};
        float product(float x) {{ float factors[1] = {{1}}; for (float each : factors) x *= each; return x; }}
        kernel void k(device float* out, device const float* in, uint i [[thread_position_in_grid]]) {{
            float x = in[i];
            out[i] = {expression};
        }}"""
    tiny = TINY[[0, 1, 3]]
    assert (
        in_every_mode(source, np.ones(3, np.float32), tiny, grid=3).tobytes() == np.copysign(tiny * 0, tiny).tobytes()
    )


@pytest.mark.parametrize("name", ["float", "half", "float2"])
def test_the_sign_of_a_nan_is_copied_and_then_negated(in_every_mode, name):
    source = f"""kernel void k(device {name}* out, device const {name}* x, uint i [[thread_position_in_grid]]) {{
        out[i] = -copysign({name}(1), x[i]);
    }}"""
    x = np.array([np.nan, -np.nan, 2, -2] * 2, np.float16 if name == "half" else np.float32)
    assert in_every_mode(source, np.zeros_like(x), x, grid=4)[:4].tolist() == [-1, 1, -1, 1]


def test_copies_and_bits_keep_denormals(in_every_mode):
    source = """
        kernel void k(device uint* out, device const float* in, uint i [[thread_position_in_grid]]) {
            float x = in[i], one = in[4];
            uint bits = as_type<uint>(x);
            out += 7 * i;
            out[0] = (bits & 0x7fffffff) == 0;
            out[1] = (bits & 0x7f800000) == 0 && (bits << 9) != 0;
            out[2] = as_type<uint>(x < one ? x : one);
            out[3] = as_type<uint>(x < -1.0f ? -1.0f : x);
            out[4] = x == 0;
            out[5] = (as_type<ushort>(bfloat(x)) & 0x7fff) != 0;
            out[6] = as_type<uint>(x * 3) << 1;
        }"""
    out = in_every_mode(source, np.zeros((4, 7), np.uint32), np.append(TINY, np.float32(1)), grid=4)
    assert out.tolist() == [[0, 1, bits, bits, 1, bits & 0x7FFFFFFF > 0x8000, 0] for bits in TINY.view(np.uint32)]


def test_comparisons_take_denormals_for_zero(in_every_mode):
    source = """
        kernel void k(device uint* out, device const uint* in, uint i [[thread_position_in_grid]]) {
            bfloat narrow = ((device const bfloat*)in)[2 * i + 1];
            out[3 * i] = as_type<float>(in[i]) == 0;
            out[3 * i + 1] = !bool(narrow);
            out[3 * i + 2] = as_type<bfloat>(ushort(in[i] >> 16)) == 0.0bf;
        }"""
    assert in_every_mode(source, np.zeros((4, 3), np.uint32), TINY.view(np.uint32), grid=4).all()


@pytest.mark.parametrize("memory", ["threadgroup int s[33];", "device int* s = out + 32;"])
@pytest.mark.parametrize("function", ["simd_sum(lane)", "simd_shuffle_xor(lane, 1)", "simd_any(lane > 3)"])
def test_a_simd_function_orders_memory_even_if_its_result_is_unused(in_every_mode, memory, function):
    source = f"""
        kernel void k(device int* out, uint lane [[thread_index_in_simdgroup]]) {{
            {memory}
            auto mine = s + lane;
            mine[0] = -1;
            {function};
            mine[1] = lane;
            {function};
            out[lane] = mine[0];
        }}"""
    assert in_every_mode(source, np.zeros(65, np.int32), grid=32, threadgroup=32)[:32].tolist() == list(range(-1, 31))


def test_a_reduction_that_counts_on_lock_step_adds_up(in_every_mode):
    source = """
        kernel void k(device int* out, uint t [[thread_index_in_threadgroup]]) {
            threadgroup int s[64];
            s[t] = t;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            for (uint step = 32; step > 0; step /= 2) if (t < step) s[t] += s[t + step];
            if (t == 0) *out = s[0];
        }"""
    assert in_every_mode(source, np.zeros(1, np.int32), grid=64, threadgroup=64) == sum(range(64))


@pytest.mark.skipif(not ON_CPU, reason="a GPU runs SIMD-groups in any order")
def test_simd_groups_read_a_shared_result_before_one_overwrites_it(in_every_mode):
    source = """
        kernel void k(device float* out, uint t [[thread_index_in_threadgroup]]) {
            threadgroup float shared[32];
            if (t < 32) shared[t] = t;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            float top = simd_max(shared[t % 32]), sum = simd_sum(t + top);
            if (t % 32 == 0) shared[t / 32] = sum;
            threadgroup_barrier(mem_flags::mem_threadgroup);
            out[t] = top;
        }"""
    assert (in_every_mode(source, np.zeros(128, np.float32), grid=128, threadgroup=128) == 31).all()


@pytest.mark.skipif(not ON_CPU, reason="a GPU runs SIMD-groups in any order")
@pytest.mark.parametrize("shape", [(96, 1), (12, 8)])
def test_atomics_of_one_threadgroup_come_in_one_order(in_every_mode, shape):
    source = """
        kernel void k(device uint* out, uint t [[thread_index_in_threadgroup]]) {
            device atomic_uint* next = (device atomic_uint*)out;
            for (uint j = 0; j < 2; ++j) out[1 + atomic_fetch_add_explicit(next, 1, memory_order_relaxed)] = t;
            if (t % 3 != 0) out[1 + atomic_fetch_add_explicit(next, 1, memory_order_relaxed)] = t;
            else out[1 + atomic_fetch_add_explicit(next, 1, memory_order_relaxed)] = t;
        }"""
    out = in_every_mode(source, np.zeros(1 + 3 * 96, np.uint32), grid=shape, threadgroup=shape)
    assert sorted(out[1:]) == sorted([*range(96)] * 3)


@pytest.mark.parametrize(("name", "dtype"), [("int", np.int32), ("ulong", np.uint64)])
def test_an_integer_is_rounded_to_a_bfloat_once(in_every_mode, name, dtype):
    source = f"""
        kernel void k(device float* out, device const {name}* in, uint i [[thread_position_in_grid]]) {{
            out[i] = bfloat(in[i]);
        }}"""
    sign = -1 if name == "int" else 1 << 30
    tie, step = (1 << 25) + (1 << 17), 1 << 18
    numbers = np.array([tie + 1, tie, tie + step - 1, 257, sign * tie + np.sign(sign), sign * tie], dtype)
    rounded = [(1 << 25) + step, 1 << 25, (1 << 25) + step, 256, sign * ((1 << 25) + step), sign << 25]
    assert in_every_mode(source, np.zeros(6, np.float32), numbers, grid=6).tolist() == rounded


def test_the_exponent_of_a_denormal_bfloat_is_zero(in_every_mode):
    source = """kernel void k(device int* out, device const bfloat* x, uint i [[thread_position_in_grid]]) {
        bfloat value = x[i];
        if (out[i]) value -= value;
        out[i] = (as_type<ushort>(value) & 0x7f80) != 0 ? 5 : 7;
    }"""
    bits = np.uint16([0, 1, 0x807F, 0x0080])
    assert in_every_mode(source, np.zeros(4, np.int32), bits, grid=4).tolist() == [7, 7, 7, 5]


@pytest.mark.parametrize(("name", "alignment"), [("bfloat", 1), ("half", 1), ("float", 1), ("float", 2)])
def test_the_bytes_of_a_converted_number(in_every_mode, name, alignment):
    source = f"""struct __attribute__((packed, aligned({alignment}))) Record {{ {name} number; short rest; }};
    kernel void k(device uchar* out, uint i [[thread_position_in_grid]]) {{
        ((device Record*)out)[i] = Record{{{name}(char(i * 3)), 0}};
    }}"""
    numbers = np.arange(32, dtype=np.float16 if name == "half" else np.float32) * 3
    expected = numbers.view(np.uint8).reshape(32, -1)[:, 2 * (name == "bfloat") :]
    stored = in_every_mode(source, np.zeros((32, expected.shape[1] + 2), np.uint8), grid=32)
    np.testing.assert_array_equal(stored[:, :-2], expected)
