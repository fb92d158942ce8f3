// Vectors from their parts, of which those that are left out are zero, and from vectors of another type.
#pragma once

#include <simd/vector_types.h>

#define __SIMD_MAKE(T, N, parameters, ...) \
  __SIMD_DEFINE(simd_##T##N, make_##T##N, parameters, return (simd_##T##N){__VA_ARGS__})
#define __SIMD_MAKERS(T) __SIMD_MAKERS_OF(T, simd_##T##1, simd_##T##2, simd_##T##3, simd_##T##4)
#define __SIMD_MAKERS_OF(T, S, V2, V3, V4) \
  __SIMD_MAKE(T, 2, (S x), x, 0) \
  __SIMD_MAKE(T, 2, (S x, S y), x, y) \
  __SIMD_MAKE(T, 2, (V2 v), v.x, v.y) \
  __SIMD_MAKE(T, 2, (V3 v), v.x, v.y) \
  __SIMD_MAKE(T, 2, (V4 v), v.x, v.y) \
  __SIMD_MAKE(T, 3, (S x), x, 0, 0) \
  __SIMD_MAKE(T, 3, (S x, S y, S z), x, y, z) \
  __SIMD_MAKE(T, 3, (V2 v), v.x, v.y, 0) \
  __SIMD_MAKE(T, 3, (V2 v, S z), v.x, v.y, z) \
  __SIMD_MAKE(T, 3, (S x, V2 v), x, v.x, v.y) \
  __SIMD_MAKE(T, 3, (V3 v), v.x, v.y, v.z) \
  __SIMD_MAKE(T, 3, (V4 v), v.x, v.y, v.z) \
  __SIMD_MAKE(T, 4, (S x), x, 0, 0, 0) \
  __SIMD_MAKE(T, 4, (S x, S y, S z, S w), x, y, z, w) \
  __SIMD_MAKE(T, 4, (V2 v), v.x, v.y, 0, 0) \
  __SIMD_MAKE(T, 4, (V2 v, S z, S w), v.x, v.y, z, w) \
  __SIMD_MAKE(T, 4, (S x, S y, V2 v), x, y, v.x, v.y) \
  __SIMD_MAKE(T, 4, (V2 u, V2 v), u.x, u.y, v.x, v.y) \
  __SIMD_MAKE(T, 4, (V3 v), v.x, v.y, v.z, 0) \
  __SIMD_MAKE(T, 4, (V3 v, S w), v.x, v.y, v.z, w) \
  __SIMD_MAKE(T, 4, (S x, V3 v), x, v.x, v.y, v.z) \
  __SIMD_MAKE(T, 4, (V4 v), v.x, v.y, v.z, v.w) \
  __SIMD_FUNCTION V2 vector2(S x, S y) { return (V2){x, y}; } \
  __SIMD_FUNCTION V3 vector3(S x, S y, S z) { return (V3){x, y, z}; } \
  __SIMD_FUNCTION V4 vector4(S x, S y, S z, S w) { return (V4){x, y, z, w}; } \
  __SIMD_FUNCTION V4 vector4(V3 v, S w) { return (V4){v.x, v.y, v.z, w}; }
__SIMD_ELEMENTS(__SIMD_MAKERS)

#define __SIMD_CONVERT(vector, T) \
  __builtin_convertvector(vector, simd_##T##1 __attribute__((ext_vector_type(__builtin_vectorelements(vector)))))
#define simd_char(...) __SIMD_CONVERT((__VA_ARGS__), char)
#define simd_uchar(...) __SIMD_CONVERT((__VA_ARGS__), uchar)
#define simd_short(...) __SIMD_CONVERT((__VA_ARGS__), short)
#define simd_ushort(...) __SIMD_CONVERT((__VA_ARGS__), ushort)
#define simd_int(...) __SIMD_CONVERT((__VA_ARGS__), int)
#define simd_uint(...) __SIMD_CONVERT((__VA_ARGS__), uint)
#define simd_long(...) __SIMD_CONVERT((__VA_ARGS__), long)
#define simd_ulong(...) __SIMD_CONVERT((__VA_ARGS__), ulong)
#define simd_half(...) __SIMD_CONVERT((__VA_ARGS__), half)
#define simd_float(...) __SIMD_CONVERT((__VA_ARGS__), float)
#define simd_double(...) __SIMD_CONVERT((__VA_ARGS__), double)
