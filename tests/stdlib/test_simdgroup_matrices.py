"""SIMD-group matrices against NumPy."""

import numpy as np
import pytest

from tests.stdlib.harness import DTYPES, kernel


def small_numbers(seed, shape, kind):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(DTYPES[kind])


@pytest.mark.parametrize(
    ("a_kind", "b_kind", "c_kind"),
    [
        ("float", "float", "float"),
        ("half", "half", "half"),
        ("half", "half", "float"),
        ("bfloat", "bfloat", "float"),
        ("bfloat", "bfloat", "bfloat"),
        ("half", "float", "float"),
    ],
)
def test_products_in_each_precision(a_kind, b_kind, c_kind):
    source = f"""kernel void k(const device {a_kind}* as, const device {b_kind}* bs, device {c_kind}* cs,
                               device {c_kind}* products, uint group [[simdgroup_index_in_threadgroup]]) {{
        simdgroup_{a_kind}8x8 a;
        simdgroup_{b_kind}8x8 b;
        simdgroup_{c_kind}8x8 c, product;
        simdgroup_load(a, as + 64 * group);
        simdgroup_load(b, bs + 64 * group);
        simdgroup_load(c, cs + 64 * group);
        simdgroup_multiply(product, a, b);
        simdgroup_multiply_accumulate(c, a, b, c);
        simdgroup_store(c, cs + 64 * group);
        simdgroup_store(product, products + 64 * group);
    }}"""
    a, b, c = (small_numbers(seed, (3, 8, 8), kind) for seed, kind in enumerate((a_kind, b_kind, c_kind)))
    product, sums, products = np.float64(a) @ np.float64(b), c.copy(), np.zeros_like(c)
    kernel(source)(a, b, sums, products, grid=96, threadgroup=96)
    np.testing.assert_array_equal(np.float64(products), product)
    np.testing.assert_array_equal(np.float64(sums), product + np.float64(c))


@pytest.mark.parametrize("transposed_load", [False, True])
@pytest.mark.parametrize("transposed_store", [False, True])
def test_origins_strides_and_transposition(transposed_load, transposed_store):
    source = """kernel void k(const device float* source, device float* target, constant bool2& transposed) {
        threadgroup float staging[8 * 9];
        simdgroup_float8x8 tile;
        simdgroup_load(tile, source, 20, ulong2(5, 3), transposed.x);
        simdgroup_store(tile, staging, 9);
        simdgroup_barrier(mem_flags::mem_threadgroup);
        simdgroup_load(tile, staging, 9);
        simdgroup_store(tile, target, 13, ulong2(1, 2), transposed.y);
    }"""
    values, target = np.arange(240, dtype=np.float32).reshape(12, 20), np.zeros((11, 13), np.float32)
    kernel(source)(values, target, (transposed_load, transposed_store), grid=32, threadgroup=32)
    expected = np.zeros_like(target)
    expected[2:10, 1:9] = values[3:11, 5:13] if transposed_load == transposed_store else values[3:11, 5:13].T
    np.testing.assert_array_equal(target, expected)


def test_constructors_the_product_operator_and_the_lane_layout():
    source = """kernel void k(const device float* source, device float* tiles, device float2* lanes,
                              uint lane [[thread_index_in_simdgroup]]) {
        simdgroup_float8x8 tile;
        simdgroup_load(tile, source);
        lanes[lane] = reinterpret_cast<thread float2&>(tile.thread_elements());
        simdgroup_store(simdgroup_float8x8(3), tiles);
        simdgroup_store(make_filled_simdgroup_matrix<float, 8>(2), tiles + 64);
        simdgroup_store(tile * tile, tiles + 128);
        tile.thread_elements()[1] = 0;
        simdgroup_store(tile, tiles + 192);
    }"""
    tile = np.arange(64, dtype=np.float32).reshape(8, 8)
    tiles, lanes = np.zeros((4, 8, 8), np.float32), np.zeros((32, 2), np.float32)
    kernel(source)(tile, tiles, lanes, grid=32, threadgroup=32)
    np.testing.assert_array_equal(tiles, [3 * np.eye(8), np.full((8, 8), 2), tile @ tile, tile * ([1, 0] * 4)])
    # On Apple's GPUs, each run of eight lanes holds a quarter of the matrix, row by row.
    quarters = [tile[:4, :4], tile[:4, 4:], tile[4:, :4], tile[4:, 4:]]
    np.testing.assert_array_equal(lanes, np.reshape(quarters, (32, 2)))
