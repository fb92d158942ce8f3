// The names by which headers that are shared with host code know the vectors and matrices.
#pragma once

#include <metal_stdlib>

#define __SIMD_VECTOR(T, N)                 \
  typedef T##N simd_##T##N, vector_##T##N;  \
  typedef packed_##T##N simd_packed_##T##N; \
  namespace simd {                          \
  typedef ::T##N T##N;                      \
  }
#define __SIMD_VECTORS(T) __SIMD_VECTOR(T, 2) __SIMD_VECTOR(T, 3) __SIMD_VECTOR(T, 4)

#define __SIMD_MATRIX(name)                       \
  typedef metal::name simd_##name, matrix_##name; \
  namespace simd {                                \
  typedef metal::name name;                       \
  }
#define __SIMD_MATRICES(stem) __SIMD_MATRIX(stem##x2) __SIMD_MATRIX(stem##x3) __SIMD_MATRIX(stem##x4)

__SIMD_VECTORS(char)
__SIMD_VECTORS(uchar)
__SIMD_VECTORS(short)
__SIMD_VECTORS(ushort)
__SIMD_VECTORS(int)
__SIMD_VECTORS(uint)
__SIMD_VECTORS(long)
__SIMD_VECTORS(ulong)
__SIMD_VECTORS(half)
__SIMD_VECTORS(float)

__SIMD_MATRICES(half2)
__SIMD_MATRICES(half3)
__SIMD_MATRICES(half4)
__SIMD_MATRICES(float2)
__SIMD_MATRICES(float3)
__SIMD_MATRICES(float4)

namespace simd {
using namespace metal;
}
