// Trigonometric functions and their inverses in single precision.
#pragma once

#include "algebraic.h"

namespace __mtl::math {

// An angle as quarters * pi/2 + rest, where rest is in [-pi/4, pi/4]. Two bits of `quarters` count.
struct Angle {
  float rest;
  unsigned quarters;
};

// Up to here, three floats hold enough of pi/2 to reduce an angle.
constexpr float moderate_angle = 0x1p17f;

__MTL_INLINE Angle reduce_moderate(float x) {
  constexpr float half_pi_lowest = -1.7151245e-15f;
  float shifted = fma(x, 2.0f * inverse_pi, rounder);
  float n = shifted - rounder;
  return {fma(n, -half_pi_lowest, fma(n, -half_pi_low, fma(n, -half_pi, x))), bits_of(shifted)};
}

// The 32 bits of 2/pi whose first has the weight 2^-place, for places from -31 to 192.
__MTL_INLINE unsigned bits_of_two_over_pi(int place) {
  int word = (place + 31) >> 5;
  unsigned long pair = word == 0 ? 0x00000000a2f9836eul : 0xa2f9836e4e441529ul;
  pair = word == 2 ? 0x4e441529fc2757d1ul : pair;
  pair = word == 3 ? 0xfc2757d1f534ddc0ul : pair;
  pair = word == 4 ? 0xf534ddc0db629599ul : pair;
  pair = word == 5 ? 0xdb6295993c439041ul : pair;
  pair = word == 6 ? 0x3c439041fe5163abul : pair;
  return unsigned(pair << ((place + 31) & 31) >> 32);
}

// Payne and Hanek's reduction, for large finite x: it skips the bits of 2/pi that add only whole turns.
inline __attribute__((noinline, nodebug)) Angle reduce_large(float x) {
  unsigned long mantissa = (bits_of(x) & 0x007fffffu) | 0x00800000u;
  int place = int(bits_of(x) >> 23 & 0xff) - 151;
  // |x| * 2/pi modulo 4, with 62 bits after the point.
  unsigned long turns = (mantissa * bits_of_two_over_pi(place) << 32) + mantissa * bits_of_two_over_pi(place + 32) +
                        (mantissa * bits_of_two_over_pi(place + 64) >> 32);
  unsigned quarters = unsigned((turns + (1ul << 61)) >> 62);
  float fraction = float(long(turns << 2)) * 0x1p-64f;
  float rest = fma(fraction, half_pi, fraction * half_pi_low);
  return {flip_sign(rest, bits_of(x)), x < 0.0f ? -quarters : quarters};
}

__MTL_INLINE Angle reduce(float x) {
  Angle angle = reduce_moderate(x);
  if ((fabs(x) > moderate_angle) & (fabs(x) < infinity)) angle = reduce_large(x);
  return angle;
}

// The angle pi * x. Both subtractions are exact.
__MTL_INLINE Angle reduce_half_turns(float x) {
  x = fma(rint(0.5f * x), -2.0f, x);
  float shifted = fma(x, 2.0f, rounder);
  float rest = fma(shifted - rounder, -0.5f, x);
  return {fma(rest, pi, rest * pi_low), bits_of(shifted)};
}

__MTL_INLINE float small_sine(float x) {
  float square = x * x;
  return fma(square * polynomial(square, -0.00019506023f, 0.008332098f, -0.16666654f), x, x);
}

__MTL_INLINE float small_cosine(float x) {
  return polynomial(x * x, 2.4428646e-05f, -0.0013887291f, 0.041666646f, -0.5f, 1.0f);
}

__MTL_INLINE float sine(Angle angle) {
  float even = small_sine(angle.rest), odd = small_cosine(angle.rest);
  return flip_sign(angle.quarters & 1 ? odd : even, angle.quarters << 30);
}

__MTL_INLINE float cosine(Angle angle) { return sine({angle.rest, angle.quarters + 1}); }
__MTL_INLINE float tangent(Angle angle) { return sine(angle) / cosine(angle); }

// An odd function keeps the sign of a zero, which the reduction loses.
__MTL_INLINE float odd_at(float x, float value) { return x == 0.0f ? x : value; }

__MTL_INLINE float precise_sin(float x) { return odd_at(x, sine(reduce(x))); }
__MTL_INLINE float precise_cos(float x) { return cosine(reduce(x)); }
__MTL_INLINE float precise_tan(float x) { return odd_at(x, tangent(reduce(x))); }

// Every half is a moderate angle.
__MTL_INLINE float moderate_sin(float x) { return odd_at(x, sine(reduce_moderate(x))); }
__MTL_INLINE float moderate_cos(float x) { return cosine(reduce_moderate(x)); }
__MTL_INLINE float moderate_tan(float x) { return odd_at(x, tangent(reduce_moderate(x))); }

// IEEE 754 gives the zeros of sinpi the sign of x, and makes those of cospi positive.
__MTL_INLINE float precise_sinpi(float x) {
  float value = sine(reduce_half_turns(x)), zero = copysign(0.0f, x);
  return value == 0.0f ? zero : value;
}

__MTL_INLINE float precise_cospi(float x) { return cosine(reduce_half_turns(x)) + 0.0f; }
__MTL_INLINE float precise_tanpi(float x) { return precise_sinpi(x) / precise_cospi(x); }

// asin(x) for x in [0, 1/2]. Above that, asin(sqrt((1 - x) / 2)), which is half of acos(x).
__MTL_INLINE float folded_arcsine(float x) {
  float folded = fma(x, -0.5f, 0.5f), root = sqrt(folded), direct = x * x;
  float square = x > 0.5f ? folded : direct;
  x = x > 0.5f ? root : x;
  return fma(square * polynomial(square, 0.042211797f, 0.024152093f, 0.04547604f, 0.07495252f, 0.16666754f), x, x);
}

__MTL_INLINE float asin(float x) {
  float angle = folded_arcsine(fabs(x));
  float unfolded = fma(angle, -2.0f, half_pi) + half_pi_low;
  return copysign(fabs(x) > 0.5f ? unfolded : angle, x);
}

__MTL_INLINE float acos(float x) {
  float angle = copysign(folded_arcsine(fabs(x)), x);
  float unfolded = fma(angle, 2.0f, x < 0.0f ? pi : 0.0f), direct = half_pi - angle;
  return fabs(x) > 0.5f ? unfolded : direct;
}

// The angle of (x, y) for x and y >= 0.
__MTL_INLINE float first_quadrant_angle(float y, float x) {
  bool is_steep = y > x;
  float slope = (is_steep ? x : y) / (is_steep ? y : x), square = slope * slope;  // in [0, 1]
  float tail = polynomial(square, 0.0029203598f, -0.01636652f, 0.043209426f, -0.075519934f, 0.10665893f,
                          -0.14211024f, 0.19993769f, -0.33333153f);
  float angle = fma(square * tail, slope, slope), complement = half_pi - angle;
  return is_steep ? complement : angle;
}

__MTL_INLINE float atan(float x) { return copysign(first_quadrant_angle(fabs(x), 1.0f), x); }

// NaN at the origin, where the specification leaves the fast mode undefined.
__MTL_INLINE float fast_atan2(float y, float x) {
  float angle = first_quadrant_angle(fabs(y), fabs(x)), mirrored = pi - angle;
  return copysign(__builtin_signbit(x) ? mirrored : angle, y);
}

// Two zeros or two infinities have no ratio, so they are replaced by numbers with the right one.
__MTL_INLINE float precise_atan2(float y, float x) {
  float unit_x = copysign(1.0f, x), unit_y = copysign(1.0f, y);
  bool is_diagonal = fabs(x) == fabs(y);
  return fast_atan2(is_diagonal && y != 0.0f ? unit_y : y, is_diagonal ? unit_x : x);
}

// An angle as halves * pi + rest, where rest is in [-pi/2, pi/2]. The clamp keeps the sine of an
// angle that is too large to reduce this way within [-1, 1].
struct RoughAngle {
  float rest;
  unsigned halves;
};

__MTL_INLINE RoughAngle reduce_roughly(float x) {
  float shifted = fma(x, inverse_pi, rounder);
  float n = shifted - rounder;
  return {confine(fma(n, -pi_low, fma(n, -pi, x)), -2.0f, 2.0f), bits_of(shifted)};
}

}  // namespace __mtl::math

extern "C" {

__MTL_INLINE float __mtl_fast_sin(float x) {
  namespace math = __mtl::math;
  math::RoughAngle angle = math::reduce_roughly(x);
  float square = angle.rest * angle.rest;
  float ratio = math::polynomial(square, 2.5984252e-06f, -0.000198059f, 0.008333008f, -0.16666657f, 1.0f);
  return math::flip_sign(math::confine(ratio * angle.rest, -1.0f, 1.0f), angle.halves << 31);
}

__MTL_INLINE float __mtl_fast_cos(float x) {
  namespace math = __mtl::math;
  math::RoughAngle angle = math::reduce_roughly(x);
  float square = angle.rest * angle.rest;
  float value = math::polynomial(square, 2.3190281e-05f, -0.0013855753f, 0.041663967f, -0.4999993f, 1.0f);
  return math::flip_sign(value, angle.halves << 31);
}
}

namespace __mtl::math {

__MTL_INLINE float fast_tan(float x) { return __mtl_fast_divide(__mtl_fast_sin(x), __mtl_fast_cos(x)); }
__MTL_INLINE float fast_sinpi(float x) { return __mtl_fast_sin(x * pi); }
__MTL_INLINE float fast_cospi(float x) { return __mtl_fast_cos(x * pi); }
__MTL_INLINE float fast_tanpi(float x) { return fast_tan(x * pi); }

}  // namespace __mtl::math
