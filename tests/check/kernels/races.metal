#include <metal_stdlib>
using namespace metal;

constant constexpr auto relaxed = memory_order_relaxed;

// check(f32(256, 1), f32(1), grid=256, threadgroup=64)
kernel void sum_without_an_atomic(device const float* in, device float* total, uint i [[thread_position_in_grid]]) {
    *total += in[i];  // error: data-race "'total'"
}

// check(f32(1), grid=128, threadgroup=64)
kernel void one_thread_of_each_group(device float* total, uint t [[thread_index_in_threadgroup]]) {
    if (t == 0) *total += 1;  // error: data-race "threadgroup"
}

// check(f32(256, 1), u32(1), grid=256, threadgroup=64)
kernel void all_raise_one_flag(device const float* in, device uint* found, uint i [[thread_position_in_grid]]) {
    if (in[i] > 9) *found = 1;  // warning: data-race
}

// check(u32(1), grid=256, threadgroup=64)
kernel void an_accepted_race(device uint* any, uint i [[thread_position_in_grid]]) {
    *any = i;  // metalloid: allow(data-race) any thread will do
}

// check(f32(128, 1), grid=127, threadgroup=32)
kernel void shift_in_place(device float* x, uint i [[thread_position_in_grid]]) {
    x[i] = x[i + 1];  // error: data-race "'x'"
}

// check(x := f32(128, 1), x, grid=128, threadgroup=32)
kernel void reverse_through_an_alias(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    out[127 - i] = in[i];  // error: data-race
}

// check(x := f32(128, 1), x[1:], grid=127, threadgroup=127)
kernel void overlapping_views(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    out[i] = in[i];  // error: data-race
}

// check(x := f32(128, 1), x, grid=128, threadgroup=32)
kernel void in_place_through_an_alias(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    out[i] = 2 * in[i];
}

// check(f32(16), grid=4, threadgroup=1)
kernel void components_of_one_vector(device float4* out, uint i [[thread_position_in_grid]]) {
    out[0][i] = i;  // error: data-race
}

// check(f32(16), grid=2, threadgroup=1)
kernel void swizzles_of_one_vector(device float4* out, uint i [[thread_position_in_grid]]) {
    if (i == 0) out[0].x = 1;
    else out[0].y = 2;  // error: data-race
}

struct Pixel { uchar red, green; half depth; };

// check(np.zeros(257, np.uint8), np.zeros(128, np.uint8), grid=96, threadgroup=32)
kernel void neighbouring_bytes_and_fields(device uchar* bytes, device Pixel* pixels, uint i [[thread_position_in_grid]]) {
    bytes[i * 37 % 96] += i;
    if (i < 32) pixels[i].red++;
    else if (i < 64) pixels[i - 32].green++;
    else pixels[i - 64].depth = i;
}

// check(np.zeros(32, np.uint8), grid=64, threadgroup=64)
kernel void nibbles_of_one_byte(device uchar* packed, uint i [[thread_position_in_grid]]) {
    packed[i % 32] |= 5 << (i / 32 * 4);  // error: data-race
}

// check(u32(2), grid=64, threadgroup=64)
kernel void a_byte_of_anothers_word(device uint* out, uint i [[thread_position_in_grid]]) {
    if (i == 0) out[0] = 7;
    if (i == 40) out[1] = ((device uchar*)out)[3];  // error: data-race
}

// check(u32(1), grid=256, threadgroup=64)
kernel void cleared_in_the_same_dispatch(device uint* count, uint i [[thread_position_in_grid]]) {
    if (i == 0) *count = 0;  // error: data-race "atomic"
    threadgroup_barrier(mem_flags::mem_device);
    atomic_fetch_add_explicit((device atomic_uint*)count, 1, relaxed);
}

// check(f32(128), f32(128), grid=128, threadgroup=128)
kernel void device_memory_behind_the_wrong_flag(device float* scratch, device float* out, uint t [[thread_index_in_threadgroup]]) {
    scratch[t] = t;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[t] = scratch[127 - t];  // error: data-race "mem_device"
}

// check(f32(256), f32(256), grid=256, threadgroup=128)
// expect: (out == np.arange(256) ^ 127).all()
kernel void device_memory_within_a_group(device float* scratch, device float* out, uint i [[thread_position_in_grid]]) {
    scratch[i] = i;
    threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup);
    out[i] = scratch[i ^ 127];
}

// check(f32(64), grid=64, threadgroup=64)
kernel void simdgroup_barrier_between_simdgroups(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64];
    tile[t] = t;
    simdgroup_barrier(mem_flags::mem_threadgroup);
    out[t] = tile[63 - t];  // error: data-race
}

// check(f32(64), grid=64, threadgroup=64)
// expect: (out == np.arange(64) ^ 31).all()
kernel void simdgroup_barrier_within_one(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64];
    tile[t] = t;
    simdgroup_barrier(mem_flags::mem_threadgroup);
    out[t] = tile[t ^ 31];
}

// check(f32(1), grid=64, threadgroup=64)
kernel void unrolled_last_warp(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup volatile float sums[64];
    sums[t] = t;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint span = 32; span > 0; span /= 2)
        if (t < span) sums[t] += sums[t + span];  // warning: data-race "simdgroup_barrier"
    if (t == 0) *out = sums[0];
}

// check(f32(1), grid=64, threadgroup=64)
// expect: out[0] == 2016
kernel void last_warp_with_simdgroup_barriers(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float sums[64];
    sums[t] = t;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t >= 32) return;
    for (uint span = 32; span > 0; span /= 2) {
        if (t < span) sums[t] += sums[t + span];
        simdgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (t == 0) *out = sums[0];
}

// check(f32(128), grid=128, threadgroup=128)
kernel void scan_with_one_barrier(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float sums[128];
    sums[t] = t;
    for (uint span = 1; span < 128; span *= 2) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (t >= span) sums[t] += sums[t - span];  // error: data-race "'sums'"
    }
    out[t] = sums[t];
}

// check(f32(128), grid=128, threadgroup=128)
// expect: (out == np.arange(128).cumsum()).all()
kernel void scan_with_two_buffers(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float sums[2][128];
    uint side = 0;
    sums[0][t] = t;
    for (uint span = 1; span < 128; span *= 2, side ^= 1) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
        sums[side ^ 1][t] = sums[side][t] + (t >= span ? sums[side][t - span] : 0);
    }
    out[t] = sums[side][t];
}

// The last writer also read last: only an earlier reader is at odds with it.
// check(f32(128), grid=128, threadgroup=128)
kernel void many_readers_and_one_of_them_writes(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float pivot;
    if (t == 0) pivot = 1;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[t] = pivot;
    if (t == 127) pivot = 2;  // error: data-race "'pivot'"
}

// check(f32(129), grid=128, threadgroup=32)
kernel void the_last_group_overwrites_what_all_read(device float* x, uint i [[thread_position_in_grid]]) {
    x[i + 1] = x[0];
    threadgroup_barrier(mem_flags::mem_device);
    if (i == 127) x[0] = 5;  // error: data-race
}

// check(f32(64), 600, grid=64, threadgroup=64)
// expect: (out == (np.arange(64) + 600) % 64).all()
kernel void many_barriers(device float* out, constant uint& steps, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float ring[64];
    float value = t;
    for (uint step = 0; step < steps; ++step) {
        ring[t] = value;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        value = ring[(t + 1) % 64];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    out[t] = value;
}

// check(f32(64), f32(64), grid=32, threadgroup=32)
kernel void matrices_through_a_tile(device const float* in, device float* out, uint lane [[thread_index_in_simdgroup]]) {
    threadgroup float tile[64];
    simdgroup_float8x8 m;
    simdgroup_load(m, in, 8);
    simdgroup_store(m, tile, 8);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    out[lane] = tile[63 - lane];
}

// check(f32(64, 1), f32(64), grid=64, threadgroup=64)
kernel void two_simdgroups_store_one_matrix(device const float* in, device float* out, uint s [[simdgroup_index_in_threadgroup]]) {
    simdgroup_float8x8 m = make_filled_simdgroup_matrix<float, 8, 8>(in[s]);
    simdgroup_store(m, out, 8);  // error: data-race
}

// check(u32(256, 1), u32(1), u32(256), grid=256, threadgroup=64)
// expect: sorted(kept[:128]) == list(range(1, 256, 2))
kernel void append(device const uint* in, device atomic_uint* count, device uint* kept, uint i [[thread_position_in_grid]]) {
    if (in[i] & 1) kept[atomic_fetch_add_explicit(count, 1, relaxed)] = in[i];
}

// check(u32(512), u32(512), grid=256, threadgroup=64)
// expect: sorted(values)[256:] == list(range(1, 257))
kernel void hash_table(device atomic_uint* keys, device uint* values, uint i [[thread_position_in_grid]]) {
    for (uint slot = i * i % 512;; slot = (slot + 1) % 512) {
        uint free = 0;
        if (atomic_compare_exchange_weak_explicit(keys + slot, &free, i + 1, relaxed, relaxed)) {
            values[slot] = i + 1;
            return;
        }
    }
}

template <memory_order Take, memory_order Give, bool Fenced>
void add_under_lock(device atomic_uint* lock, device uint* total) {
    for (bool done = false; !done;) {
        if (atomic_exchange_explicit(lock, 1, Take) == 0) {
            if (Fenced) atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_device);
            *total += 1;
            if (Fenced) atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_device);
            atomic_store_explicit(lock, 0, Give);
            done = true;
        }
    }
}

// check(u32(1), u32(1), grid=256, threadgroup=64)
kernel void relaxed_lock(device atomic_uint* lock, device uint* total) {
    add_under_lock<relaxed, relaxed, false>(lock, total);  // error: data-race "relaxed"
}

// check(u32(1), u32(1), grid=256, threadgroup=64)
kernel void lock_that_only_acquires(device atomic_uint* lock, device uint* total) {
    add_under_lock<memory_order_acquire, relaxed, false>(lock, total);  // error: data-race
}

// check(u32(1), u32(1), grid=256, threadgroup=64)
// expect: total[0] == 256
kernel void acquire_release_lock(device atomic_uint* lock, device uint* total) {
    add_under_lock<memory_order_acquire, memory_order_release, false>(lock, total);
}

// check(u32(1), u32(1), grid=256, threadgroup=64)
// expect: total[0] == 256
kernel void fenced_lock(device atomic_uint* lock, device uint* total) {
    add_under_lock<relaxed, relaxed, true>(lock, total);
}

// check(u32(2), u32(1), grid=128, threadgroup=64)
kernel void two_locks_for_one_total(device atomic_uint* locks, device uint* total, uint group [[threadgroup_position_in_grid]]) {
    add_under_lock<memory_order_acquire, memory_order_release, false>(locks + group, total);  // error: data-race
}

template <thread_scope Scope>
void last_group_sums(device float* partial, device atomic_uint* done, device float* total, threadgroup bool& is_last, uint group, uint t) {
    if (t == 0) {
        partial[group] = group + 1;
        atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, Scope);
        is_last = atomic_fetch_add_explicit(done, 1, relaxed) == 7;
        atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, Scope);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
    if (is_last && t >= 32) {
        float sum = simd_sum(t < 40 ? partial[t - 32] : 0);
        if (t == 32) *total = sum;
    }
}

// check(f32(8), u32(1), f32(1), threadgroups=8, threadgroup=64)
// expect: total[0] == 36
kernel void single_pass_reduction(device float* partial, device atomic_uint* done, device float* total,
                                  uint group [[threadgroup_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
    threadgroup bool is_last;
    last_group_sums<thread_scope_device>(partial, done, total, is_last, group, t);
}

// check(f32(8), u32(1), f32(1), threadgroups=8, threadgroup=64)
kernel void fences_of_too_narrow_a_scope(device float* partial, device atomic_uint* done, device float* total,
                                         uint group [[threadgroup_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
    threadgroup bool is_last;
    last_group_sums<thread_scope_threadgroup>(partial, done, total, is_last, group, t);  // error: data-race
}

// check(f32(32), grid=64, threadgroup=64)
// expect: (out == np.arange(32)).all()
kernel void flag_between_simdgroups(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic_uint ready;
    threadgroup float message[32];
    if (t == 0) atomic_store_explicit(&ready, 0, relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t >= 32) {
        message[t - 32] = t - 32;
        simdgroup_barrier(mem_flags::mem_threadgroup);
        if (t == 32) atomic_store_explicit(&ready, 1, memory_order_release);
    } else {
        while (!atomic_load_explicit(&ready, memory_order_acquire)) {}
        out[t] = message[t];
    }
}

// check(f32(1), grid=64, threadgroup=64)
kernel void written_after_the_flag(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic_uint ready;
    threadgroup float message;
    if (t == 0) {
        atomic_store_explicit(&ready, 0, relaxed);
        message = 0;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t == 32) {
        atomic_store_explicit(&ready, 1, memory_order_release);
        message = 1;
    } else if (t == 0) {
        while (!atomic_load_explicit(&ready, memory_order_acquire)) {}
        *out = message;  // error: data-race
    }
}

// Decoupled look-back, which never waits: where a predecessor has published nothing, it sums that tile itself.
// check(u32(512, 1), u32(16), u32(16), u32(512), grid=512, threadgroup=32)
// expect: (out == np.arange(512).cumsum()).all()
kernel void look_back(device const uint* in, device atomic_uint* flags, device uint* prefixes, device uint* out,
                      uint i [[thread_position_in_grid]], uint tile [[threadgroup_position_in_grid]],
                      uint lane [[thread_index_in_simdgroup]]) {
    uint before = 0;
    for (uint other = tile; other-- > 0;) {
        bool is_published = lane == 31 && atomic_load_explicit(flags + other, memory_order_acquire);
        if (simd_any(is_published)) {
            before += simd_sum(is_published ? prefixes[other] : 0);
            break;
        }
        before += simd_sum(in[other * 32 + lane]);
    }
    out[i] = before + simd_prefix_inclusive_sum(in[i]);
    if (lane == 31) {
        prefixes[tile] = out[i];
        atomic_store_explicit(flags + tile, 1, memory_order_release);
    }
}

// check(textures=[image(), image()], grid=(8, 8))
kernel void two_threads_write_one_texel(texture2d<float> in, texture2d<float, access::write> out, uint2 at [[thread_position_in_grid]]) {
    out.write(in.read(at), at / 2);  // error: texture-hazard|data-race
}

// check(textures=[x := image(), x], grid=(8, 8))
kernel void filter_in_place_through_an_alias(texture2d<float> in, texture2d<float, access::write> out, uint2 at [[thread_position_in_grid]]) {
    constexpr sampler linear(filter::linear, coord::pixel);
    out.write(in.sample(linear, float2(at)), at);  // error: texture-hazard
}

// check(textures=[image()], grid=(10, 10))
kernel void each_thread_its_own_texel(texture2d<float, access::read_write> image, uint2 at [[thread_position_in_grid]]) {
    if (at.x >= image.get_width() || at.y >= image.get_height()) return;
    image.write(1 - image.read(at), at);
}

// check(textures=[image(), image()], grid=(8, 8), threadgroup=(8, 8))
kernel void texels_behind_a_barrier(texture2d<float, access::read_write> image, texture2d<float, access::write> out, uint2 at [[thread_position_in_grid]]) {
    image.write(float4(at.x), at);
    threadgroup_barrier(mem_flags::mem_texture);
    out.write(image.read(at.yx), at);
}

// check(f32(128), grid=128, threadgroup=128)
kernel void broadcast_with_no_barrier(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float scale;
    if (t == 0) scale = 2;
    out[t] = t * scale;  // error: data-race
}

// check(f32(1024, 1), f32(1024), grid=(32, 32), threadgroup=(16, 16))
kernel void transpose_with_no_barrier(device const float* in, device float* out, uint2 at [[thread_position_in_grid]], uint2 t [[thread_position_in_threadgroup]]) {
    threadgroup half tile[16][17];
    tile[t.y][t.x] = in[at.y * 32 + at.x];
    out[at.y * 32 + at.x] = tile[t.x][t.y];  // error: data-race
}

struct Cell { float3 velocity; half heat; bool is_wall; };

// check(u32(8 * 65, 1), grid=64, threadgroup=16)
[[clang::noinline]] void copy_cell(device Cell& to, device const Cell& from) { to = from; }  // error: data-race
kernel void whole_structs_in_a_call(device Cell* cells, uint i [[thread_position_in_grid]]) {
    copy_cell(cells[i], cells[i + 1]);
}

// check(u32(256, 1), f32(64), grid=256, threadgroup=64)
kernel void scatter_add(device const uint* indices, device float* out, uint i [[thread_position_in_grid]]) {
    out[indices[i] / 4] += 1;  // error: data-race
}

// check(f32(128, 1), f32(1), grid=128, threadgroup=32)
kernel void maximum_by_test_and_set(device const float* in, device float* best, uint i [[thread_position_in_grid]]) {
    if (in[i] > *best) *best = in[i];  // error: data-race
}

// check(f32(8), u32(1), f32(1), threadgroups=8, threadgroup=1)
kernel void last_group_with_no_fence(device float* partial, device atomic_uint* done, device float* total, uint group [[threadgroup_position_in_grid]]) {
    partial[group] = group + 1;
    if (atomic_fetch_add_explicit(done, 1, relaxed) == 7)
        for (uint k = 0; k < 8; ++k) *total += partial[k];  // error: data-race "atomic_thread_fence"
}

// check(f32(256), u32(1), f32(1), threadgroups=4, threadgroup=64)
// expect: total[0] == 32640
kernel void last_group_after_all_threads_wrote(device float* partial, device atomic_uint* done, device float* total,
                                               uint i [[thread_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
    partial[i] = i;
    threadgroup_barrier(mem_flags::mem_device);
    if (t == 0 && atomic_fetch_add_explicit(done, 1, memory_order_acq_rel) == 3)
        for (uint k = 0; k < 256; ++k) *total += partial[k];
}

// check(f32(256), u32(1), f32(1), threadgroups=4, threadgroup=64)
kernel void released_before_the_others_wrote(device float* partial, device atomic_uint* done, device float* total,
                                             uint i [[thread_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
    partial[i] = i + 1;
    if (t == 63 && atomic_fetch_add_explicit(done, 1, memory_order_acq_rel) == 3)
        for (uint k = 0; k < 192; ++k) *total += partial[k];  // error: data-race
}

// Each leaf walks up a tree, and the second to reach a node joins its children.
// check(u32(256), u32(128), grid=128, threadgroup=32)
// expect: sums[1] == 8128
kernel void refit_a_tree(device uint* sums, device atomic_uint* visits, uint i [[thread_position_in_grid]]) {
    sums[128 + i] = i;
    for (uint node = (128 + i) / 2; node > 0; node /= 2) {
        atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
        if (atomic_fetch_add_explicit(visits + node, 1, relaxed) == 0) return;
        atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
        sums[node] = sums[2 * node] + sums[2 * node + 1];
    }
}

// check(u32(256), u32(128), grid=128, threadgroup=32)
kernel void refit_a_tree_with_no_fence(device uint* sums, device atomic_uint* visits, uint i [[thread_position_in_grid]]) {
    uint sum = i + 1;
    for (uint node = 128 + i; node > 1; node /= 2) {
        sums[node] = sum;
        if (atomic_fetch_add_explicit(visits + node / 2, 1, relaxed) == 0) return;
        sum += sums[node ^ 1];  // error: data-race
    }
}

// check(u32(1), grid=128, threadgroup=128)
// expect: out[0] == 4
kernel void ticket_lock(device uint* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic_uint next, serving;
    threadgroup uint total;
    if (t == 0) {
        atomic_store_explicit(&next, total = 0, relaxed);
        atomic_store_explicit(&serving, 0, relaxed);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (simd_is_first()) {
        uint ticket = atomic_fetch_add_explicit(&next, 1, relaxed);
        while (atomic_load_explicit(&serving, memory_order_acquire) != ticket) {}
        total += 1;
        atomic_fetch_add_explicit(&serving, 1, memory_order_release);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t == 0) *out = total;
}

// check(u32(128, 77) % 128, grid=128, threadgroup=128, target="radeon-pro-vega-64")
// expect: (x == np.arange(128)).all()
kernel void bitonic_sort_in_device_memory(device uint* x, uint t [[thread_index_in_threadgroup]]) {
    for (uint k = 2; k <= 128; k *= 2)
        for (uint j = k / 2; j > 0; j /= 2) {
            uint other = t ^ j;
            if (other > t && (x[t] > x[other]) == !(t & k)) {
                uint own = x[t];
                x[t] = x[other];
                x[other] = own;
            }
            threadgroup_barrier(mem_flags::mem_device);
        }
}

// check(f32(64), grid=64, threadgroup=64)
kernel void written_for_simdgroups_of_64(device float* out, uint t [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
    threadgroup float partial[1];
    float sum = simd_sum(float(t));
    if (lane == 0) partial[t / 64] = sum;  // error: data-race
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[t] = partial[0];
}

// check(f32(256), grid=256, threadgroup=64)
kernel void in_place_stencil_over_zeros(device float* x, uint i [[thread_position_in_grid]]) {
    if (i > 0 && i < 255) x[i] = (x[i - 1] + x[i + 1]) / 2;  // error|warning: data-race
}

// check(u32(256, 7), u32(64), grid=256, threadgroup=128)
kernel void bins_cleared_with_no_barrier(device const uint* in, device atomic_uint* out, uint i [[thread_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic_uint bins[64];
    if (t < 64) atomic_store_explicit(&bins[t], 0, relaxed);
    atomic_fetch_add_explicit(&bins[in[i] % 64], 1, relaxed);  // error: data-race "cleared"
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t < 64) atomic_fetch_add_explicit(&out[t], atomic_load_explicit(&bins[t], relaxed), relaxed);
}

// check(u32(128), grid=128, threadgroup=128)
kernel void counter_cleared_by_the_first_thread_with_no_barrier(device uint* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic_uint count;
    if (t == 0) atomic_store_explicit(&count, 0, relaxed);
    out[t] = atomic_fetch_add_explicit(&count, 1, relaxed);  // error: data-race "cleared"
}

// check(u32(64, 1) // 2, f32(64) + 1, f32(32), grid=64, threadgroup=64)
kernel void lost_update_of_equal_values(device const uint* indices, device const float* gradients, device float* out, uint i [[thread_position_in_grid]]) {
    float old = out[indices[i]];
    out[indices[i]] = old + gradients[i];  // error: data-race
}

// check(i32(1), u32(1), i32(5), 2, grid=6, threadgroup=1)
kernel void a_middle_reader_releases_nothing(device int* data, device atomic_uint* done, device int* out,
                                             constant uint& silent, uint i [[thread_position_in_grid]]) {
    if (i < 5) {
        out[i] = *data;  // error: data-race "thread 2"
        if (i != silent) atomic_fetch_add_explicit(done, 1, memory_order_release);
    } else if (atomic_load_explicit(done, memory_order_acquire) == 4) *data = 5;
}

// check(i32(1), u32(1), i32(96), grid=97, threadgroup=32)
// expect: data[0] == 5
kernel void all_readers_release(device int* data, device atomic_uint* done, device int* out, uint i [[thread_position_in_grid]]) {
    if (i < 96) {
        out[i] = *data;
        atomic_fetch_add_explicit(done, 1, memory_order_release);
    } else if (atomic_load_explicit(done, memory_order_acquire) == 96) *data = 5;
}

// check(f32(2), u32(1), grid=64, threadgroup=64)
kernel void a_flag_for_the_wrong_memory(device float* out, device atomic_uint* flag, uint t [[thread_index_in_threadgroup]]) {
    if (t == 0) {
        out[0] = 1;  // error: data-race "mem_device"
        atomic_store_explicit(flag, 1, memory_order_release, mem_flags::mem_threadgroup);
    } else if (t == 32) {
        while (!atomic_load_explicit(flag, memory_order_acquire, mem_flags::mem_device)) {}
        out[1] = out[0];
    }
}

// check(f32(2), u32(1), grid=64, threadgroup=64)
kernel void a_flag_for_the_right_memory(device float* out, device atomic_uint* flag, uint t [[thread_index_in_threadgroup]]) {
    if (t == 0) {
        out[0] = 1;
        atomic_store_explicit(flag, 1, memory_order_release, mem_flags::mem_device);
    } else if (t == 32) {
        while (!atomic_load_explicit(flag, memory_order_acquire, mem_flags::mem_device)) {}
        out[1] = out[0];
    }
}

// check(i32(1), i32(64), grid=64, threadgroup=32)
kernel void a_list_emptied_while_others_push(device atomic_int* head, device int* next, uint i [[thread_position_in_grid]]) {
    if (i == 0) atomic_store_explicit(head, -1, relaxed);  // error: data-race "earlier dispatch"
    else next[i] = atomic_exchange_explicit(head, i, relaxed);
}

// check(u32(1), grid=64, threadgroup=32)
kernel void a_total_cleared_by_the_last_thread(device atomic_uint* total, uint i [[thread_position_in_grid]]) {
    if (i < 63) atomic_fetch_add_explicit(total, i, relaxed);
    else atomic_store_explicit(total, 0, relaxed);  // error: data-race "lost"
}

// check(u32(1), u32(1), grid=64, threadgroup=32)
// expect: last[0] == 63
kernel void a_counter_reset_by_the_thread_that_filled_it(device atomic_uint* count, device uint* last) {
    uint ticket = atomic_fetch_add_explicit(count, 1, relaxed);
    if (ticket < 63) return;
    *last = ticket;
    atomic_store_explicit(count, 0, relaxed);
}

// check(u32(1), u32(1), grid=64, threadgroup=64)
// expect: out[0] == 7
kernel void a_message_taken_by_exchange(device atomic_uint* box, device uint* out, uint t [[thread_index_in_threadgroup]]) {
    if (t == 0) atomic_store_explicit(box, 7, relaxed);
    if (t == 32) while (!(*out = atomic_exchange_explicit(box, 0, relaxed))) {}
}

// check(u32(1), u32(1), grid=8)
kernel void a_lock_entered_when_it_is_taken(device atomic_uint* lock, device uint* total) {
    if (atomic_exchange_explicit(lock, 1, memory_order_acquire)) {  // error: data-race "enter only when"
        *total += 1;
        atomic_store_explicit(lock, 0, memory_order_release);
    }
}

// check(f32(256), f32(64), grid=64, threadgroup=64)
kernel void no_barrier_at_the_end_of_a_loop(device const float* in, device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64];
    for (uint round = 0; round < 4; ++round) {
        tile[t] = in[64 * round + t];  // error: data-race "at the end of the loop"
        threadgroup_barrier(mem_flags::mem_threadgroup);
        out[t] += tile[63 - t];
    }
}

// check(f32(64, 1), grid=64, threadgroup=64)
kernel void a_habit_of_barriers_with_no_flag(device float* x, uint t [[thread_index_in_threadgroup]]) {
    threadgroup float first[64], second[64];
    first[t] = x[t];
    threadgroup_barrier(mem_flags::mem_none);
    second[t] = first[63 - t];
    threadgroup_barrier(mem_flags::mem_none);  // error: data-race "mem_threadgroup"
    x[t] = second[63 - t];
}
