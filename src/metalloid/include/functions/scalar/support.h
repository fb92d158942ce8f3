// What the single-precision algorithms are built from.
//
// They are one thread's view of code that runs on many lanes at once, so they choose between values
// where a C library would branch, and use no tables, doubles or float-to-int casts. Denormal floats
// count as zero. The polynomials are minimax fits on the ranges that their comments give.
#pragma once

namespace __mtl::math {

constexpr float infinity = __builtin_inff();
constexpr float not_a_number = __builtin_nanf("");
constexpr float smallest_normal = 0x1p-126f;

// A name that ends in _low is what rounding to float took from the constant before it.
constexpr float pi = 3.1415927f, pi_low = -8.742278e-08f;
constexpr float half_pi = 1.5707964f, half_pi_low = -4.371139e-08f;
constexpr float ln_2 = 0.6931472f, ln_2_low = -1.9046542e-09f;
constexpr float log2_10 = 3.321928f, log2_10_low = 7.059537e-08f;
constexpr float log10_2 = 0.30103f, log10_2_low = -1.4320989e-08f;
constexpr float log2_e = 1.442695f;
constexpr float log10_e = 0.4342945f;
constexpr float inverse_pi = 0.31830987f;

// Adding this rounds a number below 2^22 to an integer, which the sum's low bits then hold.
constexpr float rounder = 0x1.8p23f;

__MTL_INLINE unsigned bits_of(float x) { return __builtin_bit_cast(unsigned, x); }
__MTL_INLINE float from_bits(unsigned bits) { return __builtin_bit_cast(float, bits); }

// x, negated if bit 31 of `sign` is set.
__MTL_INLINE float flip_sign(float x, unsigned sign) { return from_bits(bits_of(x) ^ (sign & 0x80000000u)); }

// 2^n for n in [-126, 127].
__MTL_INLINE float power_of_two(int n) { return from_bits(unsigned(n + 127) << 23); }

// A clamp that lets NaN through.
__MTL_INLINE float confine(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// Horner's rule, from the highest power down.
template <class... Floats> __MTL_INLINE float polynomial(float x, float sum, Floats... coefficients) {
  ((sum = __builtin_fmaf(sum, x, coefficients)), ...);
  return sum;
}

}  // namespace __mtl::math
