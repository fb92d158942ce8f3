#include <metal_stdlib>
using namespace metal;

constant constexpr auto relaxed = memory_order_relaxed;

// check(f32(64), grid=64, threadgroup=64)
kernel void a_barrier_in_each_branch(device float* out, uint t [[thread_index_in_threadgroup]]) {
    if (t < 32) {
        out[t] = 1;
        threadgroup_barrier(mem_flags::mem_device);  // error: divergent-barrier
    } else {
        threadgroup_barrier(mem_flags::mem_device);
        out[t] = 2;
    }
}

// check(f32(100), 100, grid=64, threadgroup=64)
kernel void a_barrier_in_a_strided_loop(device float* out, constant uint& n, uint t [[thread_index_in_threadgroup]]) {
    float sum = 0;
    for (uint i = t; i < n; i += 64) {
        sum += i;
        threadgroup_barrier(mem_flags::mem_threadgroup);  // error: divergent-barrier
    }
    out[t] = sum;
}

void synchronise() { threadgroup_barrier(mem_flags::mem_threadgroup); }

// check(f32(64), grid=64, threadgroup=64)
kernel void a_barrier_in_a_helper(device float* out, uint t [[thread_index_in_threadgroup]]) {
    if (t % 2) synchronise();  // error: divergent-barrier
    out[t] = t;
}

// check(f32(40), 40, grid=64, threadgroup=64)
kernel void a_return_before_a_barrier(device float* out, constant uint& n, uint t [[thread_index_in_threadgroup]]) {
    if (t >= n) return;
    threadgroup_barrier(mem_flags::mem_threadgroup);  // warning: divergent-barrier
    out[t] = t;
}

// check(f32(32), grid=32, threadgroup=32)
kernel void a_simdgroup_barrier_for_some_lanes(device float* out, uint t [[thread_index_in_threadgroup]]) {
    if (t < 16) simdgroup_barrier(mem_flags::mem_threadgroup);  // error|warning: divergent-barrier
    out[t] = t;
}

// check(f32(200), grid=200, threadgroup=64)
kernel void barriers_that_whole_groups_skip(device float* out, uint i [[thread_position_in_grid]], uint group [[threadgroup_position_in_grid]]) {
    if (group == 1) return;
    for (uint k = 0; k < group; ++k) synchronise();
    if (i % 64 < 32) simdgroup_barrier(mem_flags::mem_none);
    out[i] = i;
}

// check(f32(40, 1), f32(2), 40, grid=64, threadgroup=64)
kernel void shuffle_after_a_return(device const float* in, device float* out, constant uint& n, uint t [[thread_index_in_threadgroup]]) {
    if (t >= n) return;
    float sum = in[t];
    for (uint span = 16; span > 0; span /= 2) sum += simd_shuffle_down(sum, span);  // error: inactive-lane
    if (t % 32 == 0) out[t / 32] = sum;
}

// check(f32(20), grid=20, threadgroup=20)
kernel void shuffle_in_a_short_group(device float* out, uint t [[thread_index_in_threadgroup]]) {
    out[t] = simd_shuffle_xor(float(t), 16);  // error: inactive-lane
}

// check(f32(32), grid=32)
kernel void broadcast_from_outside_the_branch(device float* out, uint t [[thread_index_in_simdgroup]]) {
    float value = t + 1;
    if (t > 0) out[t] = simd_broadcast(value, 0);  // error: inactive-lane
}

// check(f32(6), grid=6, threadgroup=6)
kernel void half_a_quad(device float* out, uint t [[thread_index_in_threadgroup]]) {
    out[t] = quad_shuffle_xor(float(t), 2);  // error: inactive-lane
}

// check(f32(20), 20, grid=20, threadgroup=20)
// expect: out[0] == 190 + 190 + 90
kernel void inactive_lanes_whose_values_are_not_used(device float* out, constant uint& n, uint t [[thread_index_in_threadgroup]]) {
    float sum = t;
    for (uint span = 16; span > 0; span /= 2) {
        float other = simd_shuffle_down(sum, span);
        if (t + span < n) sum += other;
    }
    sum += simd_sum(float(t));
    if (t % 2 == 0) sum += simd_sum(float(t)) + simd_broadcast_first(float(t));
    out[t] = sum;
}

// check(f32(1), grid=32, threadgroup=32)
// expect: out[0] == 28
kernel void only_the_first_lanes_result_is_used(device float* out, uint t [[thread_index_in_threadgroup]]) {
    if (t >= 8) return;
    float sum = t;
    for (uint span = 4; span > 0; span /= 2) sum += simd_shuffle_down(sum, span);
    if (t == 0) *out = sum;
}

// check(f32(64), f32(64), grid=16, threadgroup=16)
kernel void a_matrix_in_half_a_simdgroup(device const float* in, device float* out) {
    simdgroup_float8x8 tile;
    simdgroup_load(tile, in, 8);  // error: inactive-lane
    simdgroup_store(tile, out, 8);
}

// check(u32(1), u32(1), grid=32)
kernel void spin_lock(device atomic_uint* lock, device uint* total) {
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire)) {}  // error: deadlock "SIMD-group"
    *total += 1;
    atomic_store_explicit(lock, 0, memory_order_release);
}

// check(u32(1), u32(1), grid=128, threadgroup=128)
// expect: total[0] == 4
kernel void spin_lock_for_one_lane_of_each_simdgroup(device atomic_uint* lock, device uint* total) {
    if (!simd_is_first()) return;
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire)) {}
    *total += 1;
    atomic_store_explicit(lock, 0, memory_order_release);
}

// check(u32(1), threadgroups=64, threadgroup=32)
kernel void grid_wide_barrier(device atomic_uint* arrived, uint groups [[threadgroups_per_grid]]) {
    if (simd_is_first()) atomic_fetch_add_explicit(arrived, 1, relaxed);
    while (atomic_load_explicit(arrived, relaxed) < groups) {}  // error: deadlock "threadgroup"
}

// check(u32(1), threadgroups=8, threadgroup=1)
kernel void waits_for_the_previous_group(device atomic_uint* turn, uint group [[threadgroup_position_in_grid]]) {
    while (atomic_load_explicit(turn, relaxed) != group) {}  // error|warning: deadlock "threadgroup"
    atomic_store_explicit(turn, group + 1, relaxed);
}

// check(f32(256, 1), u32(1), grid=256, threadgroup=64)
// expect: total.view(np.float32)[0] == 32640
kernel void compare_and_swap_loop(device const float* in, device atomic_uint* total, uint i [[thread_position_in_grid]]) {
    uint seen = atomic_load_explicit(total, relaxed);
    while (!atomic_compare_exchange_weak_explicit(total, &seen, as_type<uint>(as_type<float>(seen) + in[i]), relaxed, relaxed)) {}
}

// check(u32(1), u32(500), threadgroups=4, threadgroup=64)
// expect: (out == 1).all()
kernel void work_queue(device atomic_uint* next, device uint* out) {
    for (uint item; (item = atomic_fetch_add_explicit(next, 1, relaxed)) < 500;) out[item] += 1;
}

// check(f32(8), 300, grid=8, timeout=0.5)
kernel void counter_too_narrow(device float* out, constant uint& n, uint i [[thread_position_in_grid]]) {
    for (uchar k = 0; k < n; ++k) out[i] += 1;  // error: deadlock
}

// check(u32(4), u32(4), grid=4)
kernel void list_with_a_cycle(device const uint* next, device uint* out, uint i [[thread_position_in_grid]]) {
    uint node = i;
    while (node != 99) node = next[node];  // error: deadlock
    out[i] = node;
}

// check(u32(4), u32(4), grid=4)
uint depth_of(device const uint* parents, uint node) {
    return node == 99 ? 0 : depth_of(parents, parents[node]) * 3 % 7 + node;  // error: stack-overflow
}
kernel void recursion_without_an_end(device const uint* parents, device uint* out, uint i [[thread_position_in_grid]]) {
    out[i] = depth_of(parents, i);
}

// check(f32(32), grid=32, target="a12")
kernel void reduction_on_an_old_phone(device float* out, uint t [[thread_index_in_threadgroup]]) {
    out[t] = simd_sum(float(t));  // error: limit-exceeded "A12"
}

// check(np.zeros(1, np.uint64), grid=32)
kernel void wide_atomics_on_an_m1(device atomic_ulong* best, uint t [[thread_index_in_threadgroup]]) {
    atomic_max_explicit(best, t, relaxed);  // error: limit-exceeded "64-bit"
}

// check(np.zeros(1, np.uint64), grid=32, target="m2")
// expect: best[0] == 31
kernel void wide_atomics_on_an_m2(device atomic_ulong* best, uint t [[thread_index_in_threadgroup]]) {
    atomic_max_explicit(best, t, relaxed);
}

// check(f32(100), 100, grid=128, threadgroup=64)
kernel void a_barrier_inside_the_bounds_test(device float* out, constant uint& n, uint i [[thread_position_in_grid]]) {
    threadgroup float tile[64];
    if (i < n) {
        tile[i % 64] = i;
        threadgroup_barrier(mem_flags::mem_threadgroup);  // error|warning: divergent-barrier
        out[i] = tile[0];
    }
}

// check(f32(64), grid=64, threadgroup=64)
kernel void converged_threads_leave_the_loop(device float* out, uint t [[thread_index_in_threadgroup]]) {
    float x = t + 1;
    while (true) {
        x /= 2;
        if (x < 1) break;
        threadgroup_barrier(mem_flags::mem_threadgroup);  // error: divergent-barrier
    }
    out[t] = x;
}

// check(f32(64), grid=64, threadgroup=64)
// expect: (out == 6).all()
kernel void all_threads_leave_the_loop_together(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup bool is_done;
    for (uint round = 0;; ++round) {
        if (t == 0) is_done = round == 6;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (is_done) break;
        out[t] += 1;
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
}

// check(f32(32), grid=32)
kernel void a_shuffle_in_a_conditional_expression(device float* out, uint t [[thread_index_in_simdgroup]]) {
    float value = t;
    out[t] = t > 0 ? simd_shuffle_up(value, 1) : 0;  // error: inactive-lane
}

// check(f32(8), 8, grid=1)
kernel void counts_down_in_unsigned(device float* out, constant uint& n) {
    for (uint k = n - 1; k >= 0; --k) out[k % 8] += 1;  // error: deadlock
}

// check(f32(8), 0, grid=8)
kernel void a_stride_of_zero(device float* out, constant uint& stride, uint t [[thread_position_in_grid]]) {
    for (uint k = t; k < 8; k += stride) out[k] += 1;  // error: deadlock
}

// check(f32(8, 1), u32(8), grid=8)
kernel void bisection_that_stalls(device const float* sorted, device uint* out, uint i [[thread_position_in_grid]]) {
    uint low = 0, high = 8;
    while (low < high) {  // error: deadlock
        uint middle = (low + high) / 2;
        if (sorted[middle] < i) low = middle;
        else high = middle;
    }
    out[i] = low;
}

// check(f32(8, 1), grid=8)
kernel void a_step_below_the_precision(device float* x, uint i [[thread_position_in_grid]]) {
    half distance = 0;
    while (distance < 1000) distance += 0.1h;  // error: deadlock
    x[i] = distance;
}

// check(u32(1), grid=64, threadgroup=64)
kernel void spins_on_a_plain_flag(device uint* flag, uint t [[thread_index_in_threadgroup]]) {
    if (t == 63) *flag = 1;
    while (*flag == 0) {}  // error: deadlock|data-race
}

// check(f32(1), grid=64, threadgroup=64)
kernel void waits_for_threads_at_a_barrier(device float* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic_uint ready;
    if (t == 0) atomic_store_explicit(&ready, 0, relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t < 32) while (!atomic_load_explicit(&ready, relaxed)) {}  // error: deadlock "waiting here: 32 threads"
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t == 63) atomic_store_explicit(&ready, 1, relaxed);
}

// check(u32(1), grid=1, timeout=0.2)
kernel void outlasts_the_timeout(device uint* out) {
    for (ulong k = 0; k < ~0ul; ++k) *out += k;  // error: deadlock "timeout"
}

// check(f32(32), grid=32)
kernel void a_lane_past_the_simdgroup(device float* out, uint t [[thread_index_in_simdgroup]]) {
    out[t] = simd_shuffle(float(t), t + 1);  // error: inactive-lane "does not exist"
}

// check(f32(64), grid=64, threadgroup=64)
kernel void a_butterfly_for_simdgroups_of_64(device float* out, uint t [[thread_index_in_threadgroup]]) {
    out[t] = t + simd_shuffle_xor(float(t), 32);  // error: inactive-lane "does not exist"
}

// check(u32(1), threadgroups=4, threadgroup=1)
kernel void acquires_the_previous_groups_flag(device atomic_uint* turn, uint group [[threadgroup_position_in_grid]]) {
    while (atomic_load_explicit(turn, memory_order_acquire) != group) {}  // warning: deadlock "threadgroup"
    atomic_store_explicit(turn, group + 1, memory_order_release);
}

// check(u32(4), threadgroups=4, threadgroup=1)
kernel void polls_by_adding_zero(device atomic_uint* ready, uint group [[threadgroup_position_in_grid]]) {
    if (group) while (!atomic_fetch_add_explicit(ready + group - 1, 0, relaxed)) {}  // warning: deadlock "threadgroup"
    atomic_store_explicit(ready + group, 1, relaxed);
}

// check(u32(4), threadgroups=4, threadgroup=1)
kernel void polls_a_volatile_flag(volatile device uint* ready, uint group [[threadgroup_position_in_grid]]) {
    ready[group] = 1;  // error: data-race
    if (group) while (!ready[group - 1]) {}  // warning: deadlock "threadgroup"
}

// check(u32(1), u32(1), threadgroups=4, threadgroup=1)
// expect: total[0] == 4
kernel void looks_at_a_lock_before_taking_it(device atomic_uint* lock, device uint* total) {
    do {
        while (atomic_load_explicit(lock, memory_order_acquire)) {}
    } while (atomic_exchange_explicit(lock, 1, memory_order_acquire));
    *total += 1;
    atomic_store_explicit(lock, 0, memory_order_release);
}

// check(u32(1), u32(64, 1), threadgroups=4, threadgroup=1)
kernel void gives_up_when_another_group_has_found_it(device atomic_uint* found, device const uint* in) {
    uint k = 0;
    while (k < 64 && !atomic_load_explicit(found, relaxed) && in[k] != 50) ++k;
    atomic_store_explicit(found, 1, relaxed);
}

// check(u32(1), threadgroups=2, threadgroup=64)
kernel void spins_around_a_barrier(device atomic_uint* arrived, uint t [[thread_index_in_threadgroup]]) {
    threadgroup uint seen;
    if (t == 0) atomic_fetch_add_explicit(arrived, 1, relaxed);
    while (true) {
        if (t == 0) seen = atomic_load_explicit(arrived, relaxed);  // error: deadlock "has not started"
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (seen == 2) break;
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
}

// check(u32(1), threadgroups=2, threadgroup=64)
// expect: next[0] == 102
kernel void takes_work_around_a_barrier(device atomic_uint* next, uint t [[thread_index_in_threadgroup]]) {
    threadgroup bool is_done;
    while (true) {
        if (t == 0) is_done = atomic_fetch_add_explicit(next, 1, relaxed) >= 100;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (is_done) break;
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
}

// check(np.float32([np.nan]), grid=1)
kernel void swaps_a_float_that_is_a_nan(device atomic_float* product) {
    float seen = atomic_load_explicit(product, relaxed);
    while (!atomic_compare_exchange_weak_explicit(product, &seen, 2 * seen, relaxed, relaxed)) {}  // warning: deadlock "NaN"
}

// check(np.uint32([300] + [0] * 256), grid=1)
kernel void a_bound_in_the_buffer_that_it_writes(device uint* data) {
    for (uchar k = 0; k < data[0]; ++k) data[1 + k] += k;  // error: deadlock "never ends"
}

// check(np.uint32([6]), grid=1)
kernel void a_cycle_through_memory(device uint* x) {
    while (*x != 0) *x = *x % 2 ? 3 * *x + 1 : *x / 2;  // error: deadlock "never ends"
}

// check(u32(2), grid=1)
// expect: data[0] == 3
kernel void a_bound_that_changes_only_now_and_then(device uint* data) {
    while (data[0] < 3) {
        if (++data[1] % 100 == 0) ++data[0];
    }
}

// check(u32(32), grid=32)
kernel void broadcast_from_different_lanes(device uint* out, uint t [[thread_index_in_simdgroup]]) {
    out[t] = simd_broadcast(t, t / 16);  // error: undefined-behavior "simd_shuffle"
}

// check(u32(64), grid=64, threadgroup=64)
kernel void lane_arguments_that_agree_where_they_must(device uint* out, uint t [[thread_index_in_threadgroup]]) {
    out[t] = simd_shuffle_xor(t, 1 + t / 32) + quad_broadcast(t, t / 4 % 4) + simd_shuffle(t, t % 7);
}

// check(u32(32), grid=32)
kernel void a_position_made_uniform(device uint* out, uint i [[thread_position_in_grid]]) {
    out[i] = make_uniform(i);  // error: undefined-behavior "make_uniform"
}

// check(u32(64), 3, grid=64, threadgroup=32)
kernel void a_threadgroup_made_uniform(device uint* out, constant uint& n, uint i [[thread_position_in_grid]]) {
    for (uniform<uint> k = make_uniform(0u); k < make_uniform(n); ++k) out[i] += make_uniform(uint(k));
    out[i] += make_uniform(i / 32);  // warning: undefined-behavior "between SIMD-groups"
}

// check(i32(8, 1), grid=8)
kernel void reaches_the_unreachable(device int* x, uint i [[thread_position_in_grid]]) {
    if (x[i] > 5) __builtin_unreachable();  // error: undefined-behavior
    x[i] += 1;
}
