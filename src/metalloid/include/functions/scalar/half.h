// The few half-precision functions that are wrong if computed in float and then rounded.
#pragma once

#include "exact.h"

namespace __mtl::math {

// The product is exact in float. Rounding the sum to an odd float keeps the second rounding right.
__MTL_INLINE float half_fma(float a, float b, float c) {
#pragma clang fp contract(off)
  float product = a * b;
  float sum = product + c;
  float addend = sum - product;
  float error = (product - (sum - addend)) + (c - addend);
  unsigned rounded_outwards = (bits_of(error) ^ bits_of(sum)) >> 31;
  float odd = from_bits((bits_of(sum) - rounded_outwards) | 1);
  return fabs(error) > 0.0f ? odd : sum;
}

__MTL_INLINE float half_fract(float x) {
  float fraction = x - floor(x);
  return fraction > 0x1.ffcp-1f ? 0x1.ffcp-1f : fraction;
}

__MTL_INLINE half half_nextafter(half x, half y) {
  ushort next = step_towards(__builtin_bit_cast(ushort, x), __builtin_bit_cast(ushort, y), 0x8000);
  return __builtin_isunordered(x, y) ? half(not_a_number) : __builtin_bit_cast(half, next);
}

// A half or bfloat that was rounded away from zero, even to infinity, is one step too far.
template <class T> __MTL_INLINE T toward_zero(float x) {
  T nearest = T(x);
  return __builtin_bit_cast(T, ushort(__builtin_bit_cast(ushort, nearest) - (fabs(float(nearest)) > fabs(x))));
}

}  // namespace __mtl::math

// The front end puts these in the place of the source's conversions.
#if __MTL_CONVERSIONS_TRUNCATE
extern "C" {
__MTL_INLINE __attribute__((used)) half __mtl_half_toward_zero(float x) { return __mtl::math::toward_zero<half>(x); }
__MTL_INLINE __attribute__((used)) bfloat __mtl_bfloat_toward_zero(float x) { return __mtl::math::toward_zero<bfloat>(x); }
}
#endif
