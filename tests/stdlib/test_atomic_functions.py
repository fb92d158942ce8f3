"""Atomic functions under contention, and the barriers and fences that order them."""

import numpy as np
import pytest

from tests.stdlib.harness import DTYPES, TARGETS, kernel

THREADS = 4096


@pytest.mark.parametrize("kind", ["int", "uint"])
@pytest.mark.parametrize("space", ["device", "threadgroup"])
def test_fetch_and_modify(kind, space):
    operations = {
        "add": np.add,
        "sub": np.subtract,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "min": np.minimum,
        "max": np.maximum,
    }
    updates = "".join(
        f"atomic_fetch_{name}_explicit(cells + {row} * 32 + bins[i], values[i], memory_order_relaxed);"
        for row, name in enumerate(operations)
    )
    staged = f"""
        threadgroup atomic_{kind} cells[224];
        if (i < 224) atomic_store_explicit(cells + i, atomic_load_explicit(out + i, memory_order_relaxed),
                                           memory_order_relaxed);
        threadgroup_barrier(mem_flags::mem_threadgroup);
        {updates}
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (i < 224) atomic_store_explicit(out + i, atomic_load_explicit(cells + i, memory_order_relaxed),
                                           memory_order_relaxed);"""
    source = f"""kernel void k(device atomic_{kind}* out, const device {kind}* values, const device uint* bins,
                               uint i [[thread_position_in_grid]]) {{
        {staged if space == "threadgroup" else f"device atomic_{kind}* cells = out; {updates}"}
    }}"""
    random, limits = np.random.default_rng(0), np.iinfo(DTYPES[kind])
    values = random.integers(limits.min, limits.max, 256, limits.dtype)
    bins = random.integers(0, 32, 256, np.uint32)
    cells = random.integers(limits.min, limits.max, (7, 32), limits.dtype)
    expected = cells.copy()
    for row, operation in zip(expected, operations.values(), strict=True):
        operation.at(row, bins, values)
    kernel(source)(cells, values, bins, grid=256, threadgroup=256 if space == "threadgroup" else 32)
    np.testing.assert_array_equal(cells, expected)


@pytest.mark.parametrize("width", TARGETS)
def test_each_thread_gets_what_the_memory_held(width):
    source = """kernel void k(device atomic_uint* cells, device atomic_bool* flag, device uint4* out,
                              uint i [[thread_position_in_grid]]) {
        out[i].x = atomic_fetch_add_explicit(cells, 1, memory_order_relaxed);
        out[i].y = atomic_exchange_explicit(cells + 1, i + 1, memory_order_relaxed);
        out[i].z = atomic_exchange_explicit(flag, true, memory_order_relaxed);
        uint seen = atomic_load_explicit(cells + 2, memory_order_relaxed);
        while (!atomic_compare_exchange_weak_explicit(cells + 2, &seen, seen + 1,
                                                      memory_order_relaxed, memory_order_relaxed)) {}
        out[i].w = seen;
    }"""
    cells, flag, out = np.zeros(3, np.uint32), np.zeros(1, np.bool_), np.zeros((THREADS, 4), np.uint32)
    kernel(source, target=TARGETS[width])(cells, flag, out, grid=THREADS, threadgroup=128, timeout=20)
    assert sorted(out[:, 0]) == sorted(out[:, 3]) == list(range(THREADS))
    assert sorted([*out[:, 1], cells[1]]) == list(range(THREADS + 1))
    assert (np.sum(out[:, 2] == 0), flag[0]) == (1, True)


def test_floats_and_64_bit_integers():
    source = """kernel void k(device atomic_float* floats, device atomic_ulong* longs, const device ulong* values,
                              uint i [[thread_position_in_grid]]) {
        atomic_fetch_add_explicit(floats, 0.5f, memory_order_relaxed);
        atomic_fetch_sub_explicit(floats + 1, i % 4, memory_order_relaxed);
        float seen = 0;
        while (!atomic_compare_exchange_weak_explicit(floats + 2, &seen, max(seen, float(i)), memory_order_relaxed,
                                                      memory_order_relaxed)) {}
        atomic_min_explicit(longs, values[i], memory_order_relaxed);
        atomic_max_explicit(longs + 1, values[i], memory_order_relaxed);
    }"""
    values = np.random.default_rng(1).integers(0, 1 << 64, THREADS, np.uint64)
    floats, longs = np.float32([0, 0, np.nan]), np.uint64([1 << 63, 0])
    kernel(source, target="m3")(floats, longs, values, grid=THREADS, timeout=20)
    assert floats.tolist() == [THREADS / 2, -1.5 * THREADS, THREADS - 1]
    assert longs.tolist() == [values.min(), values.max()]


def test_the_last_group_to_arrive_sees_what_the_others_wrote():
    source = """kernel void k(device uint* parts, device atomic_uint* arrived, device uint* total,
                              uint i [[thread_position_in_grid]], uint local [[thread_index_in_threadgroup]]) {
        parts[i] = i;
        threadgroup_barrier(mem_flags::mem_device, memory_order_acq_rel, thread_scope_device);
        if (local == 0 &&
            atomic_fetch_add_explicit(arrived, 64, memory_order_acq_rel, mem_flags::mem_device) == 4096 - 64) {
            atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
            for (uint other = 0; other < 4096; ++other) *total += parts[other];
        }
    }"""
    total = np.zeros(1, np.uint32)
    kernel(source)(np.zeros(THREADS, np.uint32), np.zeros(1, np.uint32), total, grid=THREADS, threadgroup=64)
    assert total[0] == sum(range(THREADS))
