#include <metal_stdlib>
using namespace metal;

// Both reverse each run of 64 values, with one threadgroup for each run.
kernel void faulty(device float* x, uint i [[thread_position_in_grid]], uint t [[thread_position_in_threadgroup]]) {
    threadgroup float tile[64];
    tile[t] = x[i];
    x[i] = tile[63 - t];
}

kernel void fixed(device float* x, uint i [[thread_position_in_grid]], uint t [[thread_position_in_threadgroup]]) {
    threadgroup float tile[64];
    tile[t] = x[i];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    x[i] = tile[63 - t];
}
