#include <metal_stdlib>
using namespace metal;

#define ID uint id [[thread_position_in_grid]]

kernel void gather(device const float* x, device float* y, constant uint& stride, ID) {
    y[id] = x[id * stride];
}

kernel void banked(device float* y, constant uint& stride, ID, uint lane [[thread_index_in_threadgroup]]) {
    threadgroup float tile[33 * 32];
    tile[lane * stride] = y[id];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float sum = 0;
    for (uint row = 0; row < 64 * stride; row += stride) sum += tile[(lane + row) % 32 * stride];
    y[id] = sum;
}

kernel void tally(device atomic_uint* bins, constant uint& mask, ID) {
    atomic_fetch_add_explicit(&bins[id & mask], 1, memory_order_relaxed);
}

kernel void uneven(device float* y, constant uint& rounds, constant uint& mask, ID) {
    float value = y[id];
    if ((id & mask) == 0)
        for (uint round = 0; round < rounds; round++) value = sin(value) + 1;
    y[id] = value;
}

kernel void kinds(device half* h, device float4* f, device ulong* u, constant uint& divisor, ID) {
    h[id] = exp2(h[id]) + 1.0h;
    f[id] = precise::sin(f[id]) * simd_sum(f[id].x);
    u[id] = u[id] * u[id] + id / divisor;
}

kernel void tiles(device const half* a, device float* c) {
    simdgroup_half8x8 factor;
    simdgroup_float8x8 sum = make_filled_simdgroup_matrix<float, 8>(0.0f);
    simdgroup_load(factor, a);
    simdgroup_multiply_accumulate(sum, factor, factor, sum);
    simdgroup_store(sum, c);
}

[[gnu::noinline]] static void bump(device float* target, thread float& amount) { *target += amount; }

kernel void either(device float* even, device float* odd, ID) {
    float amount = id;
    bump((id % 4 ? odd : even) + id, amount);
}

kernel void blur(texture2d<float> source, texture2d<float, access::write> result, uint2 at [[thread_position_in_grid]]) {
    constexpr sampler smooth(coord::pixel, filter::linear);
    result.write(source.sample(smooth, float2(at)) + source.read(at), at);
}

struct Particle {
    float2 position, velocity;
    float mass, age, unused[2];
};

kernel void copying(device const Particle* particles, device float* energy, constant uint& steps, ID) {
    Particle particle = particles[id];
    float sum = id;
    for (uint step = 0; step < steps; step++) sum = sum * particle.mass + dot(particle.velocity, particle.velocity);
    energy[id] = sum;
}

kernel void pointing(device const Particle* particles, device float* energy, constant uint& steps, ID) {
    device const Particle* particle = &particles[id];
    float sum = id;
    for (uint step = 0; step < steps; step++) sum = sum * particle->mass + dot(particle->velocity, particle->velocity);
    energy[id] = sum;
}

#define LIVE 64

#define CROWDED(name)                                                             \
    kernel void name(device float* y, constant uint& rounds, ID) {                \
        float values[LIVE];                                                       \
        for (uint at = 0; at < LIVE; at++) values[at] = id + at;                  \
        for (uint round = 0; round < rounds; round++)                             \
            for (uint at = 0; at < LIVE; at++) values[at] *= values[(at + 1) % LIVE]; \
        for (uint at = 1; at < LIVE; at++) values[0] += values[at];               \
        y[id] = values[0];                                                        \
    }

CROWDED(crowded)
[[max_total_threads_per_threadgroup(1024)]] CROWDED(promised)

kernel void shift(device const float* x, device float* y, ID) {
    y[id] = x[id] + 1;
    y[id] += x[id];
}

kernel void spin(device atomic_uint* flag) {
    while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {}
}
