// Texture types (section 2.9) and their functions (section 6.13).
//
// One class serves them all. Its parameters say how a texel is addressed, and so which arguments
// follow the coordinate.
#pragma once

#include "atomic.h"
#include "texture/sampling.h"

namespace metal {

enum class access { sample, read, write, read_write };
enum class component { x, y, z, w };
enum memory_coherence { memory_coherence_threadgroup, memory_coherence_device };

// Every texel of a texture is resident.
template <class T>
struct sparse_color {
  __MTL_INLINE constexpr sparse_color(T value, bool resident) : __value(value), __resident(resident) {}
  __MTL_INLINE constexpr bool resident() const { return __resident; }
  __MTL_INLINE constexpr T value() const { return __value; }

  T __value;
  bool __resident;
};

template <class T, int Width, int Height>
struct block_color {
  static_assert(Width * Height == 2, "a block is 2 by 1 or 1 by 2");

  template <int X, int Y> __MTL_INLINE constexpr T value() const {
    static_assert(0 <= X && X < Width && 0 <= Y && Y < Height, "the block has no such pixel");
    return __values[X + Y];
  }

  T __values[2];
};

template <class T, int Width, int Height>
struct sparse_block_color : block_color<T, Width, Height> {
  template <int X, int Y> __MTL_INLINE constexpr bool resident() const { return true; }
};

}  // namespace metal

namespace __mtl {

using metal::access;

enum class Layout { plain, buffer, cube, multisampled };

template <class T, int N> using scalar_or_vector = metal::conditional_t<N == 1, T, vec<T, N>>;

// Texel coordinates, which may be given as uint or as ushort.
template <int N>
struct TexelCoordinate {
  template <one_of<uint, ushort> T, bool Packed> __MTL_INLINE TexelCoordinate(vector<T[N], Packed> v) {
    x = v.x, y = v.y;
    if constexpr (N == 3) z = v.z;
  }
  template <scalar T> __MTL_INLINE TexelCoordinate(T all) : x(all), y(N > 1 ? x : 0), z(N > 2 ? x : 0) {}
  __MTL_INLINE TexelCoordinate(uint x, uint y) requires(N == 2) : x(x), y(y) {}
  __MTL_INLINE TexelCoordinate(uint x, uint y, uint z) requires(N == 3) : x(x), y(y), z(z) {}

  uint x, y, z = 0;
};

// The indices that follow a coordinate.
template <class... Types> struct Indices {};
using NoIndex = Indices<>;
using OneIndex = Indices<uint>;
using TwoIndices = Indices<uint, uint>;

// `Layers` are a cube's face and an array's slice, of which sampling takes only the `Slice`.
template <class T, access Access, int N, Layout Kind, bool IsDepth, class Layers, class Slice> class texture;

template <class T, access Access, int N, Layout Kind, bool IsDepth, class... Layers, class... Slice>
class texture<T, Access, N, Kind, IsDepth, Indices<Layers...>, Indices<Slice...>> {
  static_assert(IsDepth ? one_of<T, float, half> : one_of<T, half, float, short, ushort, int, uint, ulong>,
                "a texture holds half, float, short, ushort, int, uint or ulong, and a depth texture holds float");
  static_assert(!IsDepth || Access == access::sample || Access == access::read, "a depth texture cannot be written");
  static_assert(Kind != Layout::multisampled || Access == access::read || Access == access::sample,
                "a multisampled texture cannot be written");

  static constexpr bool is_cube = Kind == Layout::cube, is_multisampled = Kind == Layout::multisampled;
  static constexpr bool is_readable = Access != access::write && !__is_same(T, ulong);
  static constexpr bool is_writable = (Access == access::write || Access == access::read_write) && !__is_same(T, ulong);
  static constexpr bool is_sampled = Access == access::sample && Kind != Layout::buffer && !is_multisampled;
  static constexpr bool has_offsets = N > 1 && Kind == Layout::plain;
  static constexpr bool has_atomics = Access == access::read_write && word<T>;
  static constexpr bool has_long_atomics = Access == access::read_write && __is_same(T, ulong);

  using Colour = vec<T, 4>;
  using Value = metal::conditional_t<IsDepth, T, Colour>;
  using Coordinate = TexelCoordinate<N>;
  using Point = scalar_or_vector<float, is_cube ? 3 : N>;
  using Offset = scalar_or_vector<int, N>;
  using Working = working_type<T>;
  using Sampler = Sampling<Working, N, is_cube>;

 public:
  __MTL_INLINE constexpr texture() : __image(nullptr) {}

  __MTL_INLINE uint get_width(uint lod = 0) const { return size_at(__image->width, lod); }
  __MTL_INLINE uint get_height(uint lod = 0) const requires(N > 1) { return size_at(__image->height, lod); }
  __MTL_INLINE uint get_depth(uint lod = 0) const requires(N > 2) { return size_at(__image->depth, lod); }
  __MTL_INLINE uint get_array_size() const requires(sizeof...(Slice) > 0) { return __image->slices; }
  __MTL_INLINE uint get_num_samples() const requires(is_multisampled) { return __image->faces; }
  __MTL_INLINE uint get_num_mip_levels() const { return N == 1 ? 0 : __image->levels; }

  // For a multisampled texture, the last argument is the sample.
  __MTL_INLINE Value read(Coordinate coordinate, Layers... layers, uint lod = 0) const requires(is_readable) {
    return narrowed(load_colour<Working>(*__image, place(coordinate, lod, layers...)));
  }

  __MTL_INLINE Value read(metal::sampler s, Offset coordinate, Layers... layers, uint lod = 0) const
    requires(is_readable && !has_offsets)
  {
    return read(addressed(s, coordinate, is_multisampled ? 0 : lod), layers..., lod);
  }

  __MTL_INLINE Value read(metal::sampler s, Offset coordinate, Layers... layers, Offset offset = 0, uint lod = 0) const
    requires(is_readable && has_offsets)
  {
    return read(addressed(s, coordinate + offset, lod), layers..., lod);
  }

  template <int Width, int Height, class... Rest>
  __MTL_INLINE metal::block_color<Value, Width, Height> block_read(metal::sampler s, Offset coordinate, Rest... rest) const
    requires(is_readable && !is_multisampled && N < 3 && Height <= N)
  {
    Offset next = coordinate;
    if constexpr (N == 1) next += 1;
    else next += Offset(Width - 1, Height - 1);
    return {{read(s, coordinate, rest...), read(s, next, rest...)}};
  }

  template <int Width, int Height, class... Arguments>
  __MTL_INLINE metal::sparse_block_color<Value, Width, Height> sparse_block_read(Arguments... arguments) const {
    return {block_read<Width, Height>(arguments...)};
  }

  __MTL_INLINE void write(Colour colour, Coordinate coordinate, Layers... layers, uint lod = 0) const requires(is_writable) {
    store_colour(*__image, place(coordinate, lod, layers...), vec<Working, 4>(colour));
  }

  __MTL_INLINE void fence() const requires(Access == access::read_write) {
    __mtl_fence(int(metal::mem_flags::mem_texture), metal::memory_order_seq_cst, metal::thread_scope_thread);
  }

  // The options are a level, a bias or a gradient, a min_lod_clamp, and an offset.
  template <class... Options>
  __MTL_INLINE Value sample(metal::sampler s, Point point, Slice... slice, Options... options) const requires(is_sampled) {
    Sampler sampling(*__image, s, point, slice...);
    (sampling.apply(options), ...);
    return narrowed(sampling.sample());
  }

  template <class... Options>
  __MTL_INLINE T sample_compare(metal::sampler s, Point point, Slice... slice, float reference, Options... options) const
    requires(is_sampled && IsDepth)
  {
    Sampler sampling(*__image, s, point, slice...);
    (sampling.apply(options), ...);
    sampling.compare_with(reference);
    return sampling.sample().x;
  }

  __MTL_INLINE Colour gather(metal::sampler s, Point point, Slice... slice, Offset offset = 0,
                             metal::component channel = metal::component::x) const
    requires(is_sampled && N == 2 && !is_cube)
  {
    Sampler sampling(*__image, s, point, slice...);
    sampling.apply(offset);
    return Colour(sampling.gather(int(channel)));
  }

  __MTL_INLINE Colour gather(metal::sampler s, Point point, Slice... slice, metal::component channel = metal::component::x) const
    requires(is_sampled && is_cube)
  {
    return Colour(Sampler(*__image, s, point, slice...).gather(int(channel)));
  }

  template <class... Options>
  __MTL_INLINE Colour gather_compare(metal::sampler s, Point point, Slice... slice, float reference, Options... offset) const
    requires(is_sampled && IsDepth)
  {
    Sampler sampling(*__image, s, point, slice...);
    (sampling.apply(Offset(offset)), ...);
    sampling.compare_with(reference);
    return Colour(sampling.gather(0));
  }

#define __MTL_SPARSE(name)                                                                \
  template <class... Arguments> __MTL_INLINE auto sparse_##name(Arguments... arguments) const { \
    return metal::sparse_color(name(arguments...), true);                                 \
  }

  __MTL_SPARSE(read)
  __MTL_SPARSE(sample)
  __MTL_SPARSE(sample_compare)
  __MTL_SPARSE(gather)
  __MTL_SPARSE(gather_compare)

  // Only fragment functions may call these.
  float calculate_clamped_lod(metal::sampler, Point) const;
  float calculate_unclamped_lod(metal::sampler, Point) const;

  __MTL_INLINE Colour atomic_load(Coordinate coordinate, Layers... layers) const requires(has_atomics) {
    return update_texel<__mtl_load>(place(coordinate, 0, layers...), 0);
  }

  __MTL_INLINE void atomic_store(Colour colour, Coordinate coordinate, Layers... layers) const requires(has_atomics) {
    update_texel<__mtl_store>(place(coordinate, 0, layers...), colour.x);
  }

  __MTL_INLINE bool atomic_compare_exchange_weak(Coordinate coordinate, Layers... layers, thread Colour* expected,
                                                 Colour desired) const
    requires(has_atomics)
  {
    T hoped = expected->x;
    *expected = update_texel<__mtl_compare_exchange>(place(coordinate, 0, layers...), desired.x, hoped);
    return expected->x == hoped;
  }

#define __MTL_TEXTURE_ATOMIC(Result, name, condition, operation)                                              \
  __MTL_INLINE Result name(Coordinate coordinate, Layers... layers, Colour operand) const requires(condition) { \
    return Result(update_texel<(operation)>(place(coordinate, 0, layers...), operand.x));                     \
  }

  __MTL_TEXTURE_ATOMIC(Colour, atomic_exchange, has_atomics, __mtl_exchange)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_add, has_atomics, __mtl_fetch_add)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_sub, has_atomics, __mtl_fetch_sub)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_and, has_atomics, __mtl_fetch_and)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_or, has_atomics, __mtl_fetch_or)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_xor, has_atomics, __mtl_fetch_xor)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_min, has_atomics, __is_signed(T) ? __mtl_fetch_min : __mtl_fetch_unsigned_min)
  __MTL_TEXTURE_ATOMIC(Colour, atomic_fetch_max, has_atomics, __is_signed(T) ? __mtl_fetch_max : __mtl_fetch_unsigned_max)
  __MTL_TEXTURE_ATOMIC(void, atomic_min, has_long_atomics, __mtl_fetch_unsigned_min)
  __MTL_TEXTURE_ATOMIC(void, atomic_max, has_long_atomics, __mtl_fetch_unsigned_max)

#define __MTL_WITH_OFFSET(name)                                                                                  \
  template <one_of<int> I, class... Rest>                                                                        \
  __MTL_INLINE auto name(vec<I, N> coordinate, Layers... layers, Offset offset, Rest... rest) const              \
    requires(has_offsets) {                                                                                      \
    return name(vec<uint, N>(coordinate + offset), layers..., rest...);                                          \
  }

  __MTL_WITH_OFFSET(atomic_load)
  __MTL_WITH_OFFSET(atomic_compare_exchange_weak)
  __MTL_WITH_OFFSET(atomic_exchange)
  __MTL_WITH_OFFSET(atomic_fetch_add)
  __MTL_WITH_OFFSET(atomic_fetch_sub)
  __MTL_WITH_OFFSET(atomic_fetch_and)
  __MTL_WITH_OFFSET(atomic_fetch_or)
  __MTL_WITH_OFFSET(atomic_fetch_xor)
  __MTL_WITH_OFFSET(atomic_fetch_min)
  __MTL_WITH_OFFSET(atomic_fetch_max)
  __MTL_WITH_OFFSET(atomic_min)
  __MTL_WITH_OFFSET(atomic_max)

  template <one_of<int> I>
  __MTL_INLINE void atomic_store(Colour colour, vec<I, N> coordinate, Layers... layers, Offset offset) const
    requires(has_offsets)
  {
    atomic_store(colour, vec<uint, N>(coordinate + offset), layers...);
  }

  constant Image* __image;

 private:
  static __MTL_INLINE Place place(Coordinate coordinate, uint lod, uint first = 0, uint second = 0) {
    if constexpr (is_multisampled) return {coordinate.x, coordinate.y, 0, lod, first, 0};
    else if constexpr (is_cube) return {coordinate.x, coordinate.y, 0, first, second, lod};
    else return {coordinate.x, coordinate.y, coordinate.z, 0, first, lod};
  }

  static __MTL_INLINE Value narrowed(vec<Working, 4> colour) {
    if constexpr (IsDepth) return colour.x;
    else return Colour(colour);
  }

  // Of a sampler, a read uses only the address modes that clamp to the edge.
  __MTL_INLINE Coordinate addressed(metal::sampler s, Offset coordinate, uint lod) const {
    SamplerState state = s.__state();
    auto clamped = [&](int index, uint size, SamplerState::Field axis) __attribute__((always_inline, nodebug)) {
      bool clamps = state.get<metal::address>(axis) == metal::address::clamp_to_edge;
      return uint(clamps ? metal::clamp(index, 0, int(size_at(size, lod)) - 1) : index);
    };
    if constexpr (N == 1) {
      return clamped(coordinate, __image->width, SamplerState::s_address);
    } else {
      Coordinate result = 0;
      result.x = clamped(coordinate.x, __image->width, SamplerState::s_address);
      result.y = clamped(coordinate.y, __image->height, SamplerState::t_address);
      if constexpr (N == 3) result.z = clamped(coordinate.z, __image->depth, SamplerState::r_address);
      return result;
    }
  }

  // Atomics are defined only for formats whose texel is one T.
  template <__mtl_atomic Operation> __MTL_INLINE Colour update_texel(Place at, T operand, T expected = 0) const {
    T before = 0;
    bool has_right_format = __image->format.bytes() == sizeof(T) && __image->format.width(0) == 32;
    if (!has_right_format && __image->levels != 0) {
      __mtl_failed_assertion();
    } else if (contains(*__image, at)) {
      device T* texel = (device T*)__image->texels + index_of(*__image, at);
      before = update<Operation>(texel, operand, expected, metal::memory_order_relaxed);
    }
    return Colour(before, 0, 0, 1);
  }
};

}  // namespace __mtl

namespace metal {

#define __MTL_TEXTURE(name, default_access, dimensions, layout, is_depth, Layers, Slice)                            \
  template <class T, access Access = access::default_access, memory_coherence = memory_coherence_threadgroup>       \
  struct name : __mtl::texture<T, Access, dimensions, __mtl::Layout::layout, is_depth, __mtl::Layers, __mtl::Slice> {}; \
  template <class T, access Access, memory_coherence Coherence>                                                     \
  __MTL_INLINE bool is_null_texture(name<T, Access, Coherence> texture) {                                           \
    return !texture.__image || texture.__image->levels == 0;                                                        \
  }

__MTL_TEXTURE(texture1d,          sample, 1, plain,        false, NoIndex,    NoIndex)
__MTL_TEXTURE(texture1d_array,    sample, 1, plain,        false, OneIndex,   OneIndex)
__MTL_TEXTURE(texture_buffer,     read,   1, buffer,       false, NoIndex,    NoIndex)
__MTL_TEXTURE(texture2d,          sample, 2, plain,        false, NoIndex,    NoIndex)
__MTL_TEXTURE(texture2d_array,    sample, 2, plain,        false, OneIndex,   OneIndex)
__MTL_TEXTURE(texture2d_ms,       read,   2, multisampled, false, NoIndex,    NoIndex)
__MTL_TEXTURE(texture2d_ms_array, read,   2, multisampled, false, OneIndex,   OneIndex)
__MTL_TEXTURE(texture3d,          sample, 3, plain,        false, NoIndex,    NoIndex)
__MTL_TEXTURE(texturecube,        sample, 2, cube,         false, OneIndex,   NoIndex)
__MTL_TEXTURE(texturecube_array,  sample, 2, cube,         false, TwoIndices, OneIndex)
__MTL_TEXTURE(depth2d,            sample, 2, plain,        true,  NoIndex,    NoIndex)
__MTL_TEXTURE(depth2d_array,      sample, 2, plain,        true,  OneIndex,   OneIndex)
__MTL_TEXTURE(depth2d_ms,         read,   2, multisampled, true,  NoIndex,    NoIndex)
__MTL_TEXTURE(depth2d_ms_array,   read,   2, multisampled, true,  OneIndex,   OneIndex)
__MTL_TEXTURE(depthcube,          sample, 2, cube,         true,  OneIndex,   NoIndex)
__MTL_TEXTURE(depthcube_array,    sample, 2, cube,         true,  TwoIndices, OneIndex)

}  // namespace metal
