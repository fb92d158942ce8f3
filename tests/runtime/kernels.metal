#include <metal_stdlib>
using namespace metal;

kernel void scale(device const float* source [[buffer(0)]], device float* result [[buffer(1)]],
                  constant float& factor [[buffer(2)]], uint i [[thread_position_in_grid]]) {
    result[i] = source[i] * factor;
}

kernel void shuffled(device int* result [[buffer(7)]], constant int& second [[buffer(4)]],
                     constant int& first [[buffer(1)]]) {
    *result = 10 * first + second;
}

kernel void scalars(device float* floats, device long* integers, constant bool& b, constant char& c,
                    constant ushort& us, constant int& i, constant ulong& ul, constant half& h, constant bfloat& bf,
                    constant float3& v, constant float2x3& m, constant int* list) {
    integers[0] = b, integers[1] = c, integers[2] = us, integers[3] = i, integers[4] = ul;
    integers[5] = list[0], integers[6] = list[2];
    floats[0] = h, floats[1] = float(bf), floats[2] = v.x, floats[3] = v.z, floats[4] = m[0][2], floats[5] = m[1][0];
}

struct Inner {
    uchar tag;
    half2 pair;
};

struct Record {
    char first;
    float3 padded;
    packed_float3 packed;
    Inner inners[2];
    long big;
    short counts[3];
    float3x3 matrix;
    bool last;
};

kernel void records(constant Record& in, device float* seen, device Record* out) {
    seen[0] = in.first, seen[1] = in.padded.z, seen[2] = in.packed[2], seen[3] = in.inners[1].pair.y;
    seen[4] = in.big, seen[5] = in.counts[1], seen[6] = in.counts[2], seen[7] = in.matrix[2][1], seen[8] = in.last;
    seen[9] = sizeof(Record);
    out[1] = in;
}

kernel void elements(device const int* ints, device const bfloat* bfloats, device const float2* pairs,
                     device const void* anything, device float* result) {
    result[0] = ints[1], result[1] = float(bfloats[1]), result[2] = pairs[1].y;
    result[3] = ((device const uchar*)anything)[1];
}

kernel void optional(device const float* maybe, device float* result) {
    *result = maybe ? *maybe : -1;
}

kernel void census(device atomic_uint* threads, device uint4* sizes, uint3 position [[thread_position_in_grid]],
                   uint3 grid [[threads_per_grid]], uint3 group [[dispatch_threads_per_threadgroup]]) {
    atomic_fetch_add_explicit(threads, 1, memory_order_relaxed);
    if (all(position == 0)) {
        sizes[0] = uint4(grid, 0), sizes[1] = uint4(group, 0);
    }
}

kernel void reverse(device float* values, threadgroup float* second [[threadgroup(3)]],
                    threadgroup float* first [[threadgroup(1)]], uint i [[thread_position_in_threadgroup]],
                    uint count [[threads_per_threadgroup]]) {
    threadgroup float fixed[64];
    fixed[i] = values[i], first[i] = values[i];
    if (i < 4) {
        second[i] = i;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    values[i] = fixed[count - 1 - i] + first[count - 1 - i] + second[1];
}

kernel void large_tile(device float* values, uint i [[thread_position_in_threadgroup]]) {
    threadgroup float tile[5000];
    tile[i * 50] = values[i];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    values[i] = tile[(i ^ 1) * 50];
}

[[max_total_threads_per_threadgroup(48)]]
kernel void modest(device uint* width, uint lanes [[threads_per_simdgroup]], uint i [[thread_position_in_grid]]) {
    width[i] = lanes;
}

constant uint offset [[function_constant(0)]];
constant float2 weights [[function_constant(3)]];
constant bool has_bias [[function_constant(4)]];
constant half unused [[function_constant(9)]];

kernel void specialised(device const float* bias [[buffer(0), function_constant(has_bias)]],
                        device float* result [[buffer(1)]]) {
    *result = offset + (is_function_constant_defined(weights) ? weights.y : 0) + (has_bias ? *bias : 0);
}

float peek(device const float* from, int at) {
    return from[at];  // peek's read
}

kernel void stray(device const float* source, device float* result, constant int& read_at, constant int& write_at) {
    float value = peek(source, read_at);  // stray's call
    result[write_at] = value + 1;  // stray's write
}

kernel void endless(device uint* state) {
    while (state[1] == 0) { state[0] += 1 + state[state[0] & 1]; }  // endless loop
}

kernel void wait_for_ever(device atomic_uint* flag) {
    while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {}  // hopeless wait
}

uint descend(uint depth) {
    return depth == 0 ? 1 : (3 * descend(depth - 1)) ^ depth;
}

kernel void recursive(device uint* result, constant uint& depth) {
    *result = descend(depth);
}

template <typename T>
kernel void fill(device T* out, uint i [[thread_position_in_grid]]) {
    out[i] = T(i);
}

template [[host_name("fill_half")]] kernel void fill<half>(device half*, uint);
