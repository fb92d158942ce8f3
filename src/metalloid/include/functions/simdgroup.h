// SIMD-group and quad-group functions (sections 6.10.2 and 6.10.3).
#pragma once

#include "integer.h"

namespace metal {

// Apple's own name, on which published kernels rely. Vectors of bfloat pass, though the scalar does not.
template <class T>
struct __is_valid_simdgroup_type
    : bool_constant<(__mtl::integer<__mtl::element_of<T>> && sizeof(__mtl::element_of<T>) < 8) ||
                    (__mtl::floating<__mtl::element_of<T>> && !__is_same(T, bfloat))> {};

}  // namespace metal

namespace __mtl {

template <class T> concept simd_value = (arithmetic<T> || any_vector<T>) && metal::__is_valid_simdgroup_type<T>::value;
template <class T> concept quad_value = integer<element_of<T>> || floating<element_of<T>>;

// The value of the given lane.
template <class T> __MTL_INLINE T shuffle(T value, uint lane) {
  if constexpr (any_vector<T>) {
    __MTL_EACH(count_of<T>, __MTL_MAP_WITH, value, shuffle, value, lane)
    return value;
  } else if constexpr (sizeof(T) == 8) {
    return T(ulong(__mtl_shuffle(uint(ulong(value) >> 32), lane)) << 32 | __mtl_shuffle(uint(value), lane));
  } else {
    using Bits = unsigned_with<sizeof(T)>;
    return __builtin_bit_cast(T, Bits(__mtl_shuffle(__builtin_bit_cast(Bits, value), lane)));
  }
}

// The lanes of a SIMD-group form runs of `width`, a power of two. This is lane `index` of the caller's
// run, counted round and round.
__MTL_INLINE uint lane_in_run(uint index, uint width) { return (__mtl_simd_lane() & ~(width - 1)) | (index & (width - 1)); }
// A lane that a SIMD-group does not have is passed on as it is, for the checker to see.
__MTL_INLINE uint named_lane(uint index, uint width) { return width == 4 ? lane_in_run(index, 4) : index; }
__MTL_INLINE bool stays_in_run(int step, uint width) { return (__mtl_simd_lane() & (width - 1)) + step < width; }

template <class T> __MTL_INLINE T rotate(T value, int step, uint width) {
  return shuffle(value, lane_in_run(__mtl_simd_lane() + step, width));
}

template <class T> __MTL_INLINE T shift(T value, int step, uint width) {
  return shuffle(value, __mtl_simd_lane() + (step & -int(stays_in_run(step, width))));
}

template <class T> __MTL_INLINE T shift_and_fill(T value, T filling, int step, uint width) {
  value = rotate(value, step, width);
  filling = rotate(filling, step, width);
  return stays_in_run(step, width) ? value : filling;
}

__MTL_INLINE uint quad_ballot(bool vote) { return __mtl_ballot(vote) >> (__mtl_simd_lane() & ~3u) & 0xf; }

// No GPU combines 64-bit integers, so each lane walks through its quad.
template <__mtl_combiner Combiner, __mtl_scan Scan, class T> __MTL_INLINE T combine_quad_of_longs(T value) {
  uint own = __mtl_simd_lane() & 3, active = quad_ballot(true);
  T total = Scan != __mtl_exclusive ? value : T(Combiner == __mtl_product);
  for (uint index = 0; index < 4; ++index) {
    bool counts = (active >> index & 1) && (Scan == __mtl_reduce ? index != own : index < own);
    T other = shuffle(value, lane_in_run(counts ? index : own, 4));
    if constexpr (Combiner == __mtl_sum) other = ulong(total) + ulong(other);
    if constexpr (Combiner == __mtl_product) other = ulong(total) * ulong(other);
    if constexpr (Combiner == __mtl_min) other = metal::min(total, other);
    if constexpr (Combiner == __mtl_max) other = metal::max(total, other);
    if constexpr (Combiner == __mtl_and) other &= total;
    if constexpr (Combiner == __mtl_or) other |= total;
    if constexpr (Combiner == __mtl_xor) other ^= total;
    total = counts ? other : total;
  }
  return total;
}

// Narrow types are combined in 32 bits, and rounded or wrapped once.
template <__mtl_combiner Combiner, __mtl_scan Scan, bool Quad, class T> __MTL_INLINE T combine(T value) {
  if constexpr (any_vector<T>) {
    __MTL_EACH(count_of<T>, __MTL_MAP_1, value, (combine<Combiner, Scan, Quad>), value)
    return value;
  } else if constexpr (floating<T>) {
    return T(__mtl_combine_float(value, Combiner, Scan, Quad));
  } else if constexpr (sizeof(T) == 8) {
    return combine_quad_of_longs<Combiner, Scan>(value);
  } else if constexpr (__is_unsigned(T) && (Combiner == __mtl_min || Combiner == __mtl_max)) {
    return T(__mtl_combine_int(value, Combiner == __mtl_min ? __mtl_unsigned_min : __mtl_unsigned_max, Scan, Quad));
  } else {
    return T(__mtl_combine_int(value, Combiner, Scan, Quad));
  }
}

}  // namespace __mtl

namespace metal {

class simd_vote {
 public:
  typedef uint64_t vote_t;

  __MTL_INLINE explicit constexpr simd_vote(vote_t votes = 0) : __votes(votes) {}
  __MTL_INLINE explicit constexpr operator vote_t() const { return __votes; }

  // Bits beyond the SIMD-group's width do not count.
  __MTL_INLINE bool all() const { return ~__votes << (64 - __mtl_simd_width()) == 0; }
  __MTL_INLINE bool any() const { return __votes << (64 - __mtl_simd_width()) != 0; }

 private:
  vote_t __votes;
};

class quad_vote {
 public:
  typedef ushort vote_t;

  __MTL_INLINE explicit constexpr quad_vote(vote_t votes = 0) : __votes(votes & 0xf) {}
  __MTL_INLINE explicit constexpr operator vote_t() const { return __votes; }

  __MTL_INLINE bool all() const { return __votes == 0xf; }
  __MTL_INLINE bool any() const { return __votes != 0; }

 private:
  vote_t __votes;
};

#define __MTL_VOTES(group, width, ballot)                                                                      \
  __MTL_INLINE group##_vote group##_ballot(bool vote) { return group##_vote(ballot(vote)); }                   \
  __MTL_INLINE group##_vote group##_active_threads_mask() { return group##_ballot(true); }                     \
  __MTL_INLINE bool group##_all(bool vote) { return ballot(!vote) == 0; }                                      \
  __MTL_INLINE bool group##_any(bool vote) { return ballot(vote) != 0; }                                       \
  __MTL_INLINE bool group##_is_first() { return (__mtl_simd_lane() & (width - 1)) == uint(ctz(ballot(true))); } \
  __MTL_INLINE bool group##_is_helper_thread() { return false; }

#define __MTL_PERMUTATIONS(group, width, ballot)                                                               \
  template <__mtl::group##_value T> __MTL_INLINE T group##_shuffle(T value, ushort lane) {                     \
    return __mtl::shuffle(value, __mtl::named_lane(lane, width));                                              \
  }                                                                                                            \
  template <__mtl::group##_value T> __MTL_INLINE T group##_broadcast(T value, ushort lane) {                   \
    return __mtl::shuffle(value, __mtl::named_lane(lane, width));                                              \
  }                                                                                                            \
  template <__mtl::group##_value T> __MTL_INLINE T group##_broadcast_first(T value) {                          \
    return __mtl::shuffle(value, __mtl::lane_in_run(ctz(ballot(true)), width));                                \
  }                                                                                                            \
  template <__mtl::group##_value T> __MTL_INLINE T group##_shuffle_xor(T value, ushort mask) {                 \
    return __mtl::shuffle(value, __mtl::named_lane(__mtl_simd_lane() ^ mask, width));                          \
  }                                                                                                            \
  __MTL_MOVES(group, width, up, -)                                                                             \
  __MTL_MOVES(group, width, down, +)

// Values move up when each lane reads from a lower one.
#define __MTL_MOVES(group, width, direction, sign)                                                             \
  template <__mtl::group##_value T> __MTL_INLINE T group##_shuffle_##direction(T value, ushort delta) {        \
    return __mtl::shift(value, sign delta, width);                                                             \
  }                                                                                                            \
  template <__mtl::group##_value T> __MTL_INLINE T group##_shuffle_rotate_##direction(T value, ushort delta) { \
    return __mtl::rotate(value, sign delta, width);                                                            \
  }                                                                                                            \
  template <__mtl::group##_value T>                                                                            \
  __MTL_INLINE T group##_shuffle_and_fill_##direction(T value, __mtl::undeduced<T> filling, ushort delta) {    \
    return __mtl::shift_and_fill(value, filling, sign delta, width);                                           \
  }                                                                                                            \
  template <__mtl::group##_value T>                                                                            \
  __MTL_INLINE T group##_shuffle_and_fill_##direction(T value, __mtl::undeduced<T> filling, ushort delta,      \
                                                      ushort modulo) {                                         \
    return __mtl::shift_and_fill(value, filling, sign delta, modulo);                                          \
  }

// Declares simd_NAME and quad_NAME.
#define __MTL_COMBINATION(name, combiner, scan, Element)                                              \
  template <__mtl::simd_value T>                                                                      \
    requires Element<__mtl::element_of<T>>                                                            \
  __MTL_INLINE T simd_##name(T value) { return __mtl::combine<combiner, scan, false>(value); }        \
  template <__mtl::quad_value T>                                                                      \
    requires Element<__mtl::element_of<T>>                                                            \
  __MTL_INLINE T quad_##name(T value) { return __mtl::combine<combiner, scan, true>(value); }

__MTL_VOTES(simd, __mtl_simd_width(), __mtl_ballot)
__MTL_VOTES(quad, 4, __mtl::quad_ballot)
__MTL_PERMUTATIONS(simd, __mtl_simd_width(), __mtl_ballot)
__MTL_PERMUTATIONS(quad, 4, __mtl::quad_ballot)

__MTL_COMBINATION(sum, __mtl_sum, __mtl_reduce, __mtl::arithmetic)
__MTL_COMBINATION(product, __mtl_product, __mtl_reduce, __mtl::arithmetic)
__MTL_COMBINATION(min, __mtl_min, __mtl_reduce, __mtl::arithmetic)
__MTL_COMBINATION(max, __mtl_max, __mtl_reduce, __mtl::arithmetic)
__MTL_COMBINATION(prefix_inclusive_sum, __mtl_sum, __mtl_inclusive, __mtl::arithmetic)
__MTL_COMBINATION(prefix_exclusive_sum, __mtl_sum, __mtl_exclusive, __mtl::arithmetic)
__MTL_COMBINATION(prefix_inclusive_product, __mtl_product, __mtl_inclusive, __mtl::arithmetic)
__MTL_COMBINATION(prefix_exclusive_product, __mtl_product, __mtl_exclusive, __mtl::arithmetic)
__MTL_COMBINATION(and, __mtl_and, __mtl_reduce, __mtl::integer)
__MTL_COMBINATION(or, __mtl_or, __mtl_reduce, __mtl::integer)
__MTL_COMBINATION(xor, __mtl_xor, __mtl_reduce, __mtl::integer)

}  // namespace metal
