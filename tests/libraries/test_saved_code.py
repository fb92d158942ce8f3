"""Whatever runs from source runs saved, with the same bits, although saved code is not made for its threadgroup."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import metalloid
from metalloid.backends.cpu import device as cpu
from metalloid.driver.specialisation import Specialisation

SOURCE = """#include <metal_stdlib>
using namespace metal;
#define PLACE uint t [[thread_index_in_threadgroup]], uint3 size [[threads_per_threadgroup]]
#define MIRRORED(value) shared[t] = value; threadgroup_barrier(mem_flags::mem_threadgroup); \\
    out[t] = shared[size.x * size.y * size.z - 1 - t];

__attribute__((noinline)) uint thrice(uint x) { return 3 * x; }
uint deep(uint n, device uint* in) { return n ? deep(n - 1, in) * in[1] + 1 : in[0]; }
uint roomy(uint n, device uint* in) {
    uint own[2000];
    own[in[2]] = n;
    return n ? roomy(n - 1, in) * in[1] + own[in[2]] / n : in[0];
}

kernel void call(device uint* out, device uint* in, threadgroup uint* shared, PLACE) { MIRRORED(thrice(t)) }
kernel void pointer(device uint* out, device uint* in, threadgroup uint* shared, PLACE) {
    uint (*choices[])(uint) = {thrice, nullptr};
    MIRRORED(choices[in[0]](t))
}
[[visible]] uint tripled(uint x) { return 3 * x; }
kernel void table(device uint* out, device uint* in, visible_function_table<uint(uint)> functions [[buffer(2)]],
                  threadgroup uint* shared, PLACE) { MIRRORED(functions[in[0]](t)) }
kernel void recursion(device uint* out, device uint* in, threadgroup uint* shared, PLACE) {
    MIRRORED(deep(in[3], in) - in[3] + 3 * t)
}
kernel void lanes(device uint* out, device uint* in, threadgroup uint* shared, PLACE) {
    MIRRORED(simd_max(deep(in[3], in)) - in[3] + 3 * t)
}
kernel void frames(device uint* out, device uint* in, threadgroup uint* shared, PLACE) {
    MIRRORED(roomy(in[2], in) - in[2] + 3 * t)
}
kernel void variables(device uint* out, device uint* in, threadgroup uint* shared, PLACE) {
    uint own[20000];
    own[in[2]] = 3 * t;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    MIRRORED(own[in[1] + 4])
}
kernel void rounding(device float* x, texture2d<float> image, uint2 at [[thread_position_in_grid]]) {
    uint i = at.y * 8 + at.x;
    float a = x[i], b = image.sample(sampler(filter::linear), float2(at) * 0.117f).x, sum = a * b - a * a;
    for (uint j = 0; j < at.x; ++j) sum = sum * a + b * j;
    x[i] = sum + sin(a) * float(half(a) * half(b) + half(sum)) + dot(float3(a, b, sum), float3(b, sum, a));
}"""
NAMES = ["call", "pointer", "recursion", "lanes", "frames", "variables"]


def saved(kernels=None, **options):
    file = io.BytesIO()
    metalloid.compile(SOURCE).save(file, kernels, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "calls.mtllib"
    path.write_bytes(saved())
    return path


@pytest.fixture(autouse=True)
def no_own_code_at_hand(monkeypatch):
    monkeypatch.setattr(Specialisation, "is_cached", lambda *_: False)


def check_mirrored(kernel, threadgroup, depth=1000, more=()):
    out = np.zeros(np.prod(threadgroup), np.uint32)
    kernel(out, np.uint32([0, 1, 5, depth]), *more, threadgroups=1, threadgroup=threadgroup, threadgroup_memory=4096)
    assert_array_equal(out, 3 * np.arange(len(out))[::-1])


@pytest.mark.parametrize("threadgroup", [(64,), (5, 3, 7), (1, 1024)], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_calls_and_large_variables_beside_a_barrier(path, name, threadgroup):
    check_mirrored(metalloid.load(path).kernel(name, device="cpu"), threadgroup)


def test_a_table_of_functions_beside_a_barrier(path):
    check_mirrored(metalloid.load(path).kernel("table", device="cpu"), (7, 9), more=[["tripled"]])


def test_without_guards_and_from_a_pickle(path):
    kernel = metalloid.load(path).kernel("recursion", device="cpu", guards=False)
    check_mirrored(pickle.loads(pickle.dumps(kernel)), (9, 9))


def test_for_a_target_with_wider_simd_groups(tmp_path):
    (path := tmp_path / "wide.mtllib").write_bytes(saved("lanes", target="radeon-pro-vega-64"))
    check_mirrored(metalloid.load(path).kernel("lanes", device="cpu", target="radeon-pro-vega-64"), (10, 10))


def test_recursion_ends_where_it_does_from_source(path):
    for library in metalloid.load(path), metalloid.compile(SOURCE):
        check_mirrored(library.kernel("recursion", device="cpu"), (64,), depth=1023)
        with pytest.raises(metalloid.KernelError, match="more than 1024 deep"):
            check_mirrored(library.kernel("recursion", device="cpu"), (64,), depth=1030)


def test_a_lack_of_memory_for_calls_is_not_blamed_on_the_limit_of_depth():
    kernel, out = metalloid.compile(SOURCE).kernel("frames", device="cpu"), np.zeros(1024, np.uint32)
    with pytest.raises(metalloid.KernelError, match=r"memory for only 6\d nested calls: use a smaller threadgroup"):
        kernel(out, np.uint32([0, 1, 100, 0]), grid=1024, threadgroup=1024, threadgroup_memory=4096)


@pytest.mark.parametrize("machines", [None, ["x86-64-v2", "aarch64"]], ids=["this processor", "the oldest"])
def test_the_bits_stay_the_same_when_the_kernel_compiles_its_own_code(tmp_path, monkeypatch, machines):
    (path := tmp_path / "rounding.mtllib").write_bytes(saved("rounding", machines=machines))
    rng = np.random.default_rng(0)
    x, image = rng.standard_normal(64, np.float32), metalloid.Texture(rng.integers(0, 256, (4, 4), np.uint8))
    kernel, results = metalloid.load(path).kernel("rounding", device="cpu"), []
    for seconds in np.inf, 0:
        monkeypatch.setattr(cpu, "GENERIC_SECONDS", seconds)
        kernel(out := x.copy(), textures=[image], grid=(8, 8), threadgroup=(8, 8))
        results.append(out.view(np.uint32))
    assert_array_equal(*results)
