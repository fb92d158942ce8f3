// c = a * b for square matrices of halves, summed in float; n is a multiple of SIDE.
// A threadgroup makes a SIDE x SIDE block of c, and fetches its next tiles while it multiplies the current ones.
#include <metal_stdlib>
using namespace metal;

constant constexpr uint SIDE = 128, DEPTH = 32, GROUPS_DOWN = 2, GROUPS_ACROSS = 2, THREADS = 128;
constant constexpr uint ROWS = SIDE / GROUPS_DOWN / 8, COLUMNS = SIDE / GROUPS_ACROSS / 8;  // tiles of a SIMD-group
constant constexpr uint A_STRIDE = DEPTH + 8, B_STRIDE = SIDE + 8;                          // padded across the banks
constant constexpr uint FETCHES = SIDE * DEPTH / 8 / THREADS;                               // of 8 halves each

kernel void gemm(device const half* a [[buffer(0)]],
                 device const half* b [[buffer(1)]],
                 device half* c [[buffer(2)]],
                 constant uint& n [[buffer(3)]],
                 uint2 block [[threadgroup_position_in_grid]],
                 uint lid [[thread_index_in_threadgroup]],
                 uint group [[simdgroup_index_in_threadgroup]]) {
    threadgroup uint4 a_vectors[SIDE * A_STRIDE / 8], b_vectors[DEPTH * B_STRIDE / 8];
    uint top = group / GROUPS_ACROSS * ROWS * 8, left = group % GROUPS_ACROSS * COLUMNS * 8;
    threadgroup half* a_tiles = (threadgroup half*)a_vectors + top * A_STRIDE;
    threadgroup half* b_tiles = (threadgroup half*)b_vectors + left;

    uint4 next_a[FETCHES], next_b[FETCHES];
    auto fetch = [&](uint k) {
        for (uint f = 0; f < FETCHES; f++) {
            uint i = f * THREADS + lid;
            next_a[f] = ((device const uint4*)a)[((block.y * SIDE + i / (DEPTH / 8)) * n + k) / 8 + i % (DEPTH / 8)];
            next_b[f] = ((device const uint4*)b)[((k + i / (SIDE / 8)) * n + block.x * SIDE) / 8 + i % (SIDE / 8)];
        }
    };

    simdgroup_float8x8 sums[ROWS][COLUMNS];
    for (uint i = 0; i < ROWS; i++)
        for (uint j = 0; j < COLUMNS; j++) sums[i][j] = simdgroup_float8x8(0);

    fetch(0);
    for (uint k = 0; k < n; k += DEPTH) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint f = 0; f < FETCHES; f++) {
            uint i = f * THREADS + lid;
            a_vectors[i / (DEPTH / 8) * (A_STRIDE / 8) + i % (DEPTH / 8)] = next_a[f];
            b_vectors[i / (SIDE / 8) * (B_STRIDE / 8) + i % (SIDE / 8)] = next_b[f];
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (k + DEPTH < n) fetch(k + DEPTH);

        for (uint step = 0; step < DEPTH; step += 8) {
            simdgroup_half8x8 lefts[ROWS], rights[COLUMNS];
            for (uint i = 0; i < ROWS; i++) simdgroup_load(lefts[i], a_tiles + 8 * i * A_STRIDE + step, A_STRIDE);
            for (uint j = 0; j < COLUMNS; j++) simdgroup_load(rights[j], b_tiles + step * B_STRIDE + 8 * j, B_STRIDE);
            for (uint i = 0; i < ROWS; i++)
                for (uint j = 0; j < COLUMNS; j++)
                    simdgroup_multiply_accumulate(sums[i][j], lefts[i], rights[j], sums[i][j]);
        }
    }

    c += (block.y * SIDE + top) * n + block.x * SIDE + left;
    for (uint i = 0; i < ROWS; i++) {
        for (uint j = 0; j < COLUMNS; j++) {
            simdgroup_half8x8 rounded;
            rounded.thread_elements() = half2(sums[i][j].thread_elements());
            simdgroup_store(rounded, c + 8 * i * n + 8 * j, n);
        }
    }
}
