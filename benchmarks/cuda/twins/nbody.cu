extern "C" __global__ void nbody(const float4* bodies, float4* accel, unsigned n, float softening) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 p = bodies[i];
    float3 acc = {0.0f, 0.0f, 0.0f};
    for (unsigned j = 0; j < n; j++) {
        float4 other = bodies[j];
        float3 d = {other.x - p.x, other.y - p.y, other.z - p.z};
        float inv = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + softening);
        float pull = other.w * inv * inv * inv;
        acc.x += d.x * pull, acc.y += d.y * pull, acc.z += d.z * pull;
    }
    accel[i] = {acc.x, acc.y, acc.z, 0.0f};
}
