// Common functions (section 6.3).
#pragma once

#include "math.h"

namespace __mtl {

template <class... Arguments> using floating_among = metal::conditional_t<(single<Arguments> || ...), float, half>;

// Integers beside halves or beside floats, as in max(h, 0), which Apple's compiler accepts.
template <class... Arguments>
concept floating_with_integers = (integer<Arguments> || ...) && (half_or_single<Arguments> || ...) &&
                                 ((integer<Arguments> || __is_same(Arguments, floating_among<Arguments...>)) && ...);

}  // namespace __mtl

namespace metal {

__MTL_MATH_ALIKE(3, clamp, math::clamp)
__MTL_MATH_ALIKE(1, saturate, math::saturate)

#define __MTL_COMMON_FUNCTIONS(T, ...)                                                  \
  __MTL_INLINE T mix(T x, T y, T a) __VA_ARGS__ { return x + (y - x) * a; }             \
  __MTL_INLINE T step(T edge, T x) __VA_ARGS__ { return x < edge ? T(0) : T(1); }       \
  __MTL_INLINE T sign(T x) __VA_ARGS__ {                                                \
    T unit = copysign(x == T(0) ? T(0) : T(1), x);                                      \
    return x == x ? unit : T(0);                                                        \
  }                                                                                     \
  __MTL_INLINE T smoothstep(T edge0, T edge1, T x) __VA_ARGS__ {                        \
    T t = saturate((x - edge0) / (edge1 - edge0));                                      \
    return t * t * (T(3) - T(2) * t);                                                   \
  }

__MTL_COMMON_FUNCTIONS(float, __MTL_PREFERRED)
__MTL_COMMON_FUNCTIONS(half)

__MTL_LIFT_3(mix, __mtl::half_or_single)
__MTL_LIFT_2(step, __mtl::half_or_single)
__MTL_LIFT_1(sign, __mtl::half_or_single)
__MTL_LIFT_3(smoothstep, __mtl::half_or_single)

// Without these, the integer overloads of the same names would make such calls ambiguous.
#define __MTL_WITH_INTEGERS(name)                                                      \
  template <class... Arguments>                                                        \
    requires __mtl::floating_with_integers<Arguments...>                               \
  __MTL_INLINE auto name(Arguments... arguments) {                                     \
    return name(__mtl::floating_among<Arguments...>(arguments)...);                    \
  }

__MTL_WITH_INTEGERS(clamp)
__MTL_WITH_INTEGERS(max)
__MTL_WITH_INTEGERS(max3)
__MTL_WITH_INTEGERS(median3)
__MTL_WITH_INTEGERS(min)
__MTL_WITH_INTEGERS(min3)

}  // namespace metal

// Placement new (section 6.2).
__MTL_INLINE void* operator new(size_t, void* place) noexcept { return place; }
__MTL_INLINE void* operator new[](size_t, void* place) noexcept { return place; }
