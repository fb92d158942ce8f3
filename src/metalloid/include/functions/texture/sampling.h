// Addressing, filtering and the choice of mip levels.
//
// The texels that a filter needs are visited in a loop, so that each call holds one copy of the code
// that decodes them. Weights are exact, where a GPU rounds them.
#pragma once

#include "../geometric.h"
#include "image.h"
#include "sampler.h"

namespace __mtl {

// A direction as a face of the cube, and coordinates in [-1, 1] on it.
struct CubePoint {
  uint face;
  float s, t;
};

__MTL_INLINE uint major_axis(float3 direction) {
  float x = math::fabs(direction.x), y = math::fabs(direction.y), z = math::fabs(direction.z);
  return z >= x && z >= y ? 2 : y >= x ? 1 : 0;
}

// The vector along the face's s, its t and its outward normal.
__MTL_INLINE float3 to_face(float3 v, uint face) {
  float sign = face & 1 ? -1.0f : 1.0f;
  if (face < 2) return float3(-sign * v.z, -v.y, sign * v.x);
  if (face < 4) return float3(v.x, sign * v.z, sign * v.y);
  return float3(sign * v.x, -v.y, sign * v.z);
}

__MTL_INLINE CubePoint to_cube_point(float3 direction) {
  uint axis = major_axis(direction);
  uint face = 2 * axis + ((axis == 0 ? direction.x : axis == 1 ? direction.y : direction.z) < 0.0f);
  float3 local = to_face(direction, face);
  return {face, local.x / local.z, local.y / local.z};
}

__MTL_INLINE float3 to_direction(CubePoint point) {
  float sign = point.face & 1 ? -1.0f : 1.0f;
  if (point.face < 2) return float3(sign, -point.t, -sign * point.s);
  if (point.face < 4) return float3(point.s, sign, sign * point.t);
  return float3(sign * point.s, -point.t, sign);
}

// The index of a texel after addressing. It is still outside only where a border or zero is wanted.
__MTL_INLINE uint apply_address_mode(float index, float size, metal::address mode) {
  if (mode == metal::address::repeat) {
    index -= size * math::floor(index / size);
  } else if (mode == metal::address::mirrored_repeat) {
    index -= 2.0f * size * math::floor(index / (2.0f * size));
    index = math::fmin(index, 2.0f * size - 1.0f - index);
  }
  bool stays_inside = mode <= metal::address::mirrored_repeat;
  return nearest_integer(math::clamp(index, stays_inside ? 0.0f : -1.0f, stays_inside ? size - 1.0f : size));
}

__MTL_INLINE bool compare(metal::compare_func function, float reference, float depth) {
  // For each function in turn, three bits say whether it accepts less, equal and greater.
  constexpr uint accepted = 0b111'101'010'110'100'011'001'000;
  uint relation = reference < depth ? 0 : reference == depth ? 1 : 2;
  return accepted >> (3 * uint(function) + relation) & 1;
}

// One call of `sample` or `gather`. T is the working type.
template <class T, int Dimensions, bool Cube>
struct Sampling {
  using Colour = vec<T, 4>;
  using State = SamplerState;

  constant Image& image;
  State state;
  float3 direction = 0;  // for a cube
  float3 position = 0;
  float3 offset = 0;
  uint face = 0, slice = 0;
  float lod = 0, lowest_lod = 0;
  bool compares = false;
  float reference = 0;

  template <class Coordinate>
  __MTL_INLINE Sampling(constant Image& image, metal::sampler sampler, Coordinate coordinate, uint array = 0)
      : image(image), state(sampler.__state()), slice(metal::min(array, image.slices - 1)) {
    if constexpr (Cube) {
      CubePoint point = to_cube_point(coordinate);
      direction = coordinate;
      face = point.face;
      position = float3(0.5f * point.s + 0.5f, 0.5f * point.t + 0.5f, 0.0f);
    } else {
      position = padded(coordinate);
    }
  }

  __MTL_INLINE void apply(metal::level option) { lod = option.lod; }
  __MTL_INLINE void apply(metal::bias option) { lod = option.value; }
  __MTL_INLINE void apply(metal::min_lod_clamp option) { lowest_lod = option.lod; }
  __MTL_INLINE void apply(vec<int, Dimensions> by) requires(!Cube && Dimensions > 1) { offset = padded(vec<float, Dimensions>(by)); }
  __MTL_INLINE void apply(int by) requires(!Cube && Dimensions > 1) { apply(vec<int, Dimensions>(by)); }
  __MTL_INLINE void apply(metal::gradient2d g) requires(!Cube && Dimensions == 2) { apply_gradient(padded(g.dPdx), padded(g.dPdy)); }
  __MTL_INLINE void apply(metal::gradient3d g) requires(Dimensions == 3) { apply_gradient(g.dPdx, g.dPdy); }
  __MTL_INLINE void apply(metal::gradientcube g) requires(Cube) { apply_gradient(on_face(g.dPdx), on_face(g.dPdy)); }

  __MTL_INLINE void compare_with(float value) { compares = true, reference = value; }

  __MTL_INLINE Colour sample() const {
    float wanted = math::clamp(lod + state.get_bias(), math::fmax(lowest_lod, state.get_lod(State::lowest_lod)),
                               16.0f - state.get_lod(State::lod_headroom));
    bool linear = floating<T> && (wanted > 0.0f ? state.get<bool>(State::min_filter) : state.get<bool>(State::mag_filter));
    auto mip_filter = state.get<metal::mip_filter>(State::mip_filter);
    float level = mip_filter == metal::mip_filter::none ? 0.0f : math::fmin(wanted, float(int(image.levels - 1)));
    if (mip_filter == metal::mip_filter::nearest || !floating<T>) level = -math::floor(0.5f - level);
    uint lower = nearest_integer(math::floor(level));
    if constexpr (!floating<T>) {
      return tap(in_texels(lower), lower);
    } else {
      float blend = level - math::floor(level);
      uint corners = linear ? 1 << Dimensions : 1;
      Colour total = 0;
      bool is_first = true;
      // The low bits of a tap's number choose its corner, and the next bit chooses its level.
      for (uint number = 0; number < (blend > 0.0f ? 2 * corners : corners); ++number) {
        bool is_upper = number >= corners;
        float3 point = in_texels(lower + is_upper);
        float weight = is_upper ? blend : 1.0f - blend;
        if (linear) {
          weight *= to_corner(point.x, number & 1);
          if constexpr (Dimensions > 1) weight *= to_corner(point.y, number & 2);
          if constexpr (Dimensions > 2) weight *= to_corner(point.z, number & 4);
        }
        if (weight == 0.0f) continue;
        total = combined(total, tap(point, lower + is_upper), weight, is_first);
        is_first = false;
      }
      return total;
    }
  }

  // One channel of the four texels of a linear filter: lower left, lower right, upper right, upper left.
  __MTL_INLINE Colour gather(int channel) const {
    Colour found = 0;
    for (uint number = 0; number < 4; ++number) {
      float3 point = in_texels(0);
      to_corner(point.x, number == 1 || number == 2);
      to_corner(point.y, number < 2);
      Colour colour = tap(point, 0);
      T value = channel == 0 ? colour.x : channel == 1 ? colour.y : channel == 2 ? colour.z : colour.w;
      found = Colour(found.y, found.z, found.w, value);
    }
    return found;
  }

 private:
  template <class V> static __MTL_INLINE float3 padded(V v) {
    if constexpr (count_of<V> == 1) return float3(v, 0.0f, 0.0f);
    else if constexpr (count_of<V> == 2) return float3(v.x, v.y, 0.0f);
    else return v;
  }

  // Moves a coordinate to the texel before or after it, and gives that texel's weight.
  static __MTL_INLINE float to_corner(float& coordinate, bool after) {
    float before = math::floor(coordinate - 0.5f), fraction = coordinate - 0.5f - before;
    coordinate = before + float(after);
    return after ? fraction : 1.0f - fraction;
  }

  __MTL_INLINE float3 size(uint level) const {
    return float3(int(size_at(image.width, level)), int(size_at(image.height, level)), int(size_at(image.depth, level)));
  }

  __MTL_INLINE float3 scale(uint level) const { return state.get<bool>(State::coord) && !Cube ? float3(1) : size(level); }
  __MTL_INLINE float3 in_texels(uint level) const { return position * scale(level) + offset; }

  // How a small change of the direction moves the point on its face.
  __MTL_INLINE float3 on_face(float3 change) const {
    float3 local = to_face(direction, face), moved = to_face(change, face);
    return (moved - local * (moved.z / local.z)) * (0.5f / local.z);
  }

  __MTL_INLINE void apply_gradient(float3 along_x, float3 along_y) {
    lod = 0.5f * __mtl_fast_log2(math::fmax(metal::length_squared(along_x * scale(0)), metal::length_squared(along_y * scale(0))));
  }

  __MTL_INLINE Colour combined(Colour total, Colour colour, float weight, bool is_first) const {
    auto reduction = state.get<metal::reduction>(State::reduction);
    if (reduction == metal::reduction::weighted_average) return total + colour * weight;
    if (is_first) return colour;
    return reduction == metal::reduction::minimum ? metal::min(total, colour) : metal::max(total, colour);
  }

  // The colour of the texel that holds a point, or the result of comparing with it.
  __MTL_INLINE Colour tap(float3 point, uint level) const {
    Place at = {.face = face, .slice = slice, .level = level};
    float3 index = metal::floor(point), sizes = size(level);
    bool at_border = false;
    if constexpr (Cube) {
      // Past the edge of a face lies the next face.
      CubePoint beyond = to_cube_point(to_direction({face, (2.0f * index.x + 1.0f) / sizes.x - 1.0f,
                                                     (2.0f * index.y + 1.0f) / sizes.x - 1.0f}));
      at.face = beyond.face;
      at.x = apply_address_mode(math::floor((0.5f * beyond.s + 0.5f) * sizes.x), sizes.x, metal::address::clamp_to_edge);
      at.y = apply_address_mode(math::floor((0.5f * beyond.t + 0.5f) * sizes.x), sizes.x, metal::address::clamp_to_edge);
    } else {
      at.x = address(index.x, sizes.x, State::s_address, at_border);
      if constexpr (Dimensions > 1) at.y = address(index.y, sizes.y, State::t_address, at_border);
      if constexpr (Dimensions > 2) at.z = address(index.z, sizes.z, State::r_address, at_border);
    }
    Colour colour = load_colour<T>(image, at);
    if (at_border) {
      auto border = state.get<metal::border_color>(State::border_color);
      T shade = border == metal::border_color::opaque_white;
      colour = Colour(shade, shade, shade, T(border != metal::border_color::transparent_black));
    }
    if (compares) colour = T(compare(state.get<metal::compare_func>(State::compare_func), reference, colour.x));
    return colour;
  }

  __MTL_INLINE uint address(float index, float size, State::Field axis, bool& at_border) const {
    auto mode = state.get<metal::address>(axis);
    at_border |= (mode == metal::address::clamp_to_border) & ((index < 0.0f) | (index >= size));
    return apply_address_mode(index, size, mode);
  }
};

}  // namespace __mtl
