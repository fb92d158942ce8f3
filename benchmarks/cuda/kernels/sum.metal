// Streaming sum: each thread adds a strided share of the vectors, and each SIMD-group adds to the total once.
#include <metal_stdlib>
using namespace metal;

kernel void sum(device const float4* x [[buffer(0)]],
                device atomic_float* total [[buffer(1)]],
                constant uint& n [[buffer(2)]],
                uint gid [[thread_position_in_grid]],
                uint threads [[threads_per_grid]]) {
    float4 sums = 0.0f;
    for (uint i = gid; i < n; i += threads) sums += x[i];
    float sum = simd_sum(sums.x + sums.y + sums.z + sums.w);
    if (simd_is_first()) atomic_fetch_add_explicit(total, sum, memory_order_relaxed);
}
