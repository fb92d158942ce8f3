// y = matrix * x, for a square matrix of n rows, in two ways. Both take a grid of n threads.
#include <metal_stdlib>
using namespace metal;

kernel void by_thread(device const float* matrix, device const float* x,
                      device float* y, constant uint& n,
                      uint row [[thread_position_in_grid]]) {
    float sum = 0;
    for (uint column = 0; column < n; column++)
        sum += matrix[row * n + column] * x[column];
    y[row] = sum;
}

// The threads of a SIMD-group go through their 32 rows together.
kernel void by_simdgroup(device const float* matrix, device const float* x, device float* y,
                         constant uint& n, uint id [[thread_position_in_grid]],
                         uint lane [[thread_index_in_simdgroup]]) {
    for (uint row = id - lane; row < id - lane + 32; row++) {
        float sum = 0;
        for (uint column = lane; column < n; column += 32)
            sum += matrix[row * n + column] * x[column];
        sum = simd_sum(sum);
        if (lane == 0) y[row] = sum;
    }
}
