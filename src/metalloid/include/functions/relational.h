// Relational functions (section 6.5).
#pragma once

#include "lifting.h"

namespace metal {

#define __MTL_CLASSIFIERS(T, ...)                                                          \
  __MTL_INLINE bool isfinite(T x) __VA_ARGS__ { return __builtin_isfinite(x); }            \
  __MTL_INLINE bool isinf(T x) __VA_ARGS__ { return __builtin_isinf(x); }                  \
  __MTL_INLINE bool isnan(T x) __VA_ARGS__ { return __builtin_isnan(x); }                  \
  __MTL_INLINE bool isnormal(T x) __VA_ARGS__ { return __builtin_isnormal(x); }            \
  __MTL_INLINE bool signbit(T x) __VA_ARGS__ { return __builtin_signbit(x); }              \
  __MTL_INLINE bool isordered(T x, T y) __VA_ARGS__ { return !__builtin_isunordered(x, y); } \
  __MTL_INLINE bool isunordered(T x, T y) __VA_ARGS__ { return __builtin_isunordered(x, y); }

// A bfloat is of the same class as the float to which it converts.
__MTL_CLASSIFIERS(float, __MTL_PREFERRED)
__MTL_CLASSIFIERS(half)

__MTL_LIFT_1(isfinite, __mtl::floating)
__MTL_LIFT_1(isinf, __mtl::floating)
__MTL_LIFT_1(isnan, __mtl::floating)
__MTL_LIFT_1(isnormal, __mtl::floating)
__MTL_LIFT_1(signbit, __mtl::floating)
__MTL_LIFT_2(isordered, __mtl::floating)
__MTL_LIFT_2(isunordered, __mtl::floating)

#define __MTL_FOLD(c, total, op, x) total op x.c

__MTL_INLINE constexpr bool all(bool x) { return x; }
__MTL_INLINE constexpr bool any(bool x) { return x; }

template <int N, bool Packed> __MTL_INLINE constexpr bool all(__mtl::vector<bool[N], Packed> x) {
  bool result = true;
  __MTL_EACH(N, __MTL_FOLD, result, &=, x)
  return result;
}

template <int N, bool Packed> __MTL_INLINE constexpr bool any(__mtl::vector<bool[N], Packed> x) {
  bool result = false;
  __MTL_EACH(N, __MTL_FOLD, result, |=, x)
  return result;
}

template <__mtl::scalar T> __MTL_INLINE constexpr T select(T a, T b, bool c) { return c ? b : a; }

template <__mtl::scalar A, __mtl::scalar B>
  requires(!__is_same(A, B))
__MTL_INLINE constexpr auto select(A a, B b, bool c) {
  return c ? b : a;
}

template <class T, int N> __MTL_INLINE constexpr vec<T, N> select(vec<T, N> a, vec<T, N> b, __mtl::undeduced<vec<bool, N>> c) {
  vec<T, N> result;
  __MTL_EACH(N, __MTL_MAP_3, result, select, a, b, c)
  return result;
}

template <class A, class B>
  requires __mtl::have_common_vector<A, B> && (!__is_same(A, B) || is_packed_vector_v<A>)
__MTL_INLINE constexpr auto select(A a, B b, vec<bool, __mtl::count_of<__mtl::common_vector<A, B>>> c) {
  using V = __mtl::common_vector<A, B>;
  return select(V(a), V(b), c);
}

template <__mtl::scalar A, __mtl::scalar B, int N> __MTL_INLINE constexpr auto select(A a, B b, vec<bool, N> c) {
  using V = vec<decltype(select(a, b, true)), N>;
  return select(V(a), V(b), c);
}

}  // namespace metal
