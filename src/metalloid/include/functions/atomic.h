// Atomic types (section 2.6) and functions (section 6.16.4).
#pragma once

#include "synchronization.h"

namespace __mtl {

template <class T> concept atomic_integer = one_of<T, int, uint>;
template <class T> concept atomic_value = one_of<T, int, uint, float, bool>;

// Gives what the memory held before.
template <__mtl_atomic Operation, class T>
__MTL_INLINE T update(const volatile void* place, T value, T expected, int order,
                      metal::mem_flags flags = metal::mem_flags(7)) {
  order += 8 * (~int(flags) & 7);
  if constexpr (sizeof(T) == 1) {
    return __mtl_atomic_8(place, Operation, value, expected, order) != 0;
  } else if constexpr (sizeof(T) == 4) {
    uint before = __mtl_atomic_32(place, Operation, __builtin_bit_cast(uint, value), __builtin_bit_cast(uint, expected), order);
    return __builtin_bit_cast(T, before);
  } else {
    return __mtl_atomic_64(place, Operation, value, expected, order);
  }
}

}  // namespace __mtl

namespace metal {

template <class T>
struct atomic {
  static_assert(__mtl::atomic_value<T> || __is_same(T, ulong), "atomic<T> needs int, uint, bool, float or ulong");

  atomic() = default;
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;

  T __value;
};

template <class T> using _atomic = atomic<T>;

typedef atomic<bool> atomic_bool;
typedef atomic<float> atomic_float;
typedef atomic<int> atomic_int;
typedef atomic<uint> atomic_uint;
typedef atomic<ulong> atomic_ulong;

// With no flags, an operation's order holds for all memory.
#define __MTL_ANY_FLAGS mem_flags flags = mem_flags(7)

template <__mtl::atomic_value T>
__MTL_INLINE T atomic_load_explicit(const volatile atomic<T>* object, memory_order order, __MTL_ANY_FLAGS) {
  return __mtl::update<__mtl_load>(object, T(), T(), order, flags);
}

template <__mtl::atomic_value T> __MTL_INLINE T atomic_load(const volatile atomic<T>* object) {
  return atomic_load_explicit(object, memory_order_seq_cst);
}

// Values are compared by their bits, and an exchange never fails spuriously.
template <__mtl::atomic_value T>
__MTL_INLINE bool atomic_compare_exchange_weak_explicit(volatile atomic<T>* object, thread __mtl::undeduced<T>* expected,
                                                        __mtl::undeduced<T> desired, memory_order success,
                                                        memory_order failure, __MTL_ANY_FLAGS) {
  using Bits = conditional_t<sizeof(T) == 1, bool, uint>;
  bool acquires_only_on_failure = failure != memory_order_relaxed && success != failure && success < memory_order_acq_rel;
  T hoped = *expected;
  T found = __mtl::update<__mtl_compare_exchange>(object, desired, hoped,
                                                  acquires_only_on_failure ? memory_order_acq_rel : success, flags);
  *expected = found;
  return __builtin_bit_cast(Bits, found) == __builtin_bit_cast(Bits, hoped);
}

template <__mtl::atomic_value T>
__MTL_INLINE bool atomic_compare_exchange_weak(volatile atomic<T>* object, thread __mtl::undeduced<T>* expected,
                                               __mtl::undeduced<T> desired) {
  return atomic_compare_exchange_weak_explicit(object, expected, desired, memory_order_seq_cst, memory_order_seq_cst);
}

#define __MTL_ATOMIC(Result, name, Element, operation, operand)                                                      \
  template <Element T>                                                                                               \
  __MTL_INLINE Result name##_explicit(volatile atomic<T>* object, __mtl::undeduced<T> value, memory_order order,     \
                                      __MTL_ANY_FLAGS) {                                                             \
    return Result(__mtl::update<(operation)>(object, operand, T(), order, flags));                                   \
  }                                                                                                                  \
  template <Element T> __MTL_INLINE Result name(volatile atomic<T>* object, __mtl::undeduced<T> value) {             \
    return name##_explicit(object, value, memory_order_seq_cst);                                                     \
  }

__MTL_ATOMIC(void, atomic_store, __mtl::atomic_value, __mtl_store, value)
__MTL_ATOMIC(T, atomic_exchange, __mtl::atomic_value, __mtl_exchange, value)
__MTL_ATOMIC(T, atomic_fetch_add, __mtl::atomic_integer, __mtl_fetch_add, value)
__MTL_ATOMIC(T, atomic_fetch_sub, __mtl::atomic_integer, __mtl_fetch_sub, value)
__MTL_ATOMIC(T, atomic_fetch_and, __mtl::atomic_integer, __mtl_fetch_and, value)
__MTL_ATOMIC(T, atomic_fetch_or, __mtl::atomic_integer, __mtl_fetch_or, value)
__MTL_ATOMIC(T, atomic_fetch_xor, __mtl::atomic_integer, __mtl_fetch_xor, value)
__MTL_ATOMIC(T, atomic_fetch_min, __mtl::atomic_integer, __is_signed(T) ? __mtl_fetch_min : __mtl_fetch_unsigned_min, value)
__MTL_ATOMIC(T, atomic_fetch_max, __mtl::atomic_integer, __is_signed(T) ? __mtl_fetch_max : __mtl_fetch_unsigned_max, value)
__MTL_ATOMIC(T, atomic_fetch_add, __mtl::one_of<float>, __mtl_fetch_float_add, value)
__MTL_ATOMIC(T, atomic_fetch_sub, __mtl::one_of<float>, __mtl_fetch_float_add, -value)
__MTL_ATOMIC(void, atomic_min, __mtl::one_of<ulong>, __mtl_fetch_unsigned_min, value)
__MTL_ATOMIC(void, atomic_max, __mtl::one_of<ulong>, __mtl_fetch_unsigned_max, value)

}  // namespace metal
