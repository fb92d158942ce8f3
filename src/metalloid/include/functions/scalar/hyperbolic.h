// Hyperbolic functions and their inverses in single precision.
#pragma once

#include "algebraic.h"
#include "exponential.h"

namespace __mtl::math {

// Halving inside the exponential keeps the last finite results from overflowing.
__MTL_INLINE float precise_cosh(float x) {
  float half_power = scaled_exp(fabs(x), -1.0f);
  return half_power + 0.25f / half_power;
}

__MTL_INLINE float precise_sinh(float x) {
  float size = fabs(x), square = x * x;
  float half_power = scaled_exp(size, -1.0f);
  float large = half_power - 0.25f / half_power;
  float small = fma(square * polynomial(square, 0.00020376634f, 0.008330223f, 0.16666718f), size, size);
  return copysign(size < 1.0f ? small : large, x);
}

__MTL_INLINE float precise_tanh(float x) {
  float size = fabs(x), square = x * x;
  float large = 1.0f - 2.0f / (__mtl_fast_exp2(size * (2.0f * log2_e)) + 1.0f);
  float tail = polynomial(square, -0.005715443f, 0.020649062f, -0.053742997f, 0.13331485f, -0.33333284f);
  float small = fma(square * tail, size, size);
  return copysign(size < 0.625f ? small : large, x);
}

// Above this, x * x swamps 1, and asinh and acosh are both ln(2x).
constexpr float far_from_one = 0x1p24f;

__MTL_INLINE float precise_asinh(float x) {
  float size = fabs(x);
  float excess = fma(size, size / (1.0f + sqrt(fma(x, x, 1.0f))), size);
  bool is_far = size > far_from_one;
  return copysign(log1p(is_far ? size : excess) + (is_far ? ln_2 : 0.0f), x);
}

__MTL_INLINE float precise_acosh(float x) {
  float above = x - 1.0f;
  float excess = above + sqrt(fma(above, above, 2.0f * above));
  bool is_far = x > far_from_one;
  float result = log1p(is_far ? x : excess) + (is_far ? ln_2 : 0.0f);
  return x < 1.0f ? not_a_number : result;
}

__MTL_INLINE float precise_atanh(float x) {
  float size = fabs(x);
  return copysign(0.5f * log1p(2.0f * size / (1.0f - size)), x);
}

// The specification defines these by formula, and with that come their failures: tanh is NaN from
// x = 44.4, where the exponential overflows.
__MTL_INLINE float fast_cosh(float x) { return 0.5f * (fast_exp(x) + fast_exp(-x)); }
__MTL_INLINE float fast_sinh(float x) { return 0.5f * (fast_exp(x) - fast_exp(-x)); }
__MTL_INLINE float fast_asinh(float x) { return fast_log(x + sqrt(fma(x, x, 1.0f))); }
__MTL_INLINE float fast_acosh(float x) { return fast_log(x + sqrt(fma(x, x, -1.0f))); }
__MTL_INLINE float fast_atanh(float x) { return 0.5f * fast_log(__mtl_fast_divide(1.0f + x, 1.0f - x)); }

__MTL_INLINE float fast_tanh(float x) {
  float power = __mtl_fast_exp2(x * (2.0f * log2_e));
  return __mtl_fast_divide(power - 1.0f, power + 1.0f);
}

}  // namespace __mtl::math
