"""Who wrote an element, and what from."""

import numpy as np
import pytest

import metalloid
from tests.debug.tracing import Source, history


def floats(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def test_an_index_is_no_input():
    source = Source("""kernel void k(device const float* table, device const uint* picks, constant float& gain,
                                     constant uint& count, device float* out, uint id [[thread_position_in_grid]]) {
        if (id >= count) return;
        float unused = table[0];
        uint pick = picks[id] % count;
        out[id] = gain * table[pick];  // store
    }""")
    trace = source.kernel.trace(floats(8), np.arange(8, dtype=np.uint32)[::-1].copy(), 2, 6, floats(8), grid=8)
    origin = trace.origin("out", 2)
    assert (origin.thread, origin.line, origin.value) == ((2, 0, 0), source.line("store"), 12)
    assert origin.inputs == {"table": [5], "gain": [0]} and origin.indexed_by == {"picks": [2], "count": [0]}
    links = {each.name: (each.value, each.is_index) for each in origin.chain}
    assert links["pick"] == (5, True) and links["table[5]"] == (6, False) and "unused" not in links
    assert trace.origin("out", 6) is None and trace.origin("table", 1) is None
    for name, index in ("out", 8), ("out", -1), ("out", (1, 1)), ("out", "1"), ("output", 0), (0, 0):
        with pytest.raises(metalloid.TraceError, match="has no"):
            trace.origin(name, index)


LANES = {
    "simd_sum(x)": lambda lane: range(32),
    "simd_max(x)": lambda lane: range(32),
    "quad_sum(x)": lambda lane: range(lane & ~3, (lane | 3) + 1),
    "simd_prefix_inclusive_sum(x)": lambda lane: range(lane + 1),
    "simd_prefix_exclusive_sum(x)": lambda lane: range(lane),
    "simd_shuffle_xor(x, 5)": lambda lane: [lane ^ 5],
    "simd_shuffle(x, lane * 7 % 32)": lambda lane: [lane * 7 % 32],
    "simd_shuffle_down(x, 2)": lambda lane: [lane + 2 if lane < 30 else lane],
    "simd_broadcast(x, 9)": lambda lane: [9],
    "quad_broadcast(x, 1)": lambda lane: [lane & ~3 | 1],
    "simd_shuffle_xor(half2(0, x), 1).x": lambda lane: [],
    "simd_any(x > 3)": lambda lane: range(32),
    "lane % 2 ? simd_sum(x) : x": lambda lane: range(1, 32, 2) if lane % 2 else [lane],
    "exp(-1000 * x)": lambda lane: [lane],
    "max(int(x), int(in[id ^ 1]))": lambda lane: [lane & ~1, lane | 1],
    "select(x, in[id ^ 1], lane > 5)": lambda lane: [lane ^ (lane > 5)],
    "float4(x, in[id ^ 1], 0, 1)[lane % 4]": lambda lane: [[lane], [lane ^ 1], [], []][lane % 4],
    "down(in + id - lane, lane % 4)": lambda lane: range(lane % 4 + 1),
}


def test_through_lanes_and_calls():
    body = "\n".join(f"out[{row} * 64 + id] = {each};" for row, each in enumerate(LANES))
    source = Source(f"""
    float down(device const float* in, int n) {{ float own[2] = {{in[n], in[20]}};
        return n ? down(in, n - 1) * own[n < 0] : own[0]; }}
    kernel void k(device const float* in, device float* out, uint id [[thread_position_in_grid]],
        uint lane [[thread_index_in_simdgroup]]) {{
        float x = in[id];
        {body}
    }}""")
    trace = source.kernel.trace(floats(64), floats(len(LANES), 64), grid=64, threadgroup=64)
    for row, (expression, lanes) in enumerate(LANES.items()):
        for lane in 0, 3, 13, 30:
            found = trace.origin("out", (row, 32 + lane)).inputs.get("in", [])
            assert found == [32 + each for each in lanes(lane)], (expression, lane)


def test_pointers_and_branches_are_in_the_chain():
    source = Source("""kernel void k(device const float* in, device const int* flags, device float* out,
        uint id [[thread_position_in_grid]]) {
        device const float* row = in + 2 * id;
        bool is_set = flags[id] > 0;
        float value;
        if (is_set) value = row[1]; else value = row[0];
        out[id] = value;
    }""")
    origin = source.kernel.trace(floats(8), np.ones(4, np.int32), floats(4), grid=4).origin("out", 3)
    assert (origin.inputs, origin.indexed_by) == ({"in": [7]}, {"flags": [3]})
    assert {each.name: each.value for each in origin.chain if each.is_index}["row"] == metalloid.Pointer("in", 6)


def test_a_tiled_product():
    source = Source("""kernel void k(device const float* a, device const float* b, device float* c, constant uint& n,
                                     uint2 id [[thread_position_in_grid]],
                                         uint2 own [[thread_position_in_threadgroup]]) {
        threadgroup float left[8][8], right[8][8];
        float sum = 0;
        for (uint start = 0; start < n; start += 8) {
            left[own.y][own.x] = a[id.y * n + start + own.x];
            right[own.y][own.x] = b[(start + own.y) * n + id.x];
            threadgroup_barrier(mem_flags::mem_threadgroup);
            for (uint i = 0; i < 8; i++) sum += left[own.y][i] * right[i][own.x];
            threadgroup_barrier(mem_flags::mem_threadgroup);
        }
        c[id.y * n + id.x] = sum;
    }""")
    a = floats(24, 24) % 7
    trace = source.kernel.trace(a, a.T.copy(), floats(24, 24), 24, grid=(24, 24), threadgroup=(8, 8))
    origin = trace.origin("c", 13 * 24 + 22)
    assert origin.inputs == {"a": list(range(13 * 24, 14 * 24)), "b": list(range(22, 576, 24))}
    assert history(trace.thread(origin.thread), "sum") == [0, *np.cumsum(a[13] * a[22])]
    assert "a[312:336], b[22:575:24]" in repr(origin)


def test_copies_keep_their_parts_apart():
    source = Source("""struct Pair { half4 low; uchar4 high; };
    kernel void k(device const Pair* pairs, device const half4* in, device half4* out, device Pair* both,
        uint id [[thread_position_in_grid]]) {
        threadgroup half4 staged[4];
        staged[id] = in[id];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        out[id] = staged[3 - id];
        both[id].high = pairs[id ^ 1].high;
    }""")
    pairs = np.zeros(4, source.kernel.parameters[0].dtype)
    pairs["high"] = 7
    halves = floats(4, 4).astype(np.float16)
    trace = source.kernel.trace(pairs, halves, halves.copy(), np.zeros_like(pairs), grid=4, threadgroup=4)
    assert [trace.origin("out", at).inputs for at in range(4)] == [{"in": [at]} for at in range(12, 16)]
    origin = trace.origin("both", 2)
    assert origin.inputs == {"pairs": [3]} and origin.value["high"].tolist() == [7] * 4


def test_atomics_lead_through_all_threadgroups(monkeypatch):
    monkeypatch.setattr("metalloid.debug.slices._RECORDS_AT_ONCE", 200)
    source = Source("""kernel void k(device const int* in, device atomic_int* sums, device int* seen,
        uint id [[thread_position_in_grid]]) {
        int old = atomic_fetch_add_explicit(&sums[id % 3], in[id], memory_order_relaxed);  // add
        seen[id] = old;
        atomic_exchange_explicit(&sums[3], in[id], memory_order_relaxed);
        int wanted = 0;
        atomic_compare_exchange_weak_explicit(&sums[4], &wanted, in[id], memory_order_relaxed, memory_order_relaxed);
    }""")
    values = np.arange(1, 501, dtype=np.int32)
    trace = source.kernel.trace(values, np.zeros(5, np.int32), values.copy(), grid=500, threadgroup=32)
    origin = trace.origin("sums", 2)
    assert (origin.thread, origin.line, origin.value) == ((497, 0, 0), source.line("add"), values[2::3].sum())
    assert origin.inputs == {"in": list(range(2, 500, 3)), "sums": [2]}
    assert trace.origin("seen", 100).inputs == {"in": list(range(1, 100, 3)), "sums": [1]}
    assert trace.origin("sums", 3).inputs == {"in": [499]}
    assert (trace.origin("sums", 4).thread, trace.origin("sums", 4).inputs) == ((0, 0, 0), {"in": [0]})
    for thread in 400, 70, 499:
        assert history(trace.thread(thread), "old") == [values[thread % 3 : thread : 3].sum()]
        assert history(trace.thread(thread), f"sums[{thread % 3}]") == [values[thread % 3 : thread + 1 : 3].sum()]


def test_in_place_with_two_names_and_many_pages():
    source = Source("""kernel void k(device const float* in, device float* out, uint id [[thread_position_in_grid]]) {
        out[id] = 2 * in[id];
        if (id % 64 == 0 && id >= 128) out[id - 100] += in[id + 1];  // late
    }""")
    values = floats(1 << 18)
    trace = source.kernel.trace(values, values, grid=1 << 18, threadgroup=32)
    origin = trace.origin("out", 64_000 - 100)
    assert (origin.thread, origin.line, origin.value) == ((64_000, 0, 0), source.line("late"), 2 * (63_901 + 64_002))
    assert origin.inputs == {"in": [63_900, 64_001]}
    assert trace.origin("out", 7).inputs == {"in": [7]} and trace.after("in")[7] == 16 and trace.before("out")[7] == 8


def test_textures_and_earlier_dispatches():
    source = Source("""
    kernel void square(device const float* in, device float* out, uint id [[thread_position_in_grid]]) {
        out[id] = in[id] * in[id]; }
    kernel void paint(device const float* levels, texture2d<float> old, texture2d<float, access::write> image,
        uint2 id [[thread_position_in_grid]]) {
        image.write(float4(levels[id.x], old.read(id.yx).r, 0, 1), id);  // write
    }""")
    middle, image = floats(4), floats(4, 4, 4)
    with metalloid.tracing() as traces:
        source.kernel(floats(4), middle, grid=4)
        source.library.kernel("paint")(middle, textures=[floats(4, 4), image], grid=(4, 4))
    red, green = (traces[1].origin("image", (1, 2, channel)) for channel in (0, 1))
    assert (red.thread, red.line, red.value, red.inputs) == ((2, 1, 0), source.line("write"), 9, {"levels": [2]})
    assert green.inputs == {"old": [9]} and green.earlier == {}
    assert (red.earlier["levels"].kernel, red.earlier["levels"].inputs) == ("square", {"in": [2]})


def test_beside_the_checker():
    source = Source("kernel void k(device float* x, uint id [[thread_position_in_grid]]) { x[id] += 1; }")
    values = floats(2, 4)
    with metalloid.checking() as report:
        trace = source.kernel.trace(values, grid=8)
    assert report.dispatches == 1 and values[1, 3] == 9 == trace.origin("x", (1, 3)).value
    assert source.kernel.trace(values, grid=0).origin("x", 0) is None
