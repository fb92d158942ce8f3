// Samplers (section 2.10), and the options of a single sampling (section 6.13).
#pragma once

namespace metal {

// The first value of each is the default. `runtime/sampler.py` mirrors their order.
#define __MTL_ADDRESS_MODES { clamp_to_edge, repeat, mirrored_repeat, clamp_to_zero, clamp_to_border }
enum class address __MTL_ADDRESS_MODES;
enum class s_address __MTL_ADDRESS_MODES;
enum class t_address __MTL_ADDRESS_MODES;
enum class r_address __MTL_ADDRESS_MODES;
enum class coord { normalized, pixel };
enum class border_color { transparent_black, opaque_black, opaque_white };
enum class filter { nearest, linear };
enum class mag_filter { nearest, linear };
enum class min_filter { nearest, linear };
enum class mip_filter { none, nearest, linear };
enum class compare_func { never, less, less_equal, greater, greater_equal, equal, not_equal, always, none = never };
enum class reduction { weighted_average, minimum, maximum };

#define __MTL_OPTION(name, T, member)                            \
  struct name {                                                  \
    __MTL_INLINE constexpr name(T member) : member(member) {}    \
    T member;                                                    \
  };

__MTL_OPTION(bias, float, value)
__MTL_OPTION(level, float, lod)
__MTL_OPTION(min_lod_clamp, float, lod)
__MTL_OPTION(max_anisotropy, int, value)

struct lod_clamp {
  __MTL_INLINE constexpr lod_clamp(float min, float max) : min(min), max(max) {}
  float min, max;
};

#define __MTL_GRADIENT(name, T)                                                \
  struct name {                                                                \
    __MTL_INLINE constexpr name(T dPdx, T dPdy) : dPdx(dPdx), dPdy(dPdy) {}    \
    T dPdx, dPdy;                                                              \
  };

__MTL_GRADIENT(gradient2d, float2)
__MTL_GRADIENT(gradient3d, float3)
__MTL_GRADIENT(gradientcube, float3)

}  // namespace metal

namespace __mtl {

// All that a sampler says, in 61 bits. `runtime/sampler.py` mirrors the fields.
struct SamplerState {
  struct Field {
    int offset, width;
  };

  static constexpr Field s_address{0, 3}, t_address{3, 3}, r_address{6, 3}, coord{9, 1}, border_color{10, 2},
      mag_filter{12, 1}, min_filter{13, 1}, mip_filter{14, 2}, compare_func{16, 3}, reduction{19, 2};
  // Levels of detail count in 256ths. The upper limit is kept as its distance below 16, so that zero is no limit.
  static constexpr Field lowest_lod{21, 13}, lod_headroom{34, 13}, bias{47, 14};

  template <class T> __MTL_INLINE constexpr T get(Field field) const { return T(bits >> field.offset & ((1 << field.width) - 1)); }

  __MTL_INLINE constexpr float get_lod(Field field) const { return get<int>(field) / 256.0f; }
  __MTL_INLINE constexpr float get_bias() const { return short(get<int>(bias) << 2) / 1024.0f; }

  template <class T> __MTL_INLINE constexpr void set(Field field, T value) {
    ulong mask = ((1ul << field.width) - 1) << field.offset;
    bits = (bits & ~mask) | (ulong(value) << field.offset & mask);
  }

  __MTL_INLINE constexpr void set_lod(Field field, float lod, float lowest) {
    set(field, int((lod < lowest ? lowest : lod > 16.0f ? 16.0f : lod) * 256.0f));
  }

#define __MTL_SAMPLER_FIELD(name) __MTL_INLINE constexpr void apply(metal::name value) { set(name, value); }
  __MTL_SAMPLER_FIELD(s_address)
  __MTL_SAMPLER_FIELD(t_address)
  __MTL_SAMPLER_FIELD(r_address)
  __MTL_SAMPLER_FIELD(coord)
  __MTL_SAMPLER_FIELD(border_color)
  __MTL_SAMPLER_FIELD(mag_filter)
  __MTL_SAMPLER_FIELD(min_filter)
  __MTL_SAMPLER_FIELD(mip_filter)
  __MTL_SAMPLER_FIELD(compare_func)
  __MTL_SAMPLER_FIELD(reduction)

  __MTL_INLINE constexpr void apply(metal::address mode) { set(s_address, mode), set(t_address, mode), set(r_address, mode); }
  __MTL_INLINE constexpr void apply(metal::filter mode) { set(mag_filter, mode), set(min_filter, mode); }
  __MTL_INLINE constexpr void apply(metal::bias option) { set_lod(bias, option.value, -16.0f); }
  // Filtering is isotropic, which any maximum allows.
  __MTL_INLINE constexpr void apply(metal::max_anisotropy) {}

  __MTL_INLINE constexpr void apply(metal::lod_clamp range) {
    set_lod(lowest_lod, range.min, 0.0f);
    set_lod(lod_headroom, 16.0f - range.max, 0.0f);
  }

  ulong bits;
};

template <class T> concept sampler_option = __is_class(T) || __is_enum(T);

}  // namespace __mtl

namespace metal {

// One that the source declares holds its state, under two high bits that no address has. One that the host
// binds holds the address of its state.
class sampler {
 public:
  template <class... Options>
    requires((__mtl::sampler_option<Options> && requires(__mtl::SamplerState state, Options option) { state.apply(option); }) && ...)
  __MTL_INLINE constexpr sampler(Options... options) : __handle(0) {
    __mtl::SamplerState state = {__is_state};
    (state.apply(options), ...);
    __handle = state.bits;
  }

  __MTL_INLINE __mtl::SamplerState __state() const { return {__handle / __is_state == 1 ? __handle : *(constant ulong*)__handle}; }

 private:
  static constexpr ulong __is_state = 1ul << 62;
  ulong __handle;
};

}  // namespace metal
