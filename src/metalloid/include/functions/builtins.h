// Builtins of Apple's compiler that published kernels call directly, mostly to add bfloat overloads.
#pragma once

#include "common.h"
#include "simdgroup.h"

// The last argument is true for the fast function and false for the precise one.
#define __MTL_MATH_BUILTIN(arity, name)                                                                     \
  template <class T> __MTL_INLINE T __metal_##name(__MTL_PARAMETERS_##arity(T), int is_fast = 0) {          \
    if constexpr (!__mtl::single<__mtl::element_of<T>>) return metal::name(__MTL_ARGUMENTS_##arity);        \
    else return is_fast ? metal::fast::name(__MTL_ARGUMENTS_##arity) : metal::precise::name(__MTL_ARGUMENTS_##arity); \
  }

__MTL_MATH_BUILTIN(1, acos)
__MTL_MATH_BUILTIN(1, acosh)
__MTL_MATH_BUILTIN(1, asin)
__MTL_MATH_BUILTIN(1, asinh)
__MTL_MATH_BUILTIN(1, atan)
__MTL_MATH_BUILTIN(2, atan2)
__MTL_MATH_BUILTIN(1, atanh)
__MTL_MATH_BUILTIN(1, ceil)
__MTL_MATH_BUILTIN(2, copysign)
__MTL_MATH_BUILTIN(1, cos)
__MTL_MATH_BUILTIN(1, cosh)
__MTL_MATH_BUILTIN(1, cospi)
__MTL_MATH_BUILTIN(2, divide)
__MTL_MATH_BUILTIN(1, exp)
__MTL_MATH_BUILTIN(1, exp10)
__MTL_MATH_BUILTIN(1, exp2)
__MTL_MATH_BUILTIN(1, fabs)
__MTL_MATH_BUILTIN(1, floor)
__MTL_MATH_BUILTIN(3, fma)
__MTL_MATH_BUILTIN(2, fmax)
__MTL_MATH_BUILTIN(3, fmax3)
__MTL_MATH_BUILTIN(3, fmedian3)
__MTL_MATH_BUILTIN(2, fmin)
__MTL_MATH_BUILTIN(3, fmin3)
__MTL_MATH_BUILTIN(2, fmod)
__MTL_MATH_BUILTIN(1, fract)
__MTL_MATH_BUILTIN(1, log)
__MTL_MATH_BUILTIN(1, log10)
__MTL_MATH_BUILTIN(1, log2)
__MTL_MATH_BUILTIN(2, nextafter)
__MTL_MATH_BUILTIN(2, pow)
__MTL_MATH_BUILTIN(2, powr)
__MTL_MATH_BUILTIN(1, rint)
__MTL_MATH_BUILTIN(1, round)
__MTL_MATH_BUILTIN(1, rsqrt)
__MTL_MATH_BUILTIN(1, saturate)
__MTL_MATH_BUILTIN(1, sin)
__MTL_MATH_BUILTIN(1, sinh)
__MTL_MATH_BUILTIN(1, sinpi)
__MTL_MATH_BUILTIN(1, sqrt)
__MTL_MATH_BUILTIN(1, tan)
__MTL_MATH_BUILTIN(1, tanh)
__MTL_MATH_BUILTIN(1, tanpi)
__MTL_MATH_BUILTIN(1, trunc)

template <class T, class Exponent> __MTL_INLINE T __metal_frexp(T x, thread Exponent* exponent) {
  return metal::frexp(x, *exponent);
}

template <class T, class Exponent> __MTL_INLINE T __metal_ldexp(T x, Exponent exponent, int /* is_fast */ = 0) {
  return metal::ldexp(x, exponent);
}

#define __MTL_GROUP_BUILTIN(name)                                                                            \
  template <class T, class... Rest> __MTL_INLINE T __metal_simd_##name(T value, Rest... rest) {              \
    return metal::simd_##name(value, rest...);                                                               \
  }                                                                                                          \
  template <class T, class... Rest> __MTL_INLINE T __metal_quad_##name(T value, Rest... rest) {              \
    return metal::quad_##name(value, rest...);                                                               \
  }

__MTL_GROUP_BUILTIN(and)
__MTL_GROUP_BUILTIN(broadcast)
__MTL_GROUP_BUILTIN(broadcast_first)
__MTL_GROUP_BUILTIN(max)
__MTL_GROUP_BUILTIN(min)
__MTL_GROUP_BUILTIN(or)
__MTL_GROUP_BUILTIN(prefix_exclusive_product)
__MTL_GROUP_BUILTIN(prefix_exclusive_sum)
__MTL_GROUP_BUILTIN(prefix_inclusive_product)
__MTL_GROUP_BUILTIN(prefix_inclusive_sum)
__MTL_GROUP_BUILTIN(product)
__MTL_GROUP_BUILTIN(shuffle)
__MTL_GROUP_BUILTIN(shuffle_and_fill_down)
__MTL_GROUP_BUILTIN(shuffle_and_fill_up)
__MTL_GROUP_BUILTIN(shuffle_down)
__MTL_GROUP_BUILTIN(shuffle_rotate_down)
__MTL_GROUP_BUILTIN(shuffle_rotate_up)
__MTL_GROUP_BUILTIN(shuffle_up)
__MTL_GROUP_BUILTIN(shuffle_xor)
__MTL_GROUP_BUILTIN(sum)
__MTL_GROUP_BUILTIN(xor)

// MLX wraps this one for bfloat by way of float. Metal's own `simd_xor` takes only integers.
__MTL_INLINE float __metal_simd_xor(float value) { return as_type<float>(metal::simd_xor(as_type<uint>(value))); }

// The argument only gives the result's type.
template <class T> __MTL_INLINE T __metal_get_simdgroup_size(T) { return __mtl_simd_width(); }
template <class T> __MTL_INLINE T __metal_get_thread_index_in_simdgroup(T) { return __mtl_simd_lane(); }
