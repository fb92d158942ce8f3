// Division, remainders and reciprocal square roots in single precision.
#pragma once

#include "exact.h"

extern "C" {
__MTL_INLINE float __mtl_fast_divide(float x, float y) { return x / y; }
__MTL_INLINE float __mtl_fast_rsqrt(float x) { return 1.0f / __builtin_sqrtf(x); }
}

namespace __mtl::math {

__MTL_INLINE float precise_divide(float x, float y) { return x / y; }

// One step of Newton's method, on a residual that is kept exact, gives the correctly rounded result.
__MTL_INLINE float precise_rsqrt(float x) {
#pragma clang fp contract(off)
  float estimate = 1.0f / sqrt(x);
  float root = x * estimate;
  float root_low = fma(x, estimate, -root);
  float residual = fma(-root_low, estimate, fma(-root, estimate, 1.0f));
  float refined = fma(fma(0.375f * residual, residual, 0.5f * residual), estimate, estimate);
  return __builtin_isnormal(estimate) ? refined : estimate;
}

__MTL_INLINE float fast_fmod(float x, float y) { return fma(-y, trunc(__mtl_fast_divide(x, y)), x); }

// Exact for positive numbers whose quotient is below 2^24. The quotient may have rounded up by one.
__MTL_INLINE float short_remainder(float x, float y) {
  float quotient = trunc(x / y);
  quotient -= __builtin_signbit(fma(-quotient, y, x)) ? 1.0f : 0.0f;
  return fma(-quotient, y, x);
}

__MTL_INLINE float precise_fmod(float x, float y) {
  float rest = fabs(x), divisor = fabs(y);
  bool is_defined = rest < infinity && divisor >= smallest_normal;
  // Long division, 22 bits a round, by the divisor scaled up to within reach.
  while (is_defined && rest > divisor * 0x1p23f) {
    unsigned exponent = (bits_of(rest) & 0x7f800000u) - (22u << 23);
    rest = short_remainder(rest, from_bits(exponent | (bits_of(divisor) & 0x007fffffu)));
  }
  float remainder = short_remainder(rest, divisor);
  remainder = copysign(rest < divisor ? rest : remainder, x);
  return is_defined ? remainder : not_a_number;
}

}  // namespace __mtl::math
