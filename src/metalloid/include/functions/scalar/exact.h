// Single-precision functions whose result is exact or rounded once, and so is the same in both modes.
#pragma once

#include "support.h"

namespace __mtl::math {

__MTL_INLINE float fabs(float x) { return __builtin_fabsf(x); }
__MTL_INLINE float copysign(float x, float y) { return __builtin_copysignf(x, y); }
__MTL_INLINE float floor(float x) { return __builtin_floorf(x); }
__MTL_INLINE float trunc(float x) { return __builtin_truncf(x); }
__MTL_INLINE float rint(float x) { return __builtin_roundevenf(x); }
__MTL_INLINE float sqrt(float x) { return __builtin_sqrtf(x); }
__MTL_INLINE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__MTL_INLINE float fmax(float x, float y) { return __builtin_fmaxf(x, y); }
__MTL_INLINE float fmin(float x, float y) { return __builtin_fminf(x, y); }
__MTL_INLINE float fmax3(float x, float y, float z) { return fmax(x, fmax(y, z)); }
__MTL_INLINE float fmin3(float x, float y, float z) { return fmin(x, fmin(y, z)); }
__MTL_INLINE float fmedian3(float x, float y, float z) { return fmax(fmin(x, y), fmin(fmax(x, y), z)); }

// Adding 0.5 would round the float just below it up to 1.
__MTL_INLINE float round(float x) { return trunc(x + copysign(0x1.fffffep-2f, x)); }

__MTL_INLINE float fdim(float x, float y) {
  float difference = x - y;
  return x <= y ? 0.0f : difference;
}

// The difference rounds to 1 for a tiny negative x.
__MTL_INLINE float fract(float x) {
  float fraction = x - floor(x);
  return fraction > 0x1.fffffep-1f ? 0x1.fffffep-1f : fraction;
}

// What is left of x without its whole part. For an infinity, that is zero.
__MTL_INLINE float signed_fraction(float x) {
  float fraction = x - trunc(x);
  return copysign(x == trunc(x) ? 0.0f : fraction, x);
}

__MTL_INLINE float frexp(float x, int& exponent) {
  bool is_normal = __builtin_isnormal(x);
  int unbiased = int(bits_of(x) >> 23 & 0xff) - 126;
  float mantissa = from_bits((bits_of(x) & 0x807fffffu) | bits_of(0.5f));
  exponent = is_normal ? unbiased : 0;
  return is_normal ? mantissa : x;
}

__MTL_INLINE int ilogb(float x) {
  int unbiased = int(bits_of(x) >> 23 & 0xff) - 127;
  int special = __builtin_isinf(x) ? 0x7fffffff : -0x7fffffff - 1;
  return __builtin_isnormal(x) ? unbiased : special;
}

// Three steps span the distance between any two floats.
__MTL_INLINE float ldexp(float x, int exponent) {
  exponent = __builtin_elementwise_min(__builtin_elementwise_max(exponent, -256), 256);
  int quarter = exponent / 4;
  int middle = (exponent - quarter) / 2;
  return x * power_of_two(quarter) * power_of_two(middle) * power_of_two(exponent - quarter - middle);
}

// The neighbour of `from` towards `to`, in a format whose sign bit is `sign`. Working on the bits
// keeps denormals apart from zero.
__MTL_INLINE unsigned step_towards(unsigned from, unsigned to, unsigned sign) {
  bool outwards = ((from ^ to) & sign) == 0 && from < to;
  unsigned next = outwards ? from + 1 : from - 1;
  next = (from & ~sign) == 0 ? (to & sign) | 1 : next;
  return from == to || ((from | to) & ~sign) == 0 ? to : next;
}

__MTL_INLINE float nextafter(float x, float y) {
  float next = from_bits(step_towards(bits_of(x), bits_of(y), 0x80000000u));
  return __builtin_isunordered(x, y) ? not_a_number : next;
}

__MTL_INLINE float clamp(float x, float low, float high) { return fmin(fmax(x, low), high); }
__MTL_INLINE float saturate(float x) { return clamp(x, 0.0f, 1.0f); }

}  // namespace __mtl::math
