// Pixel data types (section 2.7): a texel in a buffer, which converts as it is read and written.
#pragma once

#include "texture/format.h"

namespace __mtl {

// The channels follow each other, and have these widths.
consteval PixelFormat format_of(Encoding encoding, uint bytes, uint red, uint green, uint blue, uint alpha) {
  ulong code = uint(encoding) | bytes << 4, offset = 0, shift = 9;
  for (uint width : {red, green, blue, alpha}) code |= (offset | width << 7) << shift, offset += width, shift += 13;
  return {code};
}

consteval PixelFormat even_format(Encoding encoding, uint count, uint width) {
  return format_of(encoding, count * width / 8, width, width * (count > 1), width * (count > 2), width * (count > 3));
}

// `Unit` sets the alignment.
template <class T, int Channels, class Unit, PixelFormat Format>
struct pixel {
  static_assert(half_or_single<element_of<T>> && count_of<T> == Channels,
                "a pixel type needs a half or a float for each of its channels");

  pixel() = default;

  __MTL_INLINE pixel(T value) {
    float4 colour = 0;
    Floats channels = Floats(value);
    __builtin_memcpy(&colour, &channels, Channels * sizeof(float));
    Texel texel = encode<float>(colour, PixelFormat(Format));
    __builtin_memcpy(__units, &texel, sizeof __units);
  }

  __MTL_INLINE operator T() const {
    Texel texel = 0;
    __builtin_memcpy(&texel, __units, sizeof __units);
    float4 colour = decode<float>(texel, PixelFormat(Format));
    Floats value;
    __builtin_memcpy(&value, &colour, Channels * sizeof(float));
    return T(value);
  }

  Unit __units[Format.bytes() / sizeof(Unit)];

 private:
  using Floats = metal::conditional_t<Channels == 1, float, vec<float, Channels>>;
};

}  // namespace __mtl

namespace metal {

#define __MTL_PIXEL(name, channels, Unit, ...)                                              \
  template <class T> struct name : __mtl::pixel<T, channels, Unit, __VA_ARGS__> {           \
    using __mtl::pixel<T, channels, Unit, __VA_ARGS__>::pixel;                              \
  };
#define __MTL_EVEN_PIXEL(name, channels, Unit, encoding) \
  __MTL_PIXEL(name, channels, Unit, __mtl::even_format(__mtl::Encoding::encoding, channels, 8 * sizeof(Unit)))
#define __MTL_WORD_PIXEL(name, channels, encoding, ...) \
  __MTL_PIXEL(name, channels, uint, __mtl::format_of(__mtl::Encoding::encoding, 4, __VA_ARGS__))

__MTL_EVEN_PIXEL(r8unorm, 1, uchar, unorm)
__MTL_EVEN_PIXEL(r8snorm, 1, uchar, snorm)
__MTL_EVEN_PIXEL(r16unorm, 1, ushort, unorm)
__MTL_EVEN_PIXEL(r16snorm, 1, ushort, snorm)
__MTL_EVEN_PIXEL(rg8unorm, 2, uchar, unorm)
__MTL_EVEN_PIXEL(rg8snorm, 2, uchar, snorm)
__MTL_EVEN_PIXEL(rg16unorm, 2, ushort, unorm)
__MTL_EVEN_PIXEL(rg16snorm, 2, ushort, snorm)
__MTL_EVEN_PIXEL(rgba8unorm, 4, uchar, unorm)
__MTL_EVEN_PIXEL(srgba8unorm, 4, uchar, srgb)
__MTL_EVEN_PIXEL(rgba8snorm, 4, uchar, snorm)
__MTL_EVEN_PIXEL(rgba16unorm, 4, ushort, unorm)
__MTL_EVEN_PIXEL(rgba16snorm, 4, ushort, snorm)
__MTL_WORD_PIXEL(rgb10a2, 4, unorm, 10, 10, 10, 2)
__MTL_WORD_PIXEL(rg11b10f, 3, small_float, 11, 11, 10, 0)
__MTL_WORD_PIXEL(rgb9e5, 3, shared_exponent, 9, 9, 9, 0)

}  // namespace metal
