// Numbers of two, four and eight bits, packed from the lowest bits up (section 2.21).
#pragma once

#include "common.h"
#include "integer.h"

namespace metal {

struct int2b_format {};
struct uint2b_format {};
struct int4b_format {};
struct uint4b_format {};
struct metal_fp4_e2m1_format {};
struct metal_fp8_e4m3_format {};
struct metal_fp8_e5m2_format {};
struct metal_fp8_ue8m0_format {};

enum class rounding_mode { to_nearest_even, to_nearest_away, toward_zero, toward_pos_inf, toward_neg_inf };
enum class saturation_mode { none, saturate, symmetric_saturate };

}  // namespace metal

namespace __mtl {

using metal::rounding_mode, metal::saturation_mode;

template <rounding_mode Mode>
__MTL_INLINE float rounded(float x) {
  if constexpr (Mode == rounding_mode::to_nearest_even) return metal::rint(x);
  else if constexpr (Mode == rounding_mode::to_nearest_away) return metal::round(x);
  else if constexpr (Mode == rounding_mode::toward_zero) return metal::trunc(x);
  else if constexpr (Mode == rounding_mode::toward_pos_inf) return metal::ceil(x);
  else return metal::floor(x);
}

template <int Bits, bool IsSigned>
struct SmallInteger {
  static constexpr int bits = Bits, largest = (1 << (Bits - IsSigned)) - 1;
  static constexpr auto rounding = rounding_mode::toward_zero;
  static constexpr auto saturation = saturation_mode::saturate;

  static __MTL_INLINE float decode(uint code) { return IsSigned ? metal::extract_bits(int(code), 0, Bits) : int(code); }

  template <rounding_mode Rounding, saturation_mode Saturation>
  static __MTL_INLINE uint encode(float x) {
    constexpr int lowest = IsSigned ? -largest - (Saturation == saturation_mode::saturate) : 0;
    int whole = int(rounded<Rounding>(x));
    return Saturation == saturation_mode::none ? whole : metal::clamp(whole, lowest, largest);
  }
};

// The codes above `Largest` are infinity, if there is one, and then NaNs.
template <int Bits, int Fraction, uint Largest, bool HasInfinity>
struct SmallFloat {
  static constexpr int bits = Bits, least_exponent = 2 - (1 << (Bits - 2 - Fraction));
  static constexpr uint sign = 1 << (Bits - 1);
  static constexpr auto rounding = rounding_mode::to_nearest_even;
  static constexpr auto saturation = HasInfinity ? saturation_mode::none : saturation_mode::saturate;

  static __MTL_INLINE float decode(uint code) {
    uint size = code & (sign - 1), binade = metal::max(size >> Fraction, 1u) - 1;
    float value = int(size - (binade << Fraction)) * math::power_of_two(least_exponent + int(binade) - Fraction);
    if (size > Largest) value = HasInfinity && size == Largest + 1 ? __builtin_inff() : __builtin_nanf("");
    return code & sign ? -value : value;
  }

  template <rounding_mode Rounding, saturation_mode Saturation>
  static __MTL_INLINE uint encode(float x) {
    constexpr bool has_nan = Largest + 1 < sign;
    bool is_negative = __builtin_bit_cast(int, x) < 0;
    if (x != x) return has_nan ? sign - 1 : 0;
    float bounded = metal::clamp(x, -0x1p20f, 0x1p20f);
    int exponent = metal::max(math::ilogb(bounded), least_exponent);
    float steps = rounded<Rounding>(bounded * math::power_of_two(Fraction - exponent));
    uint size = ((exponent - least_exponent) << Fraction) + int(metal::fabs(steps));
    bool rounds_inwards = Rounding == rounding_mode::toward_zero ||
                          Rounding == (is_negative ? rounding_mode::toward_pos_inf : rounding_mode::toward_neg_inf);
    bool saturates = Saturation != saturation_mode::none || !has_nan || (rounds_inwards && !__builtin_isinf(x));
    return metal::min(size, Largest + !saturates) | (is_negative ? sign : 0);
  }
};

template <class Format> struct NumberFormat;
template <> struct NumberFormat<metal::int2b_format> : SmallInteger<2, true> {};
template <> struct NumberFormat<metal::uint2b_format> : SmallInteger<2, false> {};
template <> struct NumberFormat<metal::int4b_format> : SmallInteger<4, true> {};
template <> struct NumberFormat<metal::uint4b_format> : SmallInteger<4, false> {};
template <> struct NumberFormat<char> : SmallInteger<8, true> {};
template <> struct NumberFormat<signed char> : SmallInteger<8, true> {};
template <> struct NumberFormat<uchar> : SmallInteger<8, false> {};
template <> struct NumberFormat<metal::metal_fp4_e2m1_format> : SmallFloat<4, 1, 0x7, false> {};
template <> struct NumberFormat<metal::metal_fp8_e4m3_format> : SmallFloat<8, 3, 0x7e, false> {};
template <> struct NumberFormat<metal::metal_fp8_e5m2_format> : SmallFloat<8, 2, 0x7b, true> {};
// Metal can store these, but not convert them.
template <> struct NumberFormat<metal::metal_fp8_ue8m0_format> { static constexpr int bits = 8; };

}  // namespace __mtl

namespace metal {

template <class Format, size_t N>
struct packed_numeric_type {
  static constexpr int __bits = __mtl::NumberFormat<Format>::bits, __bytes = N * __bits / 8;
  static_assert(1 <= N && N <= 32 && N * __bits % 8 == 0, "a packed numeric type has up to 32 values, in whole bytes");

  using storage_type = packed_vec<uchar, __bytes>;

  packed_numeric_type() = default;
  __MTL_INLINE packed_numeric_type(storage_type storage) : __storage(storage) {}
  __MTL_INLINE storage_type as_storage_type() const { return __storage; }

  template <size_t Count>
  __MTL_INLINE packed_numeric_type<Format, Count> extract(ushort start = 0) const {
    packed_numeric_type<Format, Count> part = {};
    for (uint i = 0; i < Count; ++i) part.__put(i, __code(start + i));
    return part;
  }

  __MTL_INLINE uint __code(uint i) const { return extract_bits(uint(__storage[i * __bits / 8]), i * __bits % 8, __bits); }
  __MTL_INLINE void __put(uint i, uint code) { __storage[i * __bits / 8] |= extract_bits(code, 0, __bits) << i * __bits % 8; }

  storage_type __storage;
};

template <__mtl::floating T, class Format, size_t N>
__MTL_INLINE vec<T, N> unpack(packed_numeric_type<Format, N> packed) {
  vec<T, N> values;
  for (uint i = 0; i < N; ++i) values[i] = T(__mtl::NumberFormat<Format>::decode(packed.__code(i)));
  return values;
}

template <class Format, rounding_mode Rounding = __mtl::NumberFormat<Format>::rounding,
          saturation_mode Saturation = __mtl::NumberFormat<Format>::saturation, __mtl::floating T, size_t N>
__MTL_INLINE packed_numeric_type<Format, N> pack(vec<T, N> values) {
  packed_numeric_type<Format, N> packed = {};
  for (uint i = 0; i < N; ++i) packed.__put(i, __mtl::NumberFormat<Format>::template encode<Rounding, Saturation>(values[i]));
  return packed;
}

}  // namespace metal
