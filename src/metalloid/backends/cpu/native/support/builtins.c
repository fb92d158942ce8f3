// The routines that LLVM calls where a processor has no instruction. The linker keeps those in use.
// They run with denormal floats flushed, so conversions work on bits.

#include "abi.h"

typedef unsigned __int128 u128;
typedef __int128 i128;

#define bit_cast(Type, value) __builtin_bit_cast(Type, value)

// ---- Memory ----

typedef u8 Block __attribute__((vector_size(32), aligned(1)));

void *memmove(void *destination, const void *source, unsigned long size) {
    u8 *to = destination;
    const u8 *from = source;
    if ((u64)to - (u64)from >= size) {
        for (; size >= sizeof(Block); size -= sizeof(Block), to += sizeof(Block), from += sizeof(Block))
            *(Block *)to = *(const Block *)from;
        while (size--) *to++ = *from++;
    } else {
        for (; size >= sizeof(Block); size -= sizeof(Block))
            *((Block *)(to + size) - 1) = *((const Block *)(from + size) - 1);
        while (size--) to[size] = from[size];
    }
    return destination;
}

void *memcpy(void *destination, const void *source, unsigned long size) { return memmove(destination, source, size); }

void *memset(void *destination, int value, unsigned long size) {
    u8 *to = destination;
    for (; size >= sizeof(Block); size -= sizeof(Block), to += sizeof(Block)) *(Block *)to = (Block){} + (u8)value;
    while (size--) *to++ = value;
    return destination;
}

int memcmp(const void *first, const void *second, unsigned long size) {
    for (const u8 *a = first, *b = second; size--; a++, b++)
        if (*a != *b) return *a - *b;
    return 0;
}

int bcmp(const void *first, const void *second, unsigned long size) { return memcmp(first, second, size); }

// ---- half and bfloat ----

static u32 shift_to_nearest_even(u32 bits, u32 shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

// Rounds towards zero and sets the last bit if anything was lost. Rounding that again to a much narrower
// type gives what rounding `value` would.
static float round_to_odd(double value) {
    float nearest = (float)value;
    if (nearest == value || value != value) return nearest;
    bool went_outwards = __builtin_fabs(nearest) > __builtin_fabs(value);
    return bit_cast(float, (bit_cast(u32, nearest) - went_outwards) | 1);
}

float __extendhfsf2(_Float16 value) {
    u32 bits = bit_cast(u16, value), sign = (bits & 0x8000) << 16, magnitude = bits & 0x7FFF;
    if (magnitude < 0x0400) return bit_cast(float, sign | bit_cast(u32, magnitude * 0x1p-24f));
    if (magnitude >= 0x7C00) return bit_cast(float, sign | 0x7F800000 | magnitude << 13 | (magnitude > 0x7C00) << 22);
    return bit_cast(float, sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

_Float16 __truncsfhf2(float value) {
    u32 bits = bit_cast(u32, value), magnitude = bits & 0x7FFFFFFF, exponent = magnitude >> 23, result;
    if (magnitude > 0x7F800000) result = 0x7E00 | (magnitude >> 13 & 0x3FF);
    else if (exponent > 127 + 15) result = 0x7C00;
    else if (exponent >= 127 - 14) result = shift_to_nearest_even(magnitude - ((127 - 15) << 23), 13);
    else if (exponent >= 127 - 25) result = shift_to_nearest_even((magnitude & 0x7FFFFF) | 0x800000, 126 - exponent);
    else result = 0;
    return bit_cast(_Float16, (u16)((bits >> 16 & 0x8000) | result));
}

__bf16 __truncsfbf2(float value) {
    u32 bits = bit_cast(u32, value);
    return bit_cast(__bf16, (u16)(value != value ? bits >> 16 | 0x40 : shift_to_nearest_even(bits, 16)));
}

double __extendhfdf2(_Float16 value) { return __extendhfsf2(value); }
_Float16 __truncdfhf2(double value) { return __truncsfhf2(round_to_odd(value)); }
__bf16 __truncdfbf2(double value) { return __truncsfbf2(round_to_odd(value)); }

// ---- Arithmetic on floats ----

typedef struct {
    double rounded, error;
} Exact;

static Exact exact_sum(double a, double b) {
    double sum = a + b, b_part = sum - a;
    return (Exact){sum, (a - (sum - b_part)) + (b - b_part)};
}

static double upper_half(double value) {
    double scaled = value * (0x1p27 + 1);
    return scaled - (scaled - value);
}

static Exact exact_product(double a, double b) {
    double a_high = upper_half(a), a_low = a - a_high, b_high = upper_half(b), b_low = b - b_high, product = a * b;
    return (Exact){product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low};
}

static double sum_rounded_to_odd(double a, double b) {
    Exact sum = exact_sum(a, b);
    if (sum.error == 0 || !__builtin_isfinite(sum.rounded)) return sum.rounded;
    bool went_outwards = (sum.error < 0) != (sum.rounded < 0);
    return bit_cast(double, (bit_cast(u64, sum.rounded) - went_outwards) | 1);
}

float fmaf(float a, float b, float c) { return (float)sum_rounded_to_odd((double)a * b, c); }

// LLVM widens a half's fma to this. Exact unless a partial product leaves double's range, which takes
// operands far outside float's.
double fma(double a, double b, double c) {
    Exact product = exact_product(a, b), sum = exact_sum(c, product.rounded);
    if (product.error == 0 || !__builtin_isfinite(sum.rounded)) return sum.rounded;
    return sum.rounded + sum_rounded_to_odd(sum.error, product.error);
}

// Of a normal float, whose magnitude is significand * 2^(exponent - 150).
static u32 exponent_of(float value) { return bit_cast(u32, value) >> 23 & 0xFF; }
static u32 significand_of(float value) { return (bit_cast(u32, value) & 0x7FFFFF) | 0x800000; }

float ldexpf(float value, int exponent) {
    exponent = exponent < -300 ? -300 : exponent > 300 ? 300 : exponent;
    return (float)(value * bit_cast(double, (u64)(1023 + exponent) << 52));
}

float frexpf(float value, int *exponent) {
    *exponent = 0;
    if (exponent_of(value) == 0 || exponent_of(value) == 0xFF) return value + value;
    *exponent = exponent_of(value) - 126;
    return bit_cast(float, (bit_cast(u32, value) & 0x807FFFFF) | 126 << 23);
}

float fmodf(float x, float y) {
    if (exponent_of(y) == 0 || exponent_of(x) == 0xFF || y != y) return __builtin_nanf("");
    if (__builtin_fabsf(x) < __builtin_fabsf(y)) return x;
    u64 divisor = significand_of(y), remainder = significand_of(x) % divisor;
    for (u32 gap = exponent_of(x) - exponent_of(y), step; gap; gap -= step) {
        step = gap < 40 ? gap : 40;
        remainder = (remainder << step) % divisor;
    }
    return __builtin_copysignf(ldexpf(remainder, exponent_of(y) - 150), x);
}

float fminf(float a, float b) { return a < b || b != b ? a : b; }
float fmaxf(float a, float b) { return a > b || b != b ? a : b; }

// ---- 128-bit division, which loop optimisations can bring in ----

u128 __udivti3(u128 dividend, u128 divisor) {
    if (!(dividend >> 64) && !(divisor >> 64)) return (u64)divisor ? (u64)dividend / (u64)divisor : 0;
    u128 quotient = 0;
    for (int bit = 127; bit >= 0; bit--) {
        if (dividend >> bit < divisor) continue;
        dividend -= divisor << bit;
        quotient |= (u128)1 << bit;
    }
    return quotient;
}

static u128 magnitude_of(i128 value) { return value < 0 ? -(u128)value : (u128)value; }

i128 __divti3(i128 dividend, i128 divisor) {
    u128 quotient = __udivti3(magnitude_of(dividend), magnitude_of(divisor));
    return (dividend < 0) != (divisor < 0) ? -quotient : quotient;
}

u128 __umodti3(u128 dividend, u128 divisor) { return dividend - __udivti3(dividend, divisor) * divisor; }
i128 __modti3(i128 dividend, i128 divisor) { return dividend - (u128)__divti3(dividend, divisor) * divisor; }
