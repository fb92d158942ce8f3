// Geometric functions (section 6.9).
#pragma once

#include "math.h"

namespace metal {

template <__mtl::half_or_single T, int N>
  requires(2 <= N && N <= 4)
__MTL_INLINE T dot(vec<T, N> a, vec<T, N> b) {
  T sum = a.x * b.x + a.y * b.y;
  if constexpr (N > 2) sum += a.z * b.z;
  if constexpr (N > 3) sum += a.w * b.w;
  return sum;
}

template <__mtl::half_or_single T> __MTL_INLINE vec<T, 3> cross(vec<T, 3> a, vec<T, 3> b) {
  return vec<T, 3>(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

template <__mtl::half_or_single T, int N, bool Packed> __MTL_INLINE T length_squared(__mtl::vector<T[N], Packed> x) {
  return dot<T, N>(x, x);
}

template <__mtl::half_or_single T, int N> __MTL_INLINE T distance_squared(vec<T, N> a, vec<T, N> b) {
  return length_squared(a - b);
}

// Each namespace's versions use its own sqrt and rsqrt.
#define __MTL_LENGTH_FUNCTIONS(Element)                                                                        \
  template <Element T, int N, bool Packed> __MTL_INLINE T length(__mtl::vector<T[N], Packed> x) {              \
    return sqrt(length_squared(x));                                                                            \
  }                                                                                                            \
  template <Element T, int N, bool Packed> __MTL_INLINE vec<T, N> normalize(__mtl::vector<T[N], Packed> x) {   \
    return x * rsqrt(length_squared(x));                                                                       \
  }                                                                                                            \
  template <Element T, int N> __MTL_INLINE T distance(vec<T, N> a, vec<T, N> b) { return length(a - b); }      \
  __MTL_CONVERTING_2(distance, Element)

namespace fast {
__MTL_LENGTH_FUNCTIONS(__mtl::single)
}

namespace precise {
__MTL_LENGTH_FUNCTIONS(__mtl::single)
}

__MTL_LENGTH_FUNCTIONS(__mtl::half_or_single)

template <__mtl::half_or_single T, int N>
__MTL_INLINE vec<T, N> faceforward(vec<T, N> normal, vec<T, N> incident, vec<T, N> reference) {
  return normal * (dot(reference, incident) < T(0) ? T(1) : T(-1));
}

template <__mtl::half_or_single T, int N> __MTL_INLINE vec<T, N> reflect(vec<T, N> incident, vec<T, N> normal) {
  vec<T, N> unit = normalize(normal);
  return incident - T(2) * dot(unit, incident) * unit;
}

// Zero under total internal reflection.
template <class A, class B>
  requires __mtl::have_common_vector<A, B> && __mtl::half_or_single<__mtl::common_element<A, B>>
__MTL_INLINE auto refract(A incident, B normal, __mtl::common_element<A, B> eta) {
  using V = __mtl::common_vector<A, B>;
  using T = __mtl::element_of<V>;
  T cosine = dot(V(normal), V(incident));
  T discriminant = T(1) - eta * eta * (T(1) - cosine * cosine);
  V refracted = eta * V(incident) - (eta * cosine + sqrt(discriminant)) * V(normal);
  return discriminant < T(0) ? V(0) : refracted;
}

__MTL_CONVERTING_2(cross, __mtl::half_or_single)
__MTL_CONVERTING_2(distance_squared, __mtl::half_or_single)
__MTL_CONVERTING_2(dot, __mtl::half_or_single)
__MTL_CONVERTING_2(reflect, __mtl::half_or_single)
__MTL_CONVERTING_3(faceforward, __mtl::half_or_single)

}  // namespace metal
