// The texels of a texture, as the host describes them. `runtime/texture.py` mirrors the structure.
#pragma once

#include "format.h"

namespace __mtl {

constexpr int most_levels = 16;

// Texels are dense, in the order: mip level, array slice, face, z, y, x. A null texture has no levels.
struct Image {
  device uchar* texels;
  uint width, height, depth;
  uint faces;  // six for a cube, and the samples of a multisampled texture
  uint slices;
  uint levels;
  PixelFormat format;
  uint level_starts[most_levels];  // in texels
};

struct Place {
  uint x = 0, y = 0, z = 0, face = 0, slice = 0, level = 0;
};

__MTL_INLINE uint size_at(uint size, uint level) { return metal::max(size >> (level & 31), metal::min(size, 1u)); }

__MTL_INLINE bool contains(constant Image& image, const Place& at) {
  return (at.x < size_at(image.width, at.level)) & (at.y < size_at(image.height, at.level)) &
         (at.z < size_at(image.depth, at.level)) & (at.face < image.faces) & (at.slice < image.slices) &
         (at.level < image.levels);
}

__MTL_INLINE uint index_of(constant Image& image, const Place& at) {
  uint plane = (at.slice * image.faces + at.face) * size_at(image.depth, at.level) + at.z;
  uint row = plane * size_at(image.height, at.level) + at.y;
  return image.level_starts[at.level % most_levels] + row * size_at(image.width, at.level) + at.x;
}

// Outside the image, all bits are zero.
__MTL_INLINE Texel load_texel(constant Image& image, const Place& at) {
  Texel texel = 0;
  ulong index = index_of(image, at);
  if (!contains(image, at)) return texel;
  switch (image.format.bytes) {
    case 1: texel.x = image.texels[index]; break;
    case 2: texel.x = ((device ushort*)image.texels)[index]; break;
    case 4: texel.x = ((device uint*)image.texels)[index]; break;
    case 8: texel.xy = ((device uint2*)image.texels)[index]; break;
    default: texel = ((device uint4*)image.texels)[index];
  }
  return texel;
}

// Outside the image, nothing happens.
__MTL_INLINE void store_texel(constant Image& image, const Place& at, Texel texel) {
  ulong index = index_of(image, at);
  if (!contains(image, at)) return;
  switch (image.format.bytes) {
    case 1: image.texels[index] = texel.x; break;
    case 2: ((device ushort*)image.texels)[index] = texel.x; break;
    case 4: ((device uint*)image.texels)[index] = texel.x; break;
    case 8: ((device uint2*)image.texels)[index] = texel.xy; break;
    default: ((device uint4*)image.texels)[index] = texel;
  }
}

// The type in which colours of T are converted and filtered.
template <class T> using working_type = metal::conditional_t<floating<T>, float, metal::conditional_t<__is_signed(T), int, uint>>;

template <class T> __MTL_INLINE vec<T, 4> load_colour(constant Image& image, const Place& at) {
  return decode<T>(load_texel(image, at), image.format);
}

}  // namespace __mtl
