// Pack and unpack functions (section 6.15), by the conversion rules of section 8.7. The first
// component lies in the lowest bits.
#pragma once

#include "integer.h"
#include "math.h"

namespace __mtl {

// x to the nearest integer, for |x| < 2^22.
__MTL_INLINE int nearest_integer(float x) {
#pragma clang fp contract(off)
  return int(math::bits_of(x + math::rounder) - math::bits_of(math::rounder));
}

// The fields of these are `width` bits wide and start at bit `offset`. NaN packs as zero.

__MTL_INLINE float from_unorm(uint bits, uint offset, uint width) {
  uint largest = (1u << width) - 1;
  return float(int(bits >> offset & largest)) / float(int(largest));
}

__MTL_INLINE float from_snorm(uint bits, uint offset, uint width) {
  int largest = (1 << (width - 1)) - 1;
  return math::fmax(float(metal::extract_bits(int(bits), offset, width)) / float(largest), -1.0f);
}

__MTL_INLINE uint to_unorm(float x, uint offset, uint width) {
#pragma clang fp contract(off)
  return uint(nearest_integer(math::saturate(x) * float((1 << width) - 1))) << offset;
}

__MTL_INLINE uint to_snorm(float x, uint offset, uint width) {
#pragma clang fp contract(off)
  int field = nearest_integer(math::confine(x == x ? x : 0.0f, -1.0f, 1.0f) * float((1 << (width - 1)) - 1));
  return (uint(field) & ((1u << width) - 1)) << offset;
}

__MTL_INLINE float srgb_to_linear(float c) {
  float curve = math::fast_pow((c + 0.055f) / 1.055f, 2.4f), line = c / 12.92f;
  curve = c == 1.0f ? 1.0f : curve;
  return c <= 0.04045f ? line : curve;
}

__MTL_INLINE float linear_to_srgb(float c) {
  c = math::saturate(c);
  float curve = 1.055f * math::fast_pow(c, 1.0f / 2.4f) - 0.055f, line = 12.92f * c;
  return c < 0.0031308f ? line : curve;
}

// Alpha is linear in both spaces.
__MTL_INLINE float4 srgb_to_linear(float4 c) {
  return float4(srgb_to_linear(c.x), srgb_to_linear(c.y), srgb_to_linear(c.z), c.w);
}

__MTL_INLINE float4 linear_to_srgb(float4 c) {
  return float4(linear_to_srgb(c.x), linear_to_srgb(c.y), linear_to_srgb(c.z), c.w);
}

template <float Convert(uint, uint, uint), uint... Widths> __MTL_INLINE auto unpack(uint bits) {
  uint end = 0;
  const float fields[] = {Convert(bits, (end += Widths) - Widths, Widths)...};
  vec<float, sizeof...(Widths)> result;
  const float* next = fields;
#define __MTL_UNPACK(c, next) result.c = *next++
  __MTL_EACH(sizeof...(Widths), __MTL_UNPACK, next)
  return result;
}

template <uint Convert(float, uint, uint), uint... Widths> __MTL_INLINE uint pack(vec<float, sizeof...(Widths)> x) {
  uint bits = 0, offset = 0;
  const float* next = &x.x;
  ((bits |= Convert(*next++, offset, Widths), offset += Widths), ...);
  return bits;
}

}  // namespace __mtl

namespace metal {

#define __MTL_HALF_PACKING(Bits, N, unpacked, packed)                                                            \
  __MTL_INLINE half##N unpack_##unpacked##_to_half(Bits bits) { return half##N(unpack_##unpacked##_to_float(bits)); } \
  __MTL_INLINE Bits pack_half_to_##packed(half##N x) { return pack_float_to_##packed(float##N(x)); }

// The arguments after `kind` are the widths of the fields.
#define __MTL_PACKING(name, Bits, N, kind, ...)                                                                   \
  __MTL_INLINE float##N unpack_##name##_to_float(Bits bits) { return __mtl::unpack<__mtl::from_##kind, __VA_ARGS__>(bits); } \
  __MTL_INLINE Bits pack_float_to_##name(float##N x) { return __mtl::pack<__mtl::to_##kind, __VA_ARGS__>(x); }    \
  __MTL_HALF_PACKING(Bits, N, name, name)

__MTL_PACKING(unorm4x8, uint, 4, unorm, 8, 8, 8, 8)
__MTL_PACKING(snorm4x8, uint, 4, snorm, 8, 8, 8, 8)
__MTL_PACKING(unorm2x16, uint, 2, unorm, 16, 16)
__MTL_PACKING(snorm2x16, uint, 2, snorm, 16, 16)
__MTL_PACKING(unorm10a2, uint, 4, unorm, 10, 10, 10, 2)
__MTL_PACKING(snorm10a2, uint, 4, snorm, 10, 10, 10, 2)
__MTL_PACKING(unorm565, ushort, 3, unorm, 5, 6, 5)

__MTL_INLINE float4 unpack_unorm4x8_srgb_to_float(uint bits) { return __mtl::srgb_to_linear(unpack_unorm4x8_to_float(bits)); }
__MTL_INLINE uint pack_float_to_srgb_unorm4x8(float4 x) { return pack_float_to_unorm4x8(__mtl::linear_to_srgb(x)); }
__MTL_HALF_PACKING(uint, 4, unorm4x8_srgb, srgb_unorm4x8)

}  // namespace metal
