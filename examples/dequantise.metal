// Each block of 32 weights has a scale.
kernel void dequantise(
    device const char* weights,
    device const float* scales,
    device float* out,
    uint2 id [[thread_position_in_grid]])
{
    uint at = id.y * 64 + id.x;
    uint block = id.y * 2 + id.x / 64;
    float scale = scales[block];
    out[at] = scale * weights[at];
}
