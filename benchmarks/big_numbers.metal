// A kernel that grows very long once its functions are inlined and its loops unrolled. It times the compiler.
#include <metal_stdlib>
using namespace metal;

// A number modulo 2^256 - 2^32 - 977, the prime of the curve secp256k1, with its lowest word first.
struct Number { uint words[8]; };
constant uint PRIME[8] = {0xFFFFFC2F, 0xFFFFFFFE, ~0u, ~0u, ~0u, ~0u, ~0u, ~0u};

bool reaches_prime(thread const Number& a) {
    for (int i = 7; i >= 0; --i) {
        if (a.words[i] > PRIME[i]) return true;
        if (a.words[i] < PRIME[i]) return false;
    }
    return true;
}

Number reduced(Number a, bool has_carry) {
    if (!has_carry && !reaches_prime(a)) return a;
    ulong borrow = 0;
    for (int i = 0; i < 8; ++i) {
        ulong difference = ulong(a.words[i]) - PRIME[i] - borrow;
        a.words[i] = difference;
        borrow = difference >> 32 & 1;
    }
    return a;
}

Number operator+(Number a, Number b) {
    ulong carry = 0;
    for (int i = 0; i < 8; ++i, carry >>= 32) a.words[i] = carry += ulong(a.words[i]) + b.words[i];
    return reduced(a, carry);
}

Number operator-(Number a, Number b) {
    ulong borrow = 0, carry = 0;
    for (int i = 0; i < 8; ++i) {
        ulong difference = ulong(a.words[i]) - b.words[i] - borrow;
        a.words[i] = difference;
        borrow = difference >> 32 & 1;
    }
    if (borrow)
        for (int i = 0; i < 8; ++i, carry >>= 32) a.words[i] = carry += ulong(a.words[i]) + PRIME[i];
    return a;
}

Number operator*(Number a, Number b) {
    uint product[16] = {};
    for (int i = 0; i < 8; ++i) {
        ulong carry = 0;
        for (int j = 0; j < 8; ++j, carry >>= 32)
            product[i + j] = carry += ulong(a.words[i]) * b.words[j] + product[i + j];
        product[i + 8] = carry;
    }
    // 2^256 counts as 2^32 + 977, which folds the upper half into the lower, and then what that leaves over.
    ulong over = 0, carry = 0;
    for (int i = 0; i < 8; ++i, over >>= 32)
        a.words[i] = over += product[i] + ulong(product[i + 8]) * 977 + (i ? product[i + 7] : 0);
    over += product[15];
    for (int i = 0; i < 8; ++i, carry >>= 32)
        a.words[i] = carry += a.words[i] + (i == 0 ? over * 977 : i == 1 ? over : 0);
    return reduced(a, carry);
}

// In Jacobian coordinates.
struct Point { Number x, y, z; };

Number twice(Number a) { return a + a; }

Point twice(Point p) {
    Number xx = p.x * p.x, yy = p.y * p.y, s = twice(twice(p.x * yy)), m = twice(xx) + xx, x = m * m - twice(s);
    return {x, m * (s - x) - twice(twice(twice(yy * yy))), twice(p.y) * p.z};
}

Point sum(Point p, Number x, Number y) {
    Number zz = p.z * p.z, h = x * zz - p.x, r = y * (zz * p.z) - p.y, hh = h * h, hhh = h * hh, v = p.x * hh;
    Number new_x = r * r - hhh - twice(v);
    return {new_x, r * (v - new_x) - p.y * hhh, p.z * h};
}

// Multiplies a point by each key, whose highest bit counts as set.
kernel void multiply(constant Number* base, const device Number* keys, device Point* out,
                     uint i [[thread_position_in_grid]]) {
    Number key = keys[i];
    Point p = {base[0], base[1], {{1}}};
    for (int bit = 254; bit >= 0; --bit) {
        p = twice(p);
        if (key.words[bit / 32] >> bit % 32 & 1) p = sum(p, base[0], base[1]);
    }
    out[i] = p;
}
