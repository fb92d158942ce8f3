#include <metal_stdlib>
using namespace metal;

kernel void scale(device const float* source, device float* result, constant float& factor,
                  uint i [[thread_position_in_grid]]) {
    result[i] = source[i] * factor;  // scales
}

kernel void copy_vectors(device const uchar* source, device uchar* result, constant ulong2& offsets,
                         uint i [[thread_position_in_grid]]) {
    ((device float4*)(result + offsets.y))[i] = ((device const float4*)(source + offsets.x))[i];
}

kernel void copy_packed(device const packed_uchar4* source, device packed_uchar4* result,
                        uint i [[thread_position_in_grid]]) {
    result[i] = source[i];
}

kernel void neighbours(device const float* source, device float* result, uint i [[thread_position_in_grid]]) {
    result[i] = source[i - 1] + 10 * source[i] + 100 * source[i + 1];
}

kernel void through_aliases(device int* first, device int* second) {
    int before = second[0];
    first[1] = 7;
    first[2] = before + second[0];
}

kernel void add_halves(device const half* a, device const half* b, device half* sums, uint i [[thread_position_in_grid]]) {
    sums[i] = a[i] + b[i];
}

kernel void stray_everywhere(device float* result, constant int& at, constant float* table,
                             threadgroup float* dynamic, device atomic_uint* counts) {
    float own[4] = {1, 2, 3, 4};
    threadgroup float shared[4];
    own[at] = 5, shared[at] = 6, dynamic[at] = 7;
    result[0] = own[at], result[1] = shared[at], result[2] = dynamic[at], result[3] = table[at];
    result[4] = atomic_fetch_add_explicit(&counts[at], 1, memory_order_relaxed);
}

kernel void forged(device const ulong* addresses, device float* result, uint i [[thread_position_in_grid]]) {
    result[i] = *(device const float*)addresses[i];
}

kernel void misaligned_atomic(device uchar* bytes, constant uint& at) {
    atomic_fetch_add_explicit((device atomic_uint*)(bytes + at), 1, memory_order_relaxed);
}

kernel void endless(device uint* state, uint i [[thread_position_in_grid]]) {
    uint number = 2 * i + state[0];
    while (number != 1) number = number * 5 + 2;  // endless
    state[1] = number;
}

kernel void counts_long(device ulong* state, constant uint& n) {
    for (uint i = 0; i < n; i++)
        for (uint j = 0; j < n; j++) state[j % 2] += state[i % 2] * j + 1;
}

// No thread that skips the barrier may keep the others from passing it.
kernel void divergent_barrier(device uint* result, uint i [[thread_index_in_threadgroup]]) {
    threadgroup uint slots[96];
    slots[i] = i;
    uint other = 0;
    if (i % 2) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
        other = slots[95 - i];
    }
    result[i] = other + 1000 * simd_sum(1u);
}

// Counts on lock step, as old reductions do.
kernel void lock_step_sum(device uint* values, uint i [[thread_index_in_simdgroup]]) {
    threadgroup uint slots[32];
    slots[i] = values[i];
    for (uint half_ = 16; half_ > 0; half_ /= 2)
        if (i < half_) slots[i] += slots[i + half_];
    values[i] = slots[0];
}

// Multiplying matrices changes how the lanes are numbered inside, which nothing may show.
kernel void lanes_beside_tiles(device const half* tile, device uint* seen, device float2* elements,
                               uint lane [[thread_index_in_simdgroup]], uint i [[thread_index_in_threadgroup]]) {
    simdgroup_half8x8 a;
    simdgroup_float8x8 product;
    simdgroup_load(a, tile);
    simdgroup_multiply(product, a, a);
    elements[i] = product.thread_elements();
    seen += 8 * i;
    seen[0] = lane;
    seen[1] = simd_shuffle(i, (lane * 7 + 3) % 32);
    seen[2] = simd_shuffle_down(i, 3);
    seen[3] = uint(ulong(simd_ballot(lane % 3 == 0)));
    seen[4] = simd_prefix_exclusive_sum(lane);
    seen[5] = uint(quad_sum(float(lane)));
    if (lane % 5 == 2) seen[6] = simd_broadcast_first(i), seen[7] = simd_prefix_inclusive_sum(1u);
}

// A 24 x 24 by 24 x 16 product: three rows of tiles and three steps leave one over in each direction.
template <typename Stored, typename Factor, typename Sum>
kernel void product(device const Stored* a, device const Stored* b, device Sum* c) {
    simdgroup_matrix<Sum, 8, 8> sums[3][2];
    simdgroup_matrix<Factor, 8, 8> lefts[3], rights[2];
    auto load = [](thread simdgroup_matrix<Factor, 8, 8>& tile, device const Stored* source, uint stride) {
        simdgroup_matrix<Stored, 8, 8> stored;
        simdgroup_load(stored, source, stride);
        tile.thread_elements() = vec<Factor, 2>(stored.thread_elements());
    };
    for (uint i = 0; i < 6; i++) simdgroup_load(sums[i / 2][i % 2], c + i / 2 * 128 + i % 2 * 8, 16);
    for (uint k = 0; k < 24; k += 8) {
        for (uint i = 0; i < 3; i++) load(lefts[i], a + i * 8 * 24 + k, 24);
        for (uint j = 0; j < 2; j++) load(rights[j], b + k * 16 + 8 * j, 16);
        for (uint i = 0; i < 3; i++)
            for (uint j = 0; j < 2; j++) simdgroup_multiply_accumulate(sums[i][j], lefts[i], rights[j], sums[i][j]);
    }
    for (uint i = 0; i < 6; i++) simdgroup_store(sums[i / 2][i % 2], c + i / 2 * 128 + i % 2 * 8, 16);
}

#define PRODUCT(name, ...) \
    template [[host_name(name)]] kernel decltype(product<__VA_ARGS__>) product<__VA_ARGS__>;
PRODUCT("product_half", half, half, float)
PRODUCT("product_half_sums", half, half, half)
PRODUCT("product_widened", half, float, float)
PRODUCT("product_bfloat", bfloat, bfloat, float)
PRODUCT("product_float", float, float, float)

// Each call hands a pointer to its own variable down to the next.
[[clang::noinline]] void descend(thread uint* above, uint depth) {
    uint own[2] = {depth, 0};
    if (depth > 0) descend(own + depth % 2, depth - 1);
    *above += own[0] + own[1];
}

kernel void recursive(device uint* result, constant uint& depth, uint i [[thread_position_in_grid]]) {
    uint total = 0;
    descend(&total, depth + i % 3);
    result[i] = total;
}

uint branch_out(uint depth) { return depth == 0 ? 1 : branch_out(depth - 1) * 3 ^ branch_out(depth - 1 - depth % 2 * (depth > 1)); }

kernel void endless_recursion(device uint* result, constant uint& depth) { *result = branch_out(depth); }

kernel void corners(device atomic_uint* counts, uint3 position [[thread_position_in_grid]], uint3 grid [[threads_per_grid]]) {
    if (all(position == grid - 1)) atomic_fetch_add_explicit(&counts[0], 1, memory_order_relaxed);
    if (position.x % 1000 == 0) atomic_fetch_add_explicit(&counts[1], 1, memory_order_relaxed);
}

kernel void far_apart(device uchar* bytes, constant ulong& at) { bytes[at] = bytes[0] + 1; }

kernel void sampled(texture2d<float> image, texture2d<float, access::write> result, sampler linear,
                    uint2 at [[thread_position_in_grid]]) {
    result.write(image.sample(linear, (float2(at) + 1) / 8), at);
}

// Loops whose accesses are tested once, before they start.
template <typename Counter>
kernel void walk(device const uint* source, device uint* result, constant long4& way) {
    Counter first = way.x, end = way.y, step = way.z;
    uint up = 0, down = 0, exact = 0, advanced = 0;
    for (Counter i = first; i < end; i += step) up = 3 * up + source[i + way.w];
    for (Counter i = end; i > first; i -= step) down = 3 * down + source[2 * i + Counter(way.w)];
    for (Counter i = first; i != end; i++) exact = 3 * exact + source[Counter(i * step)];
    source += way.w;
    for (Counter i = first; i <= end; i += step, source += way.z) advanced = 3 * advanced + *source;
    result[0] = up, result[1] = down, result[2] = exact, result[3] = advanced;
}

template [[host_name("walk_int")]] kernel decltype(walk<int>) walk<int>;
template [[host_name("walk_uint")]] kernel decltype(walk<uint>) walk<uint>;
template [[host_name("walk_ushort")]] kernel decltype(walk<ushort>) walk<ushort>;
template [[host_name("walk_long")]] kernel decltype(walk<long>) walk<long>;

// Later rounds of the first lanes overwrite what the others wrote.
kernel void overwrites(device uint* values, constant uint& n, uint lane [[thread_index_in_simdgroup]]) {
    threadgroup uint slots[256];
    for (uint i = lane; i < n; i += 8) slots[i] = lane;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = lane; i < n; i += 32) values[i] = slots[i];
}

// Threads of many SIMD-groups make the same change to one element.
kernel void conjugates(device float2* values, uint i [[thread_index_in_threadgroup]]) {
    threadgroup float2 slots[4];
    uint at = min(i, 3u);
    slots[at] = values[at] * 2;
    slots[at].y = -slots[at].y;
    threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup);
    if (i < 4) values[i] = slots[i];
}

kernel void gather_rows(device const uint* starts, device const uint* picks, device const float* table,
                        device float* sums, uint row [[thread_position_in_grid]]) {
    float sum = 0;
    for (uint at = starts[row]; at < starts[row + 1]; at++) {
        if (picks[at] % 2) sum += table[picks[at]];
    }
    sums[row] = sum;
}

// Sums the products of three pairs of tiles, of which the first starts at `start`.
template <typename T, bool TURNS_LEFT, bool TURNS_RIGHT>
kernel void staged(device const T* source, device float* result, constant uint& count, constant ulong& start,
                   threadgroup T* stage, uint lane [[thread_index_in_simdgroup]]) {
    for (uint i = lane; i < count; i += 32) stage[i] = source[i];
    simdgroup_barrier(mem_flags::mem_threadgroup);
    simdgroup_float8x8 sum(0);
    for (uint i = 0; i < 3; i++) {
        simdgroup_matrix<T, 8, 8> left, right;
        simdgroup_load(left, stage + start + 8 * i, 24, 0, TURNS_LEFT);
        simdgroup_load(right, stage + start + 192 + 64 * i, 8, 0, TURNS_RIGHT);
        simdgroup_multiply_accumulate(sum, left, right, sum);
    }
    simdgroup_store(sum, result);
}

#define STAGED(name, ...) template [[host_name(name)]] kernel decltype(staged<__VA_ARGS__>) staged<__VA_ARGS__>;
STAGED("staged_00", half, false, false)
STAGED("staged_01", bfloat, false, true)
STAGED("staged_10", half, true, false)
STAGED("staged_11", half, true, true)

// Follows links from each start, and remembers the way on a stack that may be too short.
kernel void follow(device const int* links, device int* sums, uint start [[thread_position_in_grid]]) {
    int way[8], depth = 0, sum = 0;
    for (int at = start; at > 0; at = links[at]) way[depth++] = at;
    while (depth--) sum = 3 * sum + way[depth];
    sums[start] = sum;
}

// The last two of each three look as if they could be loaded as a pair.
kernel void ends_of_rows(device const float* rows, device float* sum, constant int& width, constant int& most) {
    float total = 0;
    for (int i = 1; i * i <= most; i++) total += rows[width * i - 3] + rows[width * i - 2] + rows[width * i - 1];
    *sum = total;
}

// In each round, a lane walks to its next mark and takes in where its neighbour has stopped.
kernel void compare_walks(device const uchar* marks, device uint* sums, constant uint& rounds,
                          uint lane [[thread_index_in_simdgroup]]) {
    threadgroup uint places[32];
    uint at = lane, sum = 0, round = 0;
    do {
        do at++;
        while (!marks[at]);
        places[lane] = at;
        sum = 3 * sum + places[lane ^ 1];
    } while (++round < rounds);
    sums[lane] = sum;
}

// The sum needs the whole warp, so the loop before it goes round under a mask.
kernel void masked_sums(device const uint* counts, device const float* terms, device float* sums,
                        uint lane [[thread_index_in_simdgroup]]) {
    if (counts[lane]) {
        float sum = 0;
        for (uint i = 0; i < counts[lane]; i++) sum += terms[i * lane];
        sums[lane] = simd_sum(sum);
    }
}

kernel void cross(device const float* image, device float* sums, constant int2& size, uint2 at [[thread_position_in_grid]]) {
    device const float* own = image + int(at.y * size.x + at.x);
    float sum = 0;
    if (at.x > 0) sum += own[-1];
    if (int(at.x) < size.x - 1) sum += own[1];
    if (at.y > 0) sum += own[-size.x];
    if (int(at.y) < size.y - 1) sum += own[size.x];
    sums[at.y * size.x + at.x] = sum;
}

template <typename T>
kernel void turn_blocks(device const T* rows, device T* columns, uint i [[thread_index_in_threadgroup]]) {
    threadgroup T tile[16][8][8];
    T own[8];
    for (uint k = 0; k < 8; k++) own[k] = rows[8 * i + k];
    for (uint k = 0; k < 8; k++) tile[i / 8][k][i % 8] = own[k];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint k = 0; k < 8; k++) columns[8 * i + k] = tile[i / 8][i % 8][k];
}
template [[host_name("turn_halves")]] kernel decltype(turn_blocks<half>) turn_blocks<half>;
template [[host_name("turn_floats")]] kernel decltype(turn_blocks<float>) turn_blocks<float>;
