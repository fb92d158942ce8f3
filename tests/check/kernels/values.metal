#include <metal_stdlib>
#include <metal_assert>
using namespace metal;

// check(f32(64, 1), f32(8), grid=8)
kernel void accumulator_never_cleared(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    float sum;
    for (uint k = 0; k < 8; ++k) sum += in[8 * i + k];
    out[i] = sum;  // error: uninitialized-read "'sum'"
}

// check(f32(8, 1), i32(8), grid=8)
kernel void set_on_one_path_only(device const float* in, device int* out, uint i [[thread_position_in_grid]]) {
    int best;
    if (in[i] > 3) best = 1;
    out[i] = best;  // error: uninitialized-read "'best'"
}

// check(f32(8, 1), f32(8), grid=8)
kernel void decides_a_branch(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    bool hit;
    if (in[i] > 3) hit = true;
    if (hit) out[i] = 1;  // error: uninitialized-read
}

// check(f32(8, 1), f32(8), grid=8)
kernel void decides_an_address(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    uint order[8];
    for (uint k = 0; k < 7; ++k) order[k] = k;
    out[i] = in[order[i] & 7];  // error: uninitialized-read "'order'"
}

// check(f32(32), grid=8)
kernel void alpha_never_set(device float4* out, uint i [[thread_position_in_grid]]) {
    float4 colour;
    colour.rgb = float3(i);
    out[i] = colour;  // error: uninitialized-read
}

struct Hit { float distance; bool front; float3 normal; };

bool intersect(float x, thread Hit& hit) {
    if (x < 4) return false;
    hit.distance = x;
    hit.front = true;
    hit.normal = float3(0, 0, 1);
    return true;
}

// check(f32(8), grid=8)
kernel void result_of_a_miss(device float* out, uint i [[thread_position_in_grid]]) {
    Hit hit;
    intersect(i, hit);
    out[i] = hit.distance;  // error: uninitialized-read "hit"
}

// check(f32(64), f32(32), grid=8)
kernel void padding_is_copied(device Hit* hits, device float3* normals, uint i [[thread_position_in_grid]]) {
    Hit hit;
    if (!intersect(i, hit)) return;
    Hit copy = hit;
    hits[i] = copy;
    float3 normal;
    normal.x = 1;
    normal.yz = 2;
    normals[i] = normal;
}

// check(f32(8, 1), f32(8), grid=8)
kernel void discarded_by_a_select(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    float value;
    bool has_value = in[i] > 3;
    if (has_value) value = in[i];
    float doubled = 2 * value;
    out[i] = (has_value ? doubled : 0) + select(0.0f, doubled, has_value);
}

// check(u32(8), grid=8)
kernel void built_from_bit_fields(device uint* out, uint i [[thread_position_in_grid]]) {
    struct { uint low : 4, high : 28; } word;
    word.low = i;
    out[i] = word.low;
}

// check(f32(40, 1), f32(40), 40, grid=64, threadgroup=64)
kernel void the_tail_of_a_tile(device const float* in, device float* out, constant uint& n, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64];
    if (t < n) tile[t] = in[t];
    for (uint span = 32; span > 0; span /= 2) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (t < span) tile[t] += tile[t + span];
    }
    if (t == 0) *out = tile[0];  // error: uninitialized-read "'tile'"
}

// check(f32(40, 1), f32(40), 40, grid=64, threadgroup=64)
kernel void the_corner_of_a_tile_is_never_stored(device const float* in, device float* out, constant uint& n, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64], squares[64];
    if (t < n) tile[t] = in[t];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    squares[63 - t] = fma(tile[63 - t], tile[63 - t], exp(tile[63 - t] * -1));
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t < n) out[t] = squares[t];
}

// check(f32(1), grid=128, threadgroup=128)
kernel void fewer_simdgroups_than_slots(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float partial[32];
    float sum = simd_sum(float(t));
    if (t % 32 == 0) partial[t / 32] = sum;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t < 32) sum = simd_sum(partial[t]);
    if (t == 0) *out = sum;  // error: uninitialized-read "'partial'"
}

// check(f32(2), threadgroups=2, threadgroup=1)
kernel void left_by_another_group(device float* out, uint group [[threadgroup_position_in_grid]]) {
    threadgroup float carry;
    if (group == 0) carry = 1;
    out[group] = carry;  // error: uninitialized-read "'carry'"
}

// check(f32(8), grid=8)
kernel void left_by_an_earlier_iteration(device float* out, uint i [[thread_position_in_grid]]) {
    for (uint k = 0; k < 2; ++k) {
        float value;
        if (k == 0 || i < 4) value = i;
        out[i] += value;  // error: uninitialized-read
    }
}

// check(f32(64), f32(64), grid=32)
kernel void matrix_accumulator_never_cleared(device const float* in, device float* out) {
    simdgroup_float8x8 a, sum;
    simdgroup_load(a, in, 8);
    simdgroup_multiply_accumulate(sum, a, a, sum);
    simdgroup_store(sum, out, 8);  // error: uninitialized-read
}

// check(f32(64, 1), f32(32), grid=32)
kernel void rows_of_a_matrix_that_are_never_stored(device const float* in, device float* out, uint lane [[thread_index_in_simdgroup]]) {
    threadgroup float tile[64], product[64];
    tile[lane] = in[lane];
    simdgroup_barrier(mem_flags::mem_threadgroup);
    simdgroup_float8x8 a, b, c;
    simdgroup_load(a, tile, 8);
    simdgroup_load(b, in, 8);
    simdgroup_multiply(c, a, b);
    simdgroup_store(c, product, 8);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    out[lane] = product[lane];
}

// check(f32(8, 1), empty(8), grid=8)
kernel void accumulates_into_a_new_buffer(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    out[i] += in[i];  // error: uninitialized-read "'out'"
}

// check(empty(1, np.uint32), grid=8)
kernel void counts_in_a_new_buffer(device atomic_uint* count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);  // error: uninitialized-read "'count'"
}

// check(u32(8), grid=8)
kernel void cleared_by_a_mask(device uint* out, uint i [[thread_position_in_grid]]) {
    threadgroup atomic_uint counts[8];
    atomic_fetch_and_explicit(&counts[i], 0, memory_order_relaxed);
    out[i] = atomic_fetch_add_explicit(&counts[i], 1, memory_order_relaxed);
}

// check(empty(100), threadgroups=100 // 32, threadgroup=32)
kernel void grid_rounded_down(device float* out, uint i [[thread_position_in_grid]]) {  // warning: unwritten-output "'out'"
    out[i] = i;
}

// check(empty(100), empty(100), empty(32), empty((8, 4)), grid=100)
// expect: (out == np.arange(100)).all()
kernel void fills_new_buffers(device float* scratch, device float* out, device float* unused, device float3* points, uint i [[thread_position_in_grid]]) {
    scratch[i] = i;
    out[i] = scratch[i];
    if (i < 8) points[i] = float3(i);
}

// check(f32(8), 65536, grid=2)
kernel void product_of_unsigned_sizes(device float* out, constant uint& stride, uint i [[thread_position_in_grid]]) {
    out[i * stride * stride + i] = 1;  // error: index-overflow
}

// check(f32(8), 50000, grid=2)
kernel void product_of_signed_sizes(device float* out, constant int& stride, uint i [[thread_position_in_grid]]) {
    long offset = int(i) * stride * stride;  // error: index-overflow
    out[offset] = 1;
}

// check(f32(70000), f32(70000), grid=70000)
kernel void index_in_a_ushort(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    ushort at = i;  // error: index-overflow
    out[i] = in[at];
}

// check(f32(70000), grid=70000)
kernel void position_in_a_ushort(device float* out, ushort i [[thread_position_in_grid]]) {  // error: index-overflow|limit-exceeded
    out[i] = 1;
}

// check(f32(256), f32(64), grid=64)
kernel void wrapping_on_purpose(device const float* table, device float* out, uint i [[thread_position_in_grid]]) {
    uint hash = i * 2654435761u + 12345u;
    hash ^= hash >> 15;
    out[i] = table[hash % 251] + table[hash >> 24] + table[hash & 255] + table[(i - 1) & 63] + table[(i - 1 + 64) % 64];
    out[i] += table[uchar(hash)];
    if (i - 1 < 63) out[i] += table[i - 1];
    for (int step = -1; step <= 1; ++step)
        if (i + step < 64) out[i] += table[i + step];
    out[i] += table[min(i - 1, 63u)] + table[i - 3 + 5];
}

// check(i32(8, 1), i32(8), grid=8)
kernel void mean_of_nothing(device const int* counts, device int* out, uint i [[thread_position_in_grid]]) {
    out[i] = 100 / counts[i];  // error: division-by-zero
}

// check(u32(16), 0, grid=8)
kernel void width_never_set(device uint2* out, constant uint& width, uint i [[thread_position_in_grid]]) {
    out[i] = uint2(i) % uint2(3, width);  // error: division-by-zero
}

// check(i32(8, 1), i32(8), grid=8)
kernel void guarded_division(device const int* counts, device int* out, uint i [[thread_position_in_grid]]) {
    out[i] = counts[i] ? 100 / counts[i] : 0;
}

// check(u32(33), grid=33)
kernel void mask_of_all_bits(device uint* out, uint bits [[thread_position_in_grid]]) {
    out[bits] = (1u << bits) - 1;  // error|warning: oversized-shift
}

// check(u32(32), np.zeros(64, np.uint64), grid=32)
kernel void shifts_that_fit(device uint* out, device ulong* wide, uint n [[thread_position_in_grid]]) {
    out[n] = rotate(5u, n) + extract_bits(n, 0, 32) + (n ? 7u >> (32 - n) : 0) + (uchar(3) << 12);
    wide[n] = 1ul << (n + 32);
}

// check(f32(8, 20), f32(8), grid=8)
kernel void softmax_without_the_maximum(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    float weight = exp(in[i]);  // error|warning: non-finite "exp"
    out[i] = weight / (1 + weight);
}

// check(f32(24), f32(24), grid=8)
kernel void direction_of_nothing(device const packed_float3* in, device packed_float3* out, uint i [[thread_position_in_grid]]) {
    out[i] = normalize(float3(in[i]));  // error|warning: non-finite
}

// check(f32(8, 100), np.zeros(8, np.float16), grid=8)
kernel void square_in_half(device const float* in, device half* out, uint i [[thread_position_in_grid]]) {
    half x = in[i];
    out[i] = x * x;  // error|warning: non-finite
}

// check(f32(8, 20000), np.zeros(8, np.float16), grid=8)
kernel void narrowed_to_half(device const float* in, device half* out, uint i [[thread_position_in_grid]]) {
    out[i] = half(in[i]);  // error|warning: non-finite
}

// check(f32(8, -1), f32(8), grid=8)
kernel void fast_power_of_a_negative_base(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    float exponent = 2 + in[0];
    out[i] = pow(in[i] - 1, exponent);  // error|warning: non-finite "pow"
}

// check(f32(64), f32(1), grid=64, threadgroup=64)
kernel void through_a_tile_and_a_reduction(device const float* in, device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64];
    tile[t] = in[t] * log(in[t] + (t != 50));  // error|warning: non-finite "log"
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float sum = simd_sum(tile[63 - t]);
    if (t == 0) *out = sum;
}

// check(f32(8, -30), np.float32([np.nan, np.inf] * 4), f32(32), grid=8)
kernel void infinities_on_purpose(device const float* in, device const float* given, device float4* out, uint i [[thread_position_in_grid]]) {
    float sigmoid = 1 / (1 + precise::exp(-in[i]));
    float masked = i > 3 ? -INFINITY : in[i];
    float inverse = 1 / in[i];
    out[i] = float4(sigmoid + exp(masked - in[0]) + min(abs(inverse), 1.0f), masked, 2 * given[i], in[i] == 0 ? 0 : inverse);
}

// check(f32(8, 1), grid=8)
kernel void failed_assertion(device const float* in, uint i [[thread_position_in_grid]]) {
    assert(in[i] < 5);  // error: assertion
}

int sign_of(float x) {
    if (x > 0) return 1;
    if (x < 0) return -1;
}

// check(f32(8, 1), i32(8), grid=8)
kernel void no_return_value(device const float* in, device int* out, uint i [[thread_position_in_grid]]) {
    out[i] = sign_of(in[i]);  // error: undefined-behavior
}

// check(f32(8), grid=8)
kernel void decides_how_long_a_loop_runs(device float* out, uint i [[thread_position_in_grid]]) {
    int count;
    for (int k = 0; k < min(count, 4); ++k) out[i] += 1;  // error: uninitialized-read "'count'"
}

// check(f32(8), grid=8)
kernel void a_pointer_never_set(device float* out, uint i [[thread_position_in_grid]]) {
    device float* to;
    if (i < 4) to = out + i;
    *to = 1;  // error: uninitialized-read "'to'" // error: out-of-bounds
}

// check(textures=[image()], grid=(8, 8))
kernel void reaches_a_texture(texture2d<float, access::write> out, uint2 at [[thread_position_in_grid]]) {
    float4 colour;
    if (at.x < 4) colour = 1;
    out.write(colour, at);  // error: uninitialized-read "'colour'"
}

struct Moments {
    float sum, squares;
    Moments() : sum(0) {}
};

[[clang::noinline]] Moments with(Moments moments, float x) {
    moments.sum += x;
    moments.squares += x * x;
    return moments;
}

// check(f32(8), grid=8)
kernel void a_constructor_forgets_a_member(device float* out, uint i [[thread_position_in_grid]]) {
    Moments moments;
    out[i] = with(moments, i).squares;  // error: uninitialized-read
}

// check(f32(8), grid=8)
kernel void the_forgotten_member_is_not_used(device float* out, uint i [[thread_position_in_grid]]) {
    Moments moments;
    out[i] = with(moments, i).sum;
}

// check(f32(8), f32(1), grid=8)
kernel void added_atomically(device const float* in, device atomic_float* total, uint i [[thread_position_in_grid]]) {
    float sum;
    sum += in[i];
    atomic_fetch_add_explicit(total, sum, memory_order_relaxed);  // error: uninitialized-read "'sum'"
}

// check(empty(8), f32(8), 0.0, grid=8)
kernel void times_a_beta_of_zero(device const float* old, device float* out, constant float& beta, uint i [[thread_position_in_grid]]) {
    out[i] = i + beta * old[i];  // error: uninitialized-read "'old'"
}

// check(u32(8), grid=8)
kernel void bits_that_a_mask_removes(device uint* out, uint i [[thread_position_in_grid]]) {
    uchar4 bytes;
    bytes.x = i;
    bytes.y = 1;
    out[i] = (as_type<uint>(bytes) & 0xffff) + (as_type<uint>(bytes) << 16);
}

// check(f32(32), grid=32)
kernel void broadcast_from_the_one_lane_that_set_it(device float* out, uint t [[thread_index_in_simdgroup]]) {
    float value;
    if (t == 0) value = 5;
    out[t] = simd_broadcast_first(value) + simd_shuffle(value, 0);
}

// check(empty(16), grid=8)
kernel void writes_every_other_element(device float* out, uint i [[thread_position_in_grid]]) {  // warning: unwritten-output
    out[2 * i] = i;
}

// check(f32(8), 2**31 - 4, grid=8)
kernel void signed_sum_that_wraps(device float* out, constant int& base, uint i [[thread_position_in_grid]]) {
    int at = base + int(i);  // error: index-overflow
    out[long(at) - base] = 1;
}

// check(f32(256), 70000, grid=2)
kernel void widened_too_late(device float* out, constant uint& side, uint i [[thread_position_in_grid]]) {
    size_t plane = side * side;  // error: index-overflow
    out[i * plane] = 1;
}

// check(f32(256), f32(256), grid=200)
kernel void index_in_a_char(device const float* table, device float* out, uint i [[thread_position_in_grid]]) {
    char code = i;  // error: index-overflow
    out[i] = table[code];
}

// check(np.float32([0.1] * 3), f32(1), grid=1)
kernel void variance_below_zero(device const float* in, device float* out) {
    float mean = (in[0] + in[1] + in[2]) / 3;
    *out = sqrt(in[0] * in[0] - mean * mean - 1e-9f);  // error: non-finite "sqrt"
}

// check(f32(8), f32(1), grid=8)
kernel void a_nan_added_atomically(device const float* in, device atomic_float* loss, uint i [[thread_position_in_grid]]) {
    atomic_fetch_add_explicit(loss, in[i] / in[7], memory_order_relaxed);  // error: non-finite
}

// check(np.full(64, 100, np.float16), np.zeros(64, np.float16), grid=32)
kernel void matrix_product_in_half(device const half* in, device half* out) {
    simdgroup_half8x8 a, product;
    simdgroup_load(a, in, 8);
    simdgroup_multiply(product, a, a);  // error: non-finite
    simdgroup_store(product, out, 8);
}

// check(f32(24), f32(8), grid=8)
kernel void slabs_of_an_axis_aligned_ray(device const packed_float3* directions, device float* out, uint i [[thread_position_in_grid]]) {
    float3 inverse = 1 / (float3(directions[i]) + float3(1, 0, 0));
    float3 near = -inverse, far = inverse;
    float entry = max3(min(near.x, far.x), min(near.y, far.y), min(near.z, far.z));
    out[i] = isfinite(inverse.y) ? 0 : entry + clamp(inverse.z, 0.0f, 1.0f) + atan(inverse.y);
}

// check(np.float32([-np.inf] * 8), grid=8)
kernel void softmax_of_a_row_that_is_all_masked(device float* x, uint i [[thread_position_in_grid]]) {
    float weight = exp(x[i] - simd_max(x[i]));  // warning: non-finite "from infinities"
    x[i] = weight / simd_sum(weight);
}

// check(np.float32([-np.inf, 1, np.inf, 2]), np.float32([np.nan] * 4), grid=4)
kernel void a_given_nan_meets_an_infinity(device float* x, device const float* y, uint i [[thread_position_in_grid]]) {
    x[i] = (x[i] - x[i]) * y[i] + exp(y[i] * x[i]);
}

// check(np.full(8, 300, np.float16), grid=8)
kernel void a_norm_in_half(device half* x, uint i [[thread_position_in_grid]]) {
    half energy = simd_sum(x[i] * x[i]);  // warning: non-finite "finite wrong value"
    x[i] /= sqrt(energy) + 0.001h;
}

// check(np.float16([-20, -300, 300, 5]), grid=4)
kernel void overflows_that_saturate_rightly(device half* x, uint i [[thread_position_in_grid]]) {
    half v = x[i];
    x[i] = v / (1 + exp(-v)) + 1 / (1 + v * v) + precise::tanh(v * v * v) + min(v * v, 9.0h);
}

// check(f32(8), i32(8), grid=8)
kernel void a_nan_that_ends_as_an_integer(device const float* x, device int* codes, uint i [[thread_position_in_grid]]) {
    float scaled = x[i] / simd_max(x[i]);  // warning: non-finite "an integer"
    codes[i] = int(127 * scaled);
}

// check(f32(1), grid=8)
kernel void an_atomic_sum_overflows(device atomic_float* total) {
    atomic_fetch_add_explicit(total, 1e38f, memory_order_relaxed);  // error: non-finite "atomic"
}

// check(f32(8, -1), u32(8), grid=4)
kernel void negative_floats_to_unsigned(device const float2* x, device uint2* out, uint i [[thread_position_in_grid]]) {
    out[i] = uint2(x[i]);  // warning: undefined-behavior "-2 is out of range"
}

// check(np.float32([-0.9, 255.9, np.nan, 1e30]), u32(4), textures=[image()], grid=4)
kernel void conversions_that_are_defined(device const float* x, device uint* out, texture2d<float> in, uint i [[thread_position_in_grid]]) {
    uint byte = uchar(x[i]);
    out[i] = (i < 3 ? byte : 0) + pack_float_to_unorm4x8(x[i]) + int(clamp(x[i], 0.0f, 9.0f));
    if (i == 3) out[i] += uint(in.sample(sampler(filter::linear), x[i]).x);
}

// check(np.int32([2**30] * 8), grid=8)
kernel void the_middle_of_two_large_ints(device int* x, uint i [[thread_position_in_grid]]) {
    x[i] = (x[i] + (1 << 30)) / 2;  // warning: undefined-behavior "reaches an output"
}

// check(np.int32([70000] * 8), f32(4), grid=4)
kernel void an_overflow_decides_a_branch(device const int2* at, device float* out, uint i [[thread_position_in_grid]]) {
    int2 squares = at[i] * at[i];  // warning: undefined-behavior "decides a branch"
    if (squares.x < 1000000000) out[i] = 1;
}

// check(i32(8, 100000), grid=8)
kernel void hashes_overflow_on_purpose(device int* x, uint i [[thread_position_in_grid]]) {
    x[i] = ((x[i] * 73856093) ^ (x[i] * 19349663)) ^ int(uint(x[i]) * 2654435761u);
}

// check(np.int32([-2**31, -1]), grid=1)
kernel void the_lowest_int_over_minus_one(device int* x) {
    x[0] /= x[1];  // error: undefined-behavior "divided by -1"
}

// check(f32(1), 65540, grid=1)
kernel void a_count_cut_to_a_short(device float* out, constant uint& count) {
    ushort n = count;  // warning: index-overflow "65540 becomes 4"
    for (uint k = 0; k < n; ++k) *out += 1;
}

// check(f32(8), np.int64([2**31]), grid=1)
kernel void an_offset_cut_to_an_int(device float* out, constant long& start) {
    int offset = start;  // error: index-overflow "becomes -2147483648"
    out[offset] = 1;
}

// check(f32(8), np.uint64([7 << 32 | 3]), grid=1)
// expect: out[3] == 1
kernel void an_index_packed_with_its_key(device float* out, constant ulong& best) {
    out[uint(best)] = 1;
}

// check(np.uint32([1, 2, 3, 32]), grid=1)
kernel void an_oversized_shift_of_a_vector(device uint4* x) {
    *x = (uint4(1) << *x) - 1;  // warning: oversized-shift "shifts by 32"
}

thread const float& larger(float a, float b) {
    float result = max(a, b);
    return result;
}

// check(f32(8), grid=8)
kernel void a_reference_to_a_dead_local(device float* x, uint i [[thread_position_in_grid]]) {
    x[i] = larger(x[i], 1);  // error: undefined-behavior "'result'"
}

// check(f32(1), 260, grid=1)
kernel void a_countdown_cut_to_a_char(device float* out, constant uint& count) {
    for (uchar left = count; left > 0; --left) *out += 1;  // warning: index-overflow "260 becomes 4"
}

// check(np.float32([3, 0]), grid=1)
kernel void a_division_is_shown_as_it_is_written(device float* x) {
    x[0] /= x[1];  // error: non-finite "3 / 0 is infinity"
}
