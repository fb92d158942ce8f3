// Pixel formats: between the bits of a texel and its colour (section 8.7).
//
// A format is data, so that one short routine serves them all. It is the same in every lane, so its
// branches are cheap. `runtime/pixel_formats.py` mirrors the enumeration and the structure.
#pragma once

#include "../pack.h"
#include "../relational.h"

namespace __mtl {

enum class Encoding : uint { float32, float16, small_float, shared_exponent, unorm, srgb, snorm, unsigned_integer, signed_integer };

struct PixelFormat {
  Encoding encoding;
  uint bytes;
  // The bits of red, green, blue and alpha. No field crosses a 32-bit word, and an absent one has no width.
  uint offsets[4];
  uint widths[4];
};

// A texel's bits, lowest word first.
using Texel = uint4;

__MTL_INLINE uint field_of(const Texel& texel, uint offset, uint width) {
  uint low = offset & 32 ? texel.y : texel.x, high = offset & 32 ? texel.w : texel.z;
  return metal::extract_bits(offset & 64 ? high : low, offset & 31, width);
}

__MTL_INLINE void set_field(Texel& texel, uint offset, uint width, uint field) {
  uint bits = metal::extract_bits(field, 0, width) << (offset & 31), word = offset >> 5;
  texel.x |= word == 0 ? bits : 0;
  texel.y |= word == 1 ? bits : 0;
  texel.z |= word == 2 ? bits : 0;
  texel.w |= word == 3 ? bits : 0;
}

// Floats of 10 and 11 bits are halves with no sign and a shorter mantissa.
__MTL_INLINE float from_small_float(uint field, uint width) {
  return __builtin_bit_cast(half, ushort(field << (width == 16 ? 0 : 15 - width)));
}

// Adding and subtracting a large enough number rounds to the shorter mantissa.
__MTL_INLINE uint to_small_float(float x, uint width) {
#pragma clang fp contract(off)
  x = x < 0.0f ? 0.0f : x;
  float rounder = math::power_of_two(metal::clamp(math::ilogb(x), -14, 16) + 28 - int(width));
  return (__builtin_bit_cast(ushort, half(x + rounder - rounder)) & 0x7fff) >> (15 - width);
}

__MTL_INLINE uint to_shared_exponent(float red, float green, float blue) {
  constexpr float largest = 511.0f / 512.0f * 0x1p16f;
  red = math::clamp(red, 0.0f, largest);
  green = math::clamp(green, 0.0f, largest);
  blue = math::clamp(blue, 0.0f, largest);
  float brightest = math::fmax3(red, green, blue);
  int exponent = metal::max(math::ilogb(brightest), -16) + 16;
  exponent += math::round(brightest * math::power_of_two(24 - exponent)) == 512.0f;
  float scale = math::power_of_two(24 - exponent);
  return nearest_integer(math::round(red * scale)) | nearest_integer(math::round(green * scale)) << 9 |
         nearest_integer(math::round(blue * scale)) << 18 | uint(exponent) << 27;
}

// Runs STEP(component, index) for each channel of a colour.
#define __MTL_EACH_CHANNEL(STEP) STEP(x, 0), STEP(y, 1), STEP(z, 2), STEP(w, 3)

// T is float, int or uint. An absent channel is zero, but an absent alpha is one.
template <class T> __MTL_INLINE vec<T, 4> decode(const Texel& texel, const PixelFormat& format) {
  uint4 field;
  vec<T, 4> colour;
#define __MTL_FIELD(c, i) field.c = field_of(texel, format.offsets[i], format.widths[i])
#define __MTL_FROM_INTEGER(c, i) colour.c = metal::extract_bits(T(field.c), 0, format.widths[i])
#define __MTL_FROM_FLOAT(c, i) colour.c = math::from_bits(field.c)
#define __MTL_FROM_SMALL_FLOAT(c, i) colour.c = from_small_float(field.c, format.widths[i])
#define __MTL_FROM_SHARED(c, i) colour.c = float(int(field.c)) * math::power_of_two(int(texel.x >> 27) - 24)
#define __MTL_FROM_UNORM(c, i) colour.c = from_unorm(field.c, 0, metal::max(format.widths[i], 1u))
#define __MTL_FROM_SNORM(c, i) colour.c = from_snorm(field.c, 0, metal::max(format.widths[i], 2u))
  __MTL_EACH_CHANNEL(__MTL_FIELD);
  if constexpr (integer<T>) {
    __MTL_EACH_CHANNEL(__MTL_FROM_INTEGER);
  } else if (format.encoding == Encoding::float32) {
    __MTL_EACH_CHANNEL(__MTL_FROM_FLOAT);
  } else if (format.encoding <= Encoding::small_float) {
    __MTL_EACH_CHANNEL(__MTL_FROM_SMALL_FLOAT);
  } else if (format.encoding == Encoding::shared_exponent) {
    __MTL_EACH_CHANNEL(__MTL_FROM_SHARED);
  } else if (format.encoding == Encoding::snorm) {
    __MTL_EACH_CHANNEL(__MTL_FROM_SNORM);
  } else {
    __MTL_EACH_CHANNEL(__MTL_FROM_UNORM);
    if (format.encoding == Encoding::srgb) colour = srgb_to_linear(colour);
  }
  colour.w = format.widths[3] == 0 ? T(1) : colour.w;
  return colour;
}

template <word T> __MTL_INLINE T saturate_to_width(T x, uint width) {
  T largest = metal::extract_bits(~0u, 0, width) >> __is_signed(T);
  return metal::clamp(x, __is_signed(T) ? ~largest : T(0), largest);
}

template <class T> __MTL_INLINE Texel encode(vec<T, 4> colour, const PixelFormat& format) {
  uint4 field;
#define __MTL_TO_INTEGER(c, i) field.c = saturate_to_width(colour.c, format.widths[i])
#define __MTL_TO_FLOAT(c, i) field.c = math::bits_of(colour.c)
#define __MTL_TO_HALF(c, i) field.c = __builtin_bit_cast(ushort, half(colour.c))
#define __MTL_TO_SMALL_FLOAT(c, i) field.c = to_small_float(colour.c, format.widths[i])
#define __MTL_TO_UNORM(c, i) field.c = to_unorm(colour.c, 0, format.widths[i])
#define __MTL_TO_SNORM(c, i) field.c = to_snorm(colour.c, 0, metal::max(format.widths[i], 2u))
#define __MTL_SET_FIELD(c, i) set_field(texel, format.offsets[i], format.widths[i], field.c)
  if constexpr (integer<T>) {
    __MTL_EACH_CHANNEL(__MTL_TO_INTEGER);
  } else if (format.encoding == Encoding::float32) {
    __MTL_EACH_CHANNEL(__MTL_TO_FLOAT);
  } else if (format.encoding == Encoding::float16) {
    __MTL_EACH_CHANNEL(__MTL_TO_HALF);
  } else if (format.encoding == Encoding::small_float) {
    __MTL_EACH_CHANNEL(__MTL_TO_SMALL_FLOAT);
  } else if (format.encoding == Encoding::shared_exponent) {
    return Texel(to_shared_exponent(colour.x, colour.y, colour.z), 0, 0, 0);
  } else if (format.encoding == Encoding::snorm) {
    __MTL_EACH_CHANNEL(__MTL_TO_SNORM);
  } else {
    if (format.encoding == Encoding::srgb) colour = linear_to_srgb(colour);
    __MTL_EACH_CHANNEL(__MTL_TO_UNORM);
  }
  Texel texel = 0;
  __MTL_EACH_CHANNEL(__MTL_SET_FIELD);
  return texel;
}

}  // namespace __mtl
