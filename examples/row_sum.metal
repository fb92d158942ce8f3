#include <metal_stdlib>
using namespace metal;

// Sums each row of a matrix, with one threadgroup for each row.
kernel void row_sum(device const float* matrix  [[buffer(0)]],
                    device float*       sums    [[buffer(1)]],
                    constant uint&      columns [[buffer(2)]],
                    uint row        [[threadgroup_position_in_grid]],
                    uint position   [[thread_position_in_threadgroup]],
                    uint threads    [[threads_per_threadgroup]],
                    uint simdgroup  [[simdgroup_index_in_threadgroup]],
                    uint simdgroups [[simdgroups_per_threadgroup]]) {
    threadgroup float partial[32];

    float sum = 0;
    for (uint column = position; column < columns; column += threads) {
        sum += matrix[row * columns + column];
    }
    sum = simd_sum(sum);
    if (simd_is_first()) {
        partial[simdgroup] = sum;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);

    if (position == 0) {
        float total = 0;
        for (uint i = 0; i < simdgroups; ++i) {
            total += partial[i];
        }
        sums[row] = total;
    }
}
