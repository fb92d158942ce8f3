// Exponentials, logarithms and powers in single precision.
#pragma once

#include "exact.h"

namespace __mtl::math {

// A positive number as (1 + fraction) * 2^exponent, where 1 + fraction is in [sqrt(1/2), sqrt(2)).
struct Split {
  float fraction, exponent;
};

__MTL_INLINE Split split(float x) {
  constexpr unsigned root_of_half = 0x3f3504f3;
  unsigned offset = bits_of(x) - root_of_half;
  return {from_bits((offset & 0x007fffffu) + root_of_half) - 1.0f, float(int(offset) >> 23)};
}

// `logarithm` where x is positive and finite; elsewhere what a logarithm to any base gives.
__MTL_INLINE float with_log_edges(float x, float logarithm) {
  logarithm = x < infinity ? logarithm : x;
  logarithm = x < smallest_normal ? -infinity : logarithm;
  return x < 0.0f ? not_a_number : logarithm;
}

__MTL_INLINE float precise_log2(float x) {
  Split parts = split(x);
  float slope = polynomial(parts.fraction, 0.1258435f, -0.2067875f, 0.21548076f, -0.23901485f, 0.2879535f,
                           -0.36070058f, 0.48090896f, -0.7213474f, 1.442695f);
  return with_log_edges(x, fma(slope, parts.fraction, parts.exponent));
}

// ln(1 + fraction) for a fraction from split().
__MTL_INLINE float log_near_one(float fraction) {
  float tail = polynomial(fraction, 0.087394305f, -0.1430936f, 0.14916925f, -0.16570109f, 0.19962151f,
                          -0.25001782f, 0.33333948f, -0.4999999f);
  return fma(tail * fraction, fraction, fraction);
}

__MTL_INLINE float precise_log(float x) {
  Split parts = split(x);
  return with_log_edges(x, fma(parts.exponent, ln_2, log_near_one(parts.fraction)));
}

__MTL_INLINE float precise_log10(float x) {
  Split parts = split(x);
  float small = fma(log_near_one(parts.fraction), log10_e, parts.exponent * log10_2_low);
  return with_log_edges(x, fma(parts.exponent, log10_2, small));
}

// ln(1 + x), with what the sum rounded away put back.
__MTL_INLINE float log1p(float x) {
#pragma clang fp contract(off)
  float sum = 1.0f + x;
  float correction = (x - (sum - 1.0f)) / sum;
  return precise_log(sum) + (__builtin_isnormal(sum) ? correction : 0.0f);
}

// x * 2^n, given n + rounder. Two steps reach past both ends of the floats, for n in [-252, 254].
__MTL_INLINE float scale(float x, float shifted) {
  int n = int(bits_of(shifted) - bits_of(rounder));
  return x * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

// 2^(x + low), where `low` is of the size of x's rounding error.
__MTL_INLINE float extended_exp2(float x, float low) {
#pragma clang fp contract(off)
  float confined = confine(x, -160.0f, 160.0f);
  float shifted = confined + rounder;
  float rest = (confined - (shifted - rounder)) + (confined == x ? low : 0.0f);  // in [-1/2, 1/2]
  return scale(polynomial(rest, 0.00015326792f, 0.0013391025f, 0.009618506f, 0.055503596f, 0.24022648f,
                          0.6931472f, 1.0f),
               shifted);
}

__MTL_INLINE float precise_exp2(float x) { return extended_exp2(x, -0.0f); }

__MTL_INLINE float precise_exp10(float x) {
#pragma clang fp contract(off)
  float product = x * log2_10;
  return extended_exp2(product, fma(x, log2_10_low, fma(x, log2_10, -product)));
}

// e^x * 2^extra, for a small whole `extra`.
__MTL_INLINE float scaled_exp(float x, float extra) {
  x = confine(x, -110.0f, 110.0f);
  float shifted = fma(x, log2_e, rounder);
  float n = shifted - rounder;
  float rest = fma(n, -ln_2_low, fma(n, -ln_2, x));  // in [-ln(2)/2, ln(2)/2]
  return scale(polynomial(rest, 0.0013819931f, 0.008368877f, 0.04166828f, 0.1666652f, 0.49999994f, 1.0f, 1.0f),
               shifted + extra);
}

__MTL_INLINE float precise_exp(float x) { return scaled_exp(x, -0.0f); }

// x^y for x >= 0, and NaN for the limits 0^0, 1^inf and inf^0. The logarithm is carried in two floats,
// because y magnifies its error.
__MTL_INLINE float precise_powr(float x, float y) {
#pragma clang fp contract(off)
  constexpr float two_log2_e = 2.88539f, two_log2_e_low = 3.851926e-08f;
  // ln(1 + f) = 2 atanh(s), for s = f / (2 + f).
  Split parts = split(x);
  float f = parts.fraction;
  float reciprocal = 1.0f / (2.0f + f);
  float s = f * reciprocal;
  float s_low = fma(-s, f, fma(-2.0f, s, f)) * reciprocal;
  float square = s * s;
  float tail = square * polynomial(square, 0.33661857f, 0.41192162f, 0.5770789f, 0.9617967f);

  float head = fma(s, two_log2_e, parts.exponent);
  float rest = fma(s, two_log2_e, parts.exponent - head);
  rest = fma(s, tail, fma(s, two_log2_e_low, fma(s_low, fma(3.0f, tail, two_log2_e), rest)));
  float logarithm = head + rest;
  float logarithm_low = rest - (logarithm - head);

  logarithm = with_log_edges(x, logarithm);
  float product = y * logarithm;
  return extended_exp2(product, fma(y, logarithm_low, fma(y, logarithm, -product)));
}

__MTL_INLINE float precise_pow(float x, float y) {
  float size = fabs(x);
  float power = precise_powr(size, y);
  bool is_whole = trunc(y) == y;
  bool is_odd = is_whole & (trunc(0.5f * y) != 0.5f * y);
  power = size == 1.0f && (x > 0.0f || y == y) ? 1.0f : power;
  power = flip_sign(power, bits_of(x) & -unsigned(is_odd));
  power = x < 0.0f && size < infinity && !is_whole ? not_a_number : power;
  return y == 0.0f ? 1.0f : power;
}

}  // namespace __mtl::math

extern "C" {

// At the clamp's two ends, the exponent field alone makes zero and infinity.
__MTL_INLINE float __mtl_fast_exp2(float x) {
#pragma clang fp contract(off)
  namespace math = __mtl::math;
  x = math::confine(x, -127.0f, 128.0f);
  float whole = math::floor(x);
  float power = math::from_bits(math::bits_of(whole + (math::rounder + 127.0f)) << 23);
  return power * math::polynomial(x - whole, 0.0018669525f, 0.009017481f, 0.055799514f, 0.2401646f, 0.6931513f, 1.0f);
}

// The fast mode's bound of 2 ulp leaves nothing to save.
__MTL_INLINE float __mtl_fast_log2(float x) { return __mtl::math::precise_log2(x); }
}

// The specification defines these by formula, and with that come their failures: a negative base gives NaN.
namespace __mtl::math {

__MTL_INLINE float fast_exp(float x) { return __mtl_fast_exp2(x * log2_e); }
__MTL_INLINE float fast_exp10(float x) { return __mtl_fast_exp2(x * log2_10); }
__MTL_INLINE float fast_log(float x) { return __mtl_fast_log2(x) * ln_2; }
__MTL_INLINE float fast_log10(float x) { return __mtl_fast_log2(x) * log10_2; }
__MTL_INLINE float fast_pow(float x, float y) { return __mtl_fast_exp2(y * __mtl_fast_log2(x)); }

}  // namespace __mtl::math
