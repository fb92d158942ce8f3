// SIMD-group matrices (sections 2.4 and 6.8).
//
// The specification leaves their layout open, but published kernels depend on that of Apple's GPUs:
// each lane holds two neighbouring elements of one row.
#pragma once

namespace __mtl {

__MTL_INLINE uint tile_row() { return (__mtl_simd_lane() >> 2 & 4) | (__mtl_simd_lane() >> 1 & 3); }
__MTL_INLINE uint tile_column() { return (__mtl_simd_lane() >> 1 & 4) | (__mtl_simd_lane() << 1 & 2); }

// Where this lane's first element lies, from the tile's corner.
__MTL_INLINE ulong tile_offset(ulong elements_per_row, bool transposed) {
  uint row = tile_row(), column = tile_column();
  return (transposed ? column : row) * elements_per_row + (transposed ? row : column);
}

template <class Memory, class T>
concept holds_writable = one_of<Memory, device T, threadgroup T, volatile device T, volatile threadgroup T>;
template <class Memory, class T> concept holds = holds_writable<__remove_const(Memory), T>;

template <class A, class B> constexpr __mtl_precision precision_of = __mtl_float_factors;
template <> inline constexpr __mtl_precision precision_of<half, half> = __mtl_half_factors;
template <> inline constexpr __mtl_precision precision_of<bfloat, bfloat> = __mtl_bfloat_factors;

}  // namespace __mtl

namespace metal {

template <class T, int Columns, int Rows = Columns>
struct simdgroup_matrix {
  static_assert(__mtl::floating<T>, "the elements of a simdgroup_matrix must be half, bfloat or float");
  static_assert(Columns == 8 && Rows == 8, "a simdgroup_matrix has 8 columns and 8 rows");

  typedef vec<T, 2> storage_type;

  simdgroup_matrix() = default;

  __MTL_INLINE explicit simdgroup_matrix(T diagonal) {
    __elements.x = __mtl::tile_row() == __mtl::tile_column() ? diagonal : T(0);
    __elements.y = __mtl::tile_row() == __mtl::tile_column() + 1 ? diagonal : T(0);
  }

  __MTL_INLINE thread storage_type& thread_elements() { return __elements; }
  __MTL_INLINE const thread storage_type& thread_elements() const { return __elements; }

  storage_type __elements;
};

typedef simdgroup_matrix<half, 8, 8> simdgroup_half8x8;
typedef simdgroup_matrix<bfloat, 8, 8> simdgroup_bfloat8x8;
typedef simdgroup_matrix<float, 8, 8> simdgroup_float8x8;

template <class T, int Columns, int Rows = Columns, __mtl::scalar U>
__MTL_INLINE simdgroup_matrix<T, Columns, Rows> make_filled_simdgroup_matrix(U value) {
  simdgroup_matrix<T, Columns, Rows> filled;
  filled.__elements.x = filled.__elements.y = T(__mtl::widened<T, U>(value));
  return filled;
}

template <class T, __mtl::holds<T> Memory>
__MTL_INLINE void simdgroup_load(thread simdgroup_matrix<T, 8, 8>& tile, Memory* source, ulong elements_per_row = 8,
                                 ulong2 origin = 0, bool transposed = false) {
  __mtl_needs_all_lanes();
  source += origin.y * elements_per_row + origin.x;
  source += __mtl::tile_offset(elements_per_row, transposed);
  tile.__elements.x = source[0];
  tile.__elements.y = source[transposed ? elements_per_row : 1];
}

template <class T, __mtl::holds_writable<T> Memory>
__MTL_INLINE void simdgroup_store(simdgroup_matrix<T, 8, 8> tile, Memory* target, ulong elements_per_row = 8,
                                  ulong2 origin = 0, bool transposed = false) {
  __mtl_needs_all_lanes();
  target += origin.y * elements_per_row + origin.x;
  target += __mtl::tile_offset(elements_per_row, transposed);
  target[0] = tile.__elements.x;
  target[transposed ? elements_per_row : 1] = tile.__elements.y;
}

// The four types may differ. Sums are kept in float, and rounded once to the type of `d`.
template <class D, class A, class B, class C>
__MTL_INLINE void simdgroup_multiply_accumulate(thread simdgroup_matrix<D, 8, 8>& d, const simdgroup_matrix<A, 8, 8>& a,
                                                const simdgroup_matrix<B, 8, 8>& b, const simdgroup_matrix<C, 8, 8>& c) {
  __mtl_tile_elements sum = __mtl_tile_multiply(a.__elements.x, a.__elements.y, b.__elements.x, b.__elements.y,
                                                c.__elements.x, c.__elements.y, __mtl::precision_of<A, B>);
  d.__elements.x = D(sum.first);
  d.__elements.y = D(sum.second);
}

template <class D, class A, class B>
__MTL_INLINE void simdgroup_multiply(thread simdgroup_matrix<D, 8, 8>& d, const simdgroup_matrix<A, 8, 8>& a,
                                     const simdgroup_matrix<B, 8, 8>& b) {
  simdgroup_multiply_accumulate(d, a, b, make_filled_simdgroup_matrix<float, 8>(0.0f));
}

template <class T> __MTL_INLINE simdgroup_matrix<T, 8, 8> operator*(simdgroup_matrix<T, 8, 8> a, simdgroup_matrix<T, 8, 8> b) {
  simdgroup_matrix<T, 8, 8> product;
  simdgroup_multiply(product, a, b);
  return product;
}

}  // namespace metal
