// Integer functions (section 6.4).
#pragma once

#include "lifting.h"

namespace __mtl {

template <class T> using unsigned_of = __make_unsigned(T);
template <class T> constexpr int width_of = 8 * sizeof(T);
// Apple's functions are overloads for these types. An int8_t is a signed char, and no char, so it is promoted to int.
template <class T> concept overloaded = integer<T> && !__is_same(T, int8_t);
template <class T> concept word = one_of<T, int, uint>;
template <class T> concept interleavable = one_of<T, uchar, ushort, uint>;

template <int Bytes>
using unsigned_with = metal::conditional_t<
    Bytes == 1, uchar, metal::conditional_t<Bytes == 2, ushort, metal::conditional_t<Bytes == 4, uint, ulong>>>;

// The upper half of a product of 64-bit numbers, by long multiplication.
__MTL_INLINE ulong high_product(ulong x, ulong y) {
  ulong x_low = uint(x), x_high = x >> 32, y_low = uint(y), y_high = y >> 32;
  ulong first = x_high * y_low + (x_low * y_low >> 32);
  ulong second = x_low * y_high + uint(first);
  return x_high * y_high + (first >> 32) + (second >> 32);
}

// Runs of `length` ones and zeros in turn, starting with ones at bit 0.
template <class T> consteval T stripes(int length) { return T(T(~T(0)) / ((T(1) << length) + 1)); }

// Moves bit i of the lower half to bit 2i.
template <class T, int Length = width_of<T> / 4> __MTL_INLINE T spread_bits(T x) {
  x = (x | x << Length) & stripes<T>(Length);
  if constexpr (Length > 1) return spread_bits<T, Length / 2>(x);
  else return x;
}

// Moves bit 2i to bit i. The upper half of the result is left over.
template <class T, int Length = 1> __MTL_INLINE T gather_bits(T x) {
  x &= stripes<T>(Length);
  x |= x >> Length;
  if constexpr (Length < width_of<T> / 4) return gather_bits<T, 2 * Length>(x);
  else return x;
}

}  // namespace __mtl

namespace metal {

// These share their names with float functions, and so must compete with them as plain overloads.
#define __MTL_ORDERING_FUNCTIONS(T)                                                                    \
  __MTL_INLINE constexpr T min(T x, T y) { return __builtin_elementwise_min(x, y); }                   \
  __MTL_INLINE constexpr T max(T x, T y) { return __builtin_elementwise_max(x, y); }                   \
  __MTL_INLINE constexpr T abs(T x) { return __is_signed(T) ? max(x, T(0 - __mtl::unsigned_of<T>(x))) : x; } \
  __MTL_INLINE constexpr T clamp(T x, T low, T high) { return min(max(x, low), high); }                \
  __MTL_INLINE constexpr T min3(T x, T y, T z) { return min(x, min(y, z)); }                           \
  __MTL_INLINE constexpr T max3(T x, T y, T z) { return max(x, max(y, z)); }                           \
  __MTL_INLINE constexpr T median3(T x, T y, T z) { return max(min(x, y), min(max(x, y), z)); }

__MTL_ORDERING_FUNCTIONS(char)
__MTL_ORDERING_FUNCTIONS(uchar)
__MTL_ORDERING_FUNCTIONS(short)
__MTL_ORDERING_FUNCTIONS(ushort)
__MTL_ORDERING_FUNCTIONS(int)
__MTL_ORDERING_FUNCTIONS(uint)
__MTL_ORDERING_FUNCTIONS(long)
__MTL_ORDERING_FUNCTIONS(ulong)

template <__mtl::overloaded T> __MTL_INLINE __mtl::unsigned_of<T> absdiff(T x, __mtl::undeduced<T> y) {
  return __mtl::unsigned_of<T>(max(x, y)) - __mtl::unsigned_of<T>(min(x, y));
}

// Older releases of Clang promote the arguments of the saturating builtins.
template <__mtl::overloaded T> __MTL_INLINE T addsat(T x, __mtl::undeduced<T> y) {
  if constexpr (sizeof(T) >= sizeof(int)) return __builtin_elementwise_add_sat(x, y);
  else return clamp(x + y, int(numeric_limits<T>::min()), int(numeric_limits<T>::max()));
}

template <__mtl::overloaded T> __MTL_INLINE T subsat(T x, __mtl::undeduced<T> y) {
  if constexpr (sizeof(T) >= sizeof(int)) return __builtin_elementwise_sub_sat(x, y);
  else return clamp(x - y, int(numeric_limits<T>::min()), int(numeric_limits<T>::max()));
}

template <__mtl::overloaded T> __MTL_INLINE T hadd(T x, __mtl::undeduced<T> y) { return (x & y) + ((x ^ y) >> 1); }
template <__mtl::overloaded T> __MTL_INLINE T rhadd(T x, __mtl::undeduced<T> y) { return (x | y) - ((x ^ y) >> 1); }

template <__mtl::overloaded T> __MTL_INLINE T clz(T x) { return __builtin_clzg(__mtl::unsigned_of<T>(x), __mtl::width_of<T>); }
template <__mtl::overloaded T> __MTL_INLINE T ctz(T x) { return __builtin_ctzg(__mtl::unsigned_of<T>(x), __mtl::width_of<T>); }
template <__mtl::overloaded T> __MTL_INLINE T popcount(T x) { return __builtin_popcountg(__mtl::unsigned_of<T>(x)); }

template <__mtl::overloaded T> __MTL_INLINE T reverse_bits(T x) {
  if constexpr (sizeof(T) == 8) return __builtin_bitreverse64(x);
  else return __builtin_bitreverse32(x) >> (32 - __mtl::width_of<T>);
}

template <__mtl::overloaded T> __MTL_INLINE T rotate(T x, __mtl::undeduced<T> count) {
  if constexpr (sizeof(T) == 1) return __builtin_rotateleft8(x, count);
  else if constexpr (sizeof(T) == 2) return __builtin_rotateleft16(x, count);
  else if constexpr (sizeof(T) == 4) return __builtin_rotateleft32(x, count);
  else return __builtin_rotateleft64(x, count);
}

// The field moves to the top and back down, which extends its sign if T has one.
template <__mtl::overloaded T> __MTL_INLINE T extract_bits(T x, uint offset, uint bits) {
  constexpr uint last = __mtl::width_of<T> - 1;
  T field = T(__mtl::unsigned_of<T>(x) << (-(offset + bits) & last)) >> (-bits & last);
  return bits == 0 ? T(0) : field;
}

template <__mtl::overloaded T> __MTL_INLINE T insert_bits(T base, __mtl::undeduced<T> insert, uint offset, uint bits) {
  using U = __mtl::unsigned_of<T>;
  constexpr uint last = __mtl::width_of<T> - 1;
  U mask = extract_bits(U(~U(0)), 0, bits) << (offset & last);
  return (base & ~mask) | (U(insert) << (offset & last) & mask);
}

template <__mtl::overloaded T> __MTL_INLINE T mulhi(T x, __mtl::undeduced<T> y) {
  if constexpr (sizeof(T) < 4) return T(uint(x) * uint(y) >> __mtl::width_of<T>);
  else if constexpr (sizeof(T) == 4) return T(ulong(x) * ulong(y) >> 32);
  else if constexpr (__is_unsigned(T)) return __mtl::high_product(x, y);
  else return __mtl::high_product(x, y) - (x >> 63 & y) - (y >> 63 & x);
}

template <__mtl::overloaded T> __MTL_INLINE T madhi(T a, __mtl::undeduced<T> b, __mtl::undeduced<T> c) {
  return __mtl::unsigned_of<T>(mulhi(a, b)) + __mtl::unsigned_of<T>(c);
}

// The sum fits if its upper half only repeats the sign of its lower half.
template <__mtl::overloaded T> __MTL_INLINE T madsat(T a, __mtl::undeduced<T> b, __mtl::undeduced<T> c) {
  using U = __mtl::unsigned_of<T>;
  U low = 1u * U(a) * U(b) + U(c);
  T high = U(mulhi(a, b)) + U(low < U(c)) - U(c < 0);
  T limit = high < 0 ? numeric_limits<T>::min() : numeric_limits<T>::max();
  return high == -T(T(low) < 0) ? T(low) : limit;
}

// Operands beyond 24 bits give a result of the implementation's choice.
template <__mtl::word T> __MTL_INLINE T mul24(T x, __mtl::undeduced<T> y) { return uint(x) * uint(y); }
template <__mtl::word T> __MTL_INLINE T mad24(T x, __mtl::undeduced<T> y, __mtl::undeduced<T> z) {
  return uint(x) * uint(y) + uint(z);
}

template <__mtl::interleavable T> __MTL_INLINE auto interleave(T even, __mtl::undeduced<T> odd) {
  using Wide = __mtl::unsigned_with<2 * sizeof(T)>;
  return Wide(__mtl::spread_bits<Wide>(even) | __mtl::spread_bits<Wide>(odd) << 1);
}

template <__mtl::interleavable T, bool Packed> __MTL_INLINE auto interleave(__mtl::vector<T[2], Packed> pair) {
  return interleave(pair.x, pair.y);
}

template <__mtl::one_of<ushort, uint, ulong> T> __MTL_INLINE auto deinterleave(T x) {
  return vec<__mtl::unsigned_with<sizeof(T) / 2>, 2>(__mtl::gather_bits<T>(x), __mtl::gather_bits<T>(x >> 1));
}

#define __MTL_PROMOTING(name)                                   \
  template <__mtl::one_of<int8_t> T, class... Rest>             \
  __MTL_INLINE auto name(T x, Rest... rest) { return name(int(x), rest...); }

__MTL_PROMOTING(absdiff) __MTL_PROMOTING(addsat) __MTL_PROMOTING(subsat) __MTL_PROMOTING(hadd) __MTL_PROMOTING(rhadd)
__MTL_PROMOTING(clz) __MTL_PROMOTING(ctz) __MTL_PROMOTING(popcount) __MTL_PROMOTING(reverse_bits) __MTL_PROMOTING(rotate)
__MTL_PROMOTING(extract_bits) __MTL_PROMOTING(insert_bits) __MTL_PROMOTING(mulhi) __MTL_PROMOTING(madhi) __MTL_PROMOTING(madsat)

__MTL_LIFT_1(abs, __mtl::integer)
__MTL_LIFT_1(clz, __mtl::integer)
__MTL_LIFT_1(ctz, __mtl::integer)
__MTL_LIFT_1(popcount, __mtl::integer)
__MTL_LIFT_1(reverse_bits, __mtl::integer)
__MTL_LIFT_2(absdiff, __mtl::integer)
__MTL_LIFT_2(addsat, __mtl::integer)
__MTL_LIFT_2(hadd, __mtl::integer)
__MTL_LIFT_2(max, __mtl::integer)
__MTL_LIFT_2(min, __mtl::integer)
__MTL_LIFT_2(mul24, __mtl::word)
__MTL_LIFT_2(mulhi, __mtl::integer)
__MTL_LIFT_2(rhadd, __mtl::integer)
__MTL_LIFT_2(rotate, __mtl::integer)
__MTL_LIFT_2(subsat, __mtl::integer)
__MTL_LIFT_3(clamp, __mtl::integer)
__MTL_LIFT_3(mad24, __mtl::word)
__MTL_LIFT_3(madhi, __mtl::integer)
__MTL_LIFT_3(madsat, __mtl::integer)
__MTL_LIFT_3(max3, __mtl::integer)
__MTL_LIFT_3(median3, __mtl::integer)
__MTL_LIFT_3(min3, __mtl::integer)

template <__mtl::integer T, int N, bool Packed>
__MTL_INLINE vec<T, N> extract_bits(__mtl::vector<T[N], Packed> x, uint offset, uint bits) {
  vec<T, N> result;
  __MTL_EACH(N, __MTL_MAP_WITH, result, extract_bits, x, offset, bits)
  return result;
}

template <__mtl::integer T, int N, bool Packed>
__MTL_INLINE vec<T, N> insert_bits(__mtl::vector<T[N], Packed> base, __mtl::undeduced<vec<T, N>> insert, uint offset,
                                   uint bits) {
#define __MTL_INSERT(c, result) result.c = insert_bits(base.c, insert.c, offset, bits)
  vec<T, N> result;
  __MTL_EACH(N, __MTL_INSERT, result)
  return result;
}

}  // namespace metal
