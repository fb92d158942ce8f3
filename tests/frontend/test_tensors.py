"""Metal 4's tensors and their products, against NumPy."""

import itertools

import numpy as np
import pytest

import metalloid

HEADER = """#include <metal_tensor>
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
template <class T, int Rank = 2> using Bound = tensor<device T, dextents<int, Rank>>;
"""
NAMES = {np.float32: "float", np.float16: "half", np.int8: "char", np.int32: "int"}
rng = np.random.default_rng(0)


def kernel(source):
    return metalloid.compile(HEADER + source).kernel("k")


def whole_numbers(*shape, dtype=np.float32, limit=8):
    return rng.integers(-limit, limit, shape).astype(dtype)


def product(m, n, k, scope, types, flips=(False, False), mode="multiply"):
    a, b, c = (NAMES[each] for each in types)
    left, right = "0, at.y * M" if not flips[0] else "at.y * M, 0", "at.x * N, 0" if not flips[1] else "0, at.x * N"
    return kernel(f"""
        constant constexpr int M = {m}, N = {n};
        kernel void k(Bound<{a}> a, Bound<{b}> b, Bound<{c}> c, uint2 at [[threadgroup_position_in_grid]]) {{
            constexpr auto shape = matmul2d_descriptor(
                M, N, {k}, {flips[0]:d}, {flips[1]:d}, false, matmul2d_descriptor::mode::{mode});
            auto left = a.slice({left});
            auto right = b.slice({right});
            auto result = c.slice(at.x * N, at.y * M);
            matmul2d<shape, {scope}>().run(left, right, result);
        }}""")


@pytest.mark.parametrize(
    ("m", "n", "scope", "threads", "types", "flips", "mode"),
    [
        (32, 16, "execution_simdgroups<4>", 128, (np.float16, np.float16, np.float32), (False, True), "multiply"),
        (24, 8, "execution_simdgroups<2>", 64, (np.float32,) * 3, (True, False), "multiply_accumulate"),
        (8, 32, "execution_simdgroup", 32, (np.int8, np.int8, np.int32), (False, False), "multiply_accumulate"),
        (2, 4, "execution_thread", 1, (np.float16, np.int8, np.float32), (True, True), "multiply"),
    ],
)
def test_a_product_is_masked_at_its_edges(m, n, scope, threads, types, flips, mode):
    multiply = product(m, n, "dynamic_length_v<int>", scope, types, flips, mode)
    limit = 128 if types[2] is np.int32 else 8
    for rows, columns, depth in (2 * m, n, 16), (m + 1, 2 * n - 3, 4099 if limit > 8 else 21):
        a, b = whole_numbers(rows, depth, dtype=types[0], limit=limit), whole_numbers(depth, columns, dtype=types[1])
        c = whole_numbers(rows, columns, dtype=types[2])
        expected = a.astype(int) @ b.astype(int) + c * (mode != "multiply")
        stored = [np.ascontiguousarray(each.T) if flip else each for each, flip in zip((a, b), flips, strict=True)]
        multiply(*stored, c, threadgroups=(-(-columns // n), -(-rows // m)), threadgroup=threads)
        np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize("flips", list(itertools.product((False, True), repeat=2)))
def test_cooperative_factors(flips):
    multiply = kernel(f"""
        kernel void k(Bound<half> a, Bound<half> b, Bound<float> both, Bound<float> one) {{
            matmul2d<matmul2d_descriptor(16, 32, 24, {flips[0]:d}, {flips[1]:d}), execution_simdgroup> op;
            auto left = op.get_left_input_cooperative_tensor<half, half, float>();
            auto right = op.get_right_input_cooperative_tensor<half, half, float>();
            auto sums = op.get_destination_cooperative_tensor<decltype(left), decltype(right), float>();
            left.load(a), right.load(b);
            op.run(left, right, sums);
            sums.store(both);
            op.run(a, right, one);
        }}""")
    a, b = whole_numbers(16, 24, dtype=np.float16), whole_numbers(24, 32, dtype=np.float16)
    stored = [np.ascontiguousarray(each.T) if flip else each for each, flip in zip((a, b), flips, strict=True)]
    multiply(*stored, *(results := np.zeros((2, 16, 32), np.float32)), grid=32)
    np.testing.assert_array_equal(results, [a.astype(int) @ b.astype(int)] * 2)


def test_a_soft_max_between_two_products():
    attend = kernel("""
        kernel void k(Bound<float> q, Bound<float> keys, Bound<float> v, Bound<float, 1> bias, Bound<float> out,
                      Bound<float, 1> least) {
            matmul2d<matmul2d_descriptor(24, 16, 8, false, true, false, matmul2d_descriptor::mode::multiply_accumulate),
                     execution_simdgroup> first;
            matmul2d<matmul2d_descriptor(24, 8, 16), execution_simdgroup> second;
            auto scores = first.get_destination_cooperative_tensor<decltype(q), decltype(keys), float>();
            auto rows = first.get_row_reduction_destination_cooperative_tensor<decltype(q), decltype(keys), float>();
            auto columns = first.get_column_reduction_destination_cooperative_tensor<decltype(q), decltype(q), float>();
            scores.load(bias);
            first.run(q, keys, scores);
            float most = reduction_operation_identity<float>::min_identity;
            reduce_columns(scores, columns, reduction_operation::min, most);
            columns.store(least);
            reduce_rows(scores, rows, reduction_operation::max, -INFINITY);
            for (auto it = scores.begin(); it != scores.end(); it++) *it = exp(*it - *rows.map_iterator(it));
            reduce_rows(scores, rows);
            for (auto it = scores.begin(); it != scores.end(); ++it) *it /= *rows.map_iterator(it);
            if (!is_iterator_compatible(scores, rows)) return;
            if (!second.is_compatible_as_left_input<float, float, float>(scores))
                return;
            auto weights = second.get_left_input_cooperative_tensor<float, float, float>(scores);
            second.run(weights, v, out);
        }""")
    q, keys, v, bias = (rng.standard_normal(shape, np.float32) for shape in [(24, 8), (16, 8), (16, 8), 16])
    out, least = metalloid.empty((24, 8), np.float32), metalloid.empty(16, np.float32)
    assert not attend.check(q, keys, v, bias, out, least, grid=32).findings
    weights = np.exp(scores := q @ keys.T + bias)
    np.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True) @ v, atol=1e-5)
    np.testing.assert_allclose(least, scores.min(0), atol=1e-5)


def test_a_factor_of_four_bits():
    multiply = kernel("""
        kernel void k(Bound<half> a, device uchar* packed, Bound<float> c) {
            tensor<device int4b_format, dextents<int, 2>, tensor_inline> b(packed, dextents<int, 2>(256, 8));
            auto part = b.slice<32, 8>(64, 0);
            matmul2d<matmul2d_descriptor(8, 32, 8), execution_simdgroup>().run(a, part, c);
        }""")
    a, b = whole_numbers(8, 8, dtype=np.float16), whole_numbers(8, 256, dtype=np.int8)
    multiply(a, (b[:, ::2] & 15 | b[:, 1::2] << 4).view(np.uint8), c := np.zeros((8, 32), np.float32), grid=32)
    np.testing.assert_array_equal(c, a @ b[:, 64:96])


def test_elements_and_slices():
    read = kernel("""
        kernel void k(tensor<device int, extents<int, 4, dynamic_extent, 2>> t, device int* out) {
            auto rest = t.slice(1, 2, 0);
            tensor<device int, dextents<int, 3>, tensor_inline> copy = rest;
            auto row = tensor(out + 8, dextents<int, 2>(4, 1));
            out[0] = t[3, 1, 1], out[1] = copy.get(0, 0, 1), out[2] = t.get(4, 0, 0), out[3] = rest.get_extent(1);
            out[4] = t.get_stride(2), out[5] = t.get_static_extent(0);
            row.set(t.get<int2>(2, 0, 1), 1, 0), row.set(9, 4, 0);
            out[6] = row.get(2, 7);
        }""")
    t, out = np.arange(1, 41, dtype=np.int32).reshape(2, 5, 4), np.zeros(13, np.int32)
    read(t, out, grid=1)
    assert out.tolist() == [t[1, 1, 3], t[1, 2, 1], 0, 3, 20, 4, t[1, 0, 3], 0, 0, *t[1, 0, 2:], 0, 0]
    with pytest.raises(metalloid.DispatchError, match=r"needs \(2, any, 4\)"):
        read(t.reshape(2, 4, 5), out, grid=1)
    with pytest.raises(metalloid.DispatchError, match="float32"):
        read(t.astype(np.float32), out, grid=1)


def test_a_scope_needs_all_its_threads():
    multiply = product(16, 16, 16, "execution_simdgroups<2>", (np.float32,) * 3)
    arrays = [whole_numbers(16, 16) for _ in range(3)]
    assert not multiply.check(*arrays, grid=64, threadgroup=64).findings
    assert "assert" in str(multiply.check(*arrays, grid=32, threadgroup=32))
