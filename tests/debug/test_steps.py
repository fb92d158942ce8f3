"""A thread's lines and variables."""

import numpy as np
import pytest

import metalloid
from metalloid import Pointer
from tests.debug.tracing import Source, history, listed

KINDS = """
struct Light { float3 colour; half power; int ids[2]; };
struct Counter { int total; void add(int step) {
    total += step;  // member
} };
struct Options { uint count; float2 scale; };
template <typename T> T twice(T x, thread int& calls) {
    T y = x + x;  // twice
    calls++;  // calls
    return y;
}
void fill(thread float* to, thread float* last, float start) {
    for (int i = 0; i < 3; i++) to[i] = start + i;  // fill
    *last = start;  // last
}
__attribute__((noinline)) float4 apart(float4 v, thread uint& seen) {
    seen = 7;
    return v.wzyx;
}
int factorial(int n) {
    if (n < 2) return 1;
    int below = factorial(n - 1);  // below
    return n * below;
}
kernel void k(device const float4* in, device float* out, constant Options& options,
    uint id [[thread_position_in_grid]]) {
    int calls = 0;
    float4 v = in[id];  // load
    v.yx = twice(v.zw, calls);  // swizzle
    v[id % 4] += 0.5f;  // subscript
    char small = twice(char(-3), calls);
    ulong large = ulong(id) << 40;
    bool odd = id & 1;
    half h = 1.5h * id;
    bfloat b = bfloat(2.5f);
    float2x3 m = float2x3(float3(1, 2, 3), float3(id));
    m[1].y = -1;
    Light light = {float3(1, 2, 3), 4, {5, 6}};
    light.ids[id % 2] = 9;
    Counter counter = {10};
    counter.add(id);
    float row[3], last;
    fill(row, &last, 2 * id);  // call
    uint seen;
    float4 turned = apart(v, seen);
    device const float4* next = in + id + 1;
    device float* nowhere = nullptr;
    float sum = 0;
    for (uint i = 0; i < options.count; i++) {  // loop
        if (i == 1)
            continue;  // continue
        sum += row[i];  // sum
    }
    int product = factorial(id + 1);
    out[id] = sum;  // store
}
"""


@pytest.fixture(scope="module")
def kinds():
    source, out = Source(KINDS), np.zeros(40, np.float32)
    values = np.arange(164, dtype=np.float32).reshape(41, 4)
    trace = source.kernel.trace(values, out, {"count": 3, "scale": (1, 2)}, grid=40)
    assert out.tolist() == [4 * at + 2 for at in range(40)]
    values[:] = out[:] = -1  # The trace has its own copy.
    return source, trace, trace.thread(3)


def test_scalars(kinds):
    *_, steps = kinds
    expected = {"small": -6, "large": 3 << 40, "odd": True, "h": 4.5, "b": 2.5, "id": 3, "product": 24}
    found = {name: history(steps, name)[-1] for name in expected}
    assert found == expected and list(map(type, found.values())) == list(map(type, expected.values()))


def test_vectors_and_matrices(kinds):
    *_, steps = kinds
    assert listed(steps, "v")[:3] == [[12, 13, 14, 15], [30, 28, 14, 15], [30, 28, 14, 15.5]]
    assert listed(steps, "m") == [[[1, 2, 3], [3, 3, 3]], [[1, 2, 3], [3, -1, 3]]]
    assert listed(steps, "turned") == [[15.5, 14, 28, 30]]


def test_structs_and_arrays(kinds):
    source, _, steps = kinds
    first, second = history(steps, "light")
    assert (first["colour"].tolist(), first["power"], first["ids"].tolist()) == ([1, 2, 3], 4, [5, 6])
    assert second["ids"].tolist() == [5, 9]
    assert history(steps, "counter") == [{"total": 10}, {"total": 13}] and history(steps, "this") == [{"total": 13}]
    assert history(steps, "options")[0]["count"] == 3
    assert listed([each for each in steps if each.line == source.line("fill")], "row") == [
        [6, 0, 0],
        [6, 7, 0],
        [6, 7, 8],
    ]
    after = [each for each in steps if each.line == source.line("call")][-1]
    assert (after.values["row"].tolist(), after.values["last"], history(steps, "*last")) == ([6, 7, 8], 6, [6])


def test_pointers(kinds):
    *_, steps = kinds
    assert history(steps, "next") == [Pointer("in", 16)] and history(steps, "nowhere") == [Pointer(None, 0)]


def test_calls(kinds):
    source, _, steps = kinds
    inside = [each for each in steps if each.line == source.line("twice")]
    assert [each.function for each in inside] == ["twice<float2>", "twice<char>"]
    assert inside[0].values["y"].tolist() == [28, 30] and inside[0].caller.line == source.line("swizzle")
    assert history([each for each in steps if each.line == source.line("calls")], "calls") == [1, 2]
    assert history(steps, "seen")[-2:] == [7, 7]
    returns = [each for each in steps if "below" in each.values]
    assert [(each.depth, each.variables) for each in returns] == [
        (3, {"n": 2, "below": 1}),
        (2, {"n": 3, "below": 2}),
        (1, {"n": 4, "below": 6}),
    ]


def test_the_lines_of_a_loop(kinds):
    source, _, steps = kinds
    loop, skip, add = map(source.line, ("loop", "continue", "sum"))
    inside = [(each.line, each.values) for each in steps if loop <= each.line <= add + 1]
    test = loop + 1, {}
    assert inside == [
        *((loop, {"i": 0}), test, (add, {"sum": 6})),
        *((loop, {"i": 1}), test, (skip, {})),
        *((loop, {"i": 2}), test, (add, {"sum": 14})),
        (loop, {"i": 3}),
    ]
    assert (steps[-1].line, steps[-1].values, steps[-1].source) == (
        source.line("store"),
        {"out[3]": 14},
        "out[id] = sum;  // store",
    )


@pytest.mark.parametrize("position", [40, -1, (0, 1), (), (1, 0, 0, 0), "3", 1.5])
def test_a_thread_that_there_is_not(kinds, position):
    with pytest.raises(metalloid.TraceError, match="there is no thread"):
        kinds[1].thread(position)


def test_positions_in_threadgroups_that_the_grid_cuts_short():
    source = Source("""kernel void k(device uint* out, uint3 id [[thread_position_in_grid]]) {
        uint code = (id.z * 7 + id.y) * 11 + id.x;
        out[code] = code;
    }""")
    trace = source.kernel.trace(np.zeros(231, np.uint32), grid=(11, 7, 3), threadgroup=(6, 4, 2))
    for code in range(0, 231, 5):
        position = code % 11, code // 11 % 7, code // 77
        assert history(trace.thread(position), "code") == history(trace.thread(code), "code") == [code]
        assert trace.origin("out", code).thread == position


def test_a_threadgroup_side_by_side():
    source = Source("""kernel void k(device const int* in, device int* out, threadgroup short* spare,
                                     uint id [[thread_position_in_grid]], uint own [[thread_index_in_threadgroup]]) {
        threadgroup int tile[2][32];
        tile[own / 32][own % 32] = in[id];
        threadgroup_barrier(mem_flags::mem_threadgroup);  // first
        if (own % 3 == 0) {
            int other = tile[1 - own / 32][own % 32];  // some
            spare[own / 3] = other;
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        out[id] = spare[0];
    }""")
    values = np.arange(128, dtype=np.int32)
    trace = source.kernel.trace(values, values.copy(), grid=128, threadgroup=64, threadgroup_memory=48)
    (step,) = (each for each in trace.thread(97) if each.line == source.line("some"))
    assert step.lanes == list(range(1, 32, 3))
    assert step.across("other") == {(64 + own, 0, 0): 64 + (own + 32) % 64 for own in range(0, 64, 3)}
    assert len(step.across("other", simdgroup_only=True)) == 11
    first, second = trace.barriers(97)
    assert first.line == source.line("first") and first.memory["tile"].tolist() == values[64:].reshape(2, 32).tolist()
    assert not first.memory["spare"].any() and second.memory["spare"][:3].tolist() == [96, 99, 102]


def test_simdgroup_matrices():
    source = Source("""kernel void k(device const half* a, device const half* b, device float* out) {
        simdgroup_half8x8 left, right[2];
        simdgroup_load(left, a);
        for (int i = 0; i < 2; i++) simdgroup_load(right[i], b + 8 * i, 16);
        simdgroup_float8x8 sum(1.0f);
        simdgroup_multiply_accumulate(sum, left, right[1], sum);
        simdgroup_store(sum, out);
    }""")
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, shape).astype(np.float16) for shape in ((8, 8), (8, 16)))
    trace = source.kernel.trace(a, b, np.zeros((8, 8), np.float32), grid=32)
    steps = trace.thread(5)
    assert listed(steps, "left") == [a.tolist()] and listed(steps, "right")[-1] == [
        b[:, :8].tolist(),
        b[:, 8:].tolist(),
    ]
    assert listed(steps, "sum") == [np.eye(8).tolist(), (a @ b[:, 8:] + np.eye(8)).tolist()]
    for row, column in (0, 0), (3, 6), (7, 1):
        inputs = {"a": list(range(8 * row, 8 * row + 8)), "b": list(range(8 + column, 128, 16))}
        assert trace.origin("out", (row, column)).inputs == inputs


def test_a_named_product_is_still_fused():
    source = Source("""kernel void k(device float* x) {
        float product = x[0] * x[0];
        float2 pair = float2(x[0] * x[0], 0);
        float sum = product + x[1], other = pair.x + x[1];
        for (int i = 0; i < int(x[4]); i++) pair.y += 1;
        x[2] = sum, x[3] = other, x[4] = pair.y;
    }""")
    plain = np.array([1 + 2**-12, -1, 0, 0, 2], np.float32)
    steps = source.kernel.trace(plain.copy(), grid=1).thread(0)
    source.kernel(plain, grid=1)
    assert history(steps, "sum") == history(steps, "other") == [plain[2]] == [plain[3]] == [2**-11 + 2**-24]
    assert history(steps, "product") == [1 + 2**-11]


def test_faults_are_a_plain_runs_and_an_endless_thread_shows_its_start(monkeypatch):
    monkeypatch.setattr("metalloid.debug.replay._MOST_RECORDS_OF_A_GANG", 2000)
    source = Source("kernel void k(device uint* x) { for (uint i = 0; i != x[0]; i += 2) x[1] += x[9]; }")
    with pytest.warns(metalloid.FaultWarning):
        assert history(source.kernel.trace(np.array([4, 0], np.uint32), grid=1).thread(0), "i") == [0, 2, 4]
    with metalloid.tracing() as traces, pytest.raises(metalloid.KernelTimeout):
        source.kernel(np.array([1, 0], np.uint32), grid=1, timeout=0.2)
    with pytest.warns(UserWarning, match="only its first steps"):
        assert history(traces[0].thread(0), "i")[:3] == [0, 2, 4]


def test_scopes_and_variables_outside_functions():
    source = Source("""constant float table[3] = {7, 8, 9};
    kernel void k(device float* out) {
        threadgroup float shared;
        int x = 1;
        for (int i = 0; i < 1; i++) {
            float x = 2.5f;
            shared = x;  // inner
        }
        constant float* at = table + x;
        auto add = [&](int more) { x += more; };
        add(4);
        *out = *at + x;  // outer
    }""")
    steps = {each.line: each for each in source.kernel.trace(np.zeros(1, np.float32), grid=1).thread(0)}
    inner, outer = steps[source.line("inner")], steps[source.line("outer")]
    assert inner.values == {"shared": 2.5} and (inner.variables["x"], inner.variables["i"]) == (2.5, 0)
    assert outer.variables == {"out": Pointer("out", 0), "x": 5, "at": Pointer("table", 1)}
