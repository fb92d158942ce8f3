#include <metal_stdlib>
using namespace metal;

// One threadgroup of 64 threads adds up 64 values. A barrier is missing.
kernel void sum(device const float* values, device float* total, uint i [[thread_index_in_threadgroup]]) {
    threadgroup float halves[2];
    float part = simd_sum(values[i]);
    if (i % 32 == 0) halves[i / 32] = part;
    if (i == 63) *total = halves[0] + halves[1];
}
