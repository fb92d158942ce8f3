#include <metal_stdlib>
using namespace metal;

constant int extra [[function_constant(0)]];

kernel void shade(device const float* in, device float* out, constant float& gain, threadgroup float* spare,
                  texture2d<float> image, uint id [[thread_position_in_grid]]) {
    spare[id] = in[id + 4] * gain * FACTOR;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[id] = spare[3 - id] + extra + image.read(uint2(1, 0)).r;
}
