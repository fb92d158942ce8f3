// uniform<T> (section 2.14): a promise that a value is the same in all threads. The passes work that
// out for themselves, so it is only a wrapper, and expressions on it have the plain type.
#pragma once

namespace metal {

template <class T>
struct uniform {
  uniform() = default;
  __MTL_INLINE constexpr uniform(T value) : __value(value) {}
  __MTL_INLINE constexpr operator T() const { return __value; }

#define __MTL_UNIFORM_ASSIGNMENT(op) \
  __MTL_INLINE constexpr uniform& operator op(T other) { return __value op other, *this; }

  __MTL_UNIFORM_ASSIGNMENT(+=)
  __MTL_UNIFORM_ASSIGNMENT(-=)
  __MTL_UNIFORM_ASSIGNMENT(*=)
  __MTL_UNIFORM_ASSIGNMENT(/=)
  __MTL_UNIFORM_ASSIGNMENT(%=)
  __MTL_UNIFORM_ASSIGNMENT(&=)
  __MTL_UNIFORM_ASSIGNMENT(|=)
  __MTL_UNIFORM_ASSIGNMENT(^=)
  __MTL_UNIFORM_ASSIGNMENT(<<=)
  __MTL_UNIFORM_ASSIGNMENT(>>=)

  __MTL_INLINE constexpr uniform& operator++() { return ++__value, *this; }
  __MTL_INLINE constexpr uniform& operator--() { return --__value, *this; }
  __MTL_INLINE constexpr uniform operator++(int) { return __value++; }
  __MTL_INLINE constexpr uniform operator--(int) { return __value--; }

  T __value;
};

template <class T> __MTL_INLINE constexpr uniform<T> make_uniform(T value) { return value; }

}  // namespace metal
