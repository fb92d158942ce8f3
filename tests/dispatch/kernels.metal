#include <metal_stdlib>
using namespace metal;

kernel void fill(device int* out, uint i [[thread_position_in_grid]]) {
    out[i] = 7;
}

// Tells the host that it has begun, and works until the host says stop.
kernel void linger(device atomic_uint* flags, device int* out) {
    while (!atomic_load_explicit(flags + 1, memory_order_relaxed))
        atomic_fetch_add_explicit(flags, 1, memory_order_relaxed);
    *out = 1;
}

kernel void shift(device const int* from, device int* to) {
    for (int i = 0; i < 3; i++) to[i] += from[i];
}

kernel void endless(device int* x) {
    const int count = x[0];
    for (uchar i = 0; i < count; i++) x[1] += i;
}

// The thread at `where` makes the fault that `what` chooses.
kernel void stray(device int* x, constant int& what, constant uint& where, constant int* fixed,
                  uint i [[thread_position_in_grid]]) {
    int far = x[0] + 1000, small[4] = {1, 2, 3, 4};
    int4 vector = 1;
    if (i != where) return;
    if (what == 0) x[1] = x[far];
    if (what == 1) x[far] = 1;
    if (what == 2) x[1] = small[far];
    if (what == 3) x[1] = vector[far];
    if (what == 4) assert(far == 0);
    if (what == 5) atomic_fetch_add_explicit((device atomic_int*)((device char*)x + far % 7), 1, memory_order_relaxed);
    if (what == 6) *(device int*)(ulong)fixed = 1;
}

kernel void gap(device int* out, uint i [[thread_position_in_grid]]) {
    if (i != 1500) out[i] = 1;
}
