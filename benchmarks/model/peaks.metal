// Kernels that reach for the peaks of arithmetic and of memory.
#include <metal_stdlib>
using namespace metal;

// Four independent chains of adds and multiplies, none of which can fuse.
kernel void arithmetic(device float* values, constant uint& rounds, uint id [[thread_position_in_grid]]) {
    float4 chains = values[id] + float4(1, 2, 3, 4);
    for (uint round = 0; round < rounds; round++) {
#pragma unroll
        for (uint step = 0; step < 100; step++) chains = float4(chains.xy * chains.xy, chains.zw + chains.zw);
    }
    values[id] = chains.x + chains.y + chains.z + chains.w;
}

kernel void bytes(device const uchar* source, device uchar* target, uint id [[thread_position_in_grid]]) {
    target[id] = source[id] + 2;
}

// What the forum's kernel is known by: about 4 KB of thread memory.
kernel void heavy(device float* values, constant uint& stride, uint id [[thread_position_in_grid]]) {
    float table[1024];
    for (uint at = 0; at < 1024; at++) table[at * stride % 1024] = values[id] + at;
    values[id] = table[id % 1024];
}
