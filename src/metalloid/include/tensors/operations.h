// Matrix products and reductions of the Metal Performance Primitives (section 7.2.1).
#pragma once

#include "cooperative.h"

namespace __mtl {

template <class T> concept cooperative = requires { typename T::layout; };

// A factor is read by its line, which is a row of the left one or a column of the right, and by its depth along that line.
// It `Runs` if the depth is its first dimension.
template <class Tensor, bool Runs>
struct factor {
  typename Tensor::__View view;

  static_assert(Tensor::get_rank() == 2, "matmul2d takes tensors of rank 2");
  __MTL_INLINE factor(const Tensor& tensor) : view(tensor.__view()) {}
  __MTL_INLINE int lines() const { return view.extents.extent(Runs); }
  __MTL_INLINE int depth() const { return view.extents.extent(!Runs); }

  template <bool IsMasked, uint>
  __MTL_INLINE float read(int line, int at, int, int, int line_count, int depth) const {
    int index[] = {Runs ? at : line, Runs ? line : at};
    return !IsMasked || (line < line_count && at < depth) ? float(view.read(view.offset(index))) : 0;
  }
};

template <cooperative Tensor, bool Runs>
struct factor<Tensor, Runs> {
  using Layout = typename Tensor::layout;
  const Tensor& tensor;

  static_assert(Layout::groups == 1, "a cooperative tensor can be a factor only in the scope execution_simdgroup");
  __MTL_INLINE factor(const Tensor& tensor) : tensor(tensor) {}
  __MTL_INLINE int lines() const { return Runs ? Layout::rows : Layout::columns; }
  __MTL_INLINE int depth() const { return Runs ? Layout::columns : Layout::rows; }

  static __MTL_INLINE int slot(int line, int at) {
    int row = Runs ? line : at, column = Runs ? at : line;
    return Layout::slot(row / 8, column / 16 * 2) + column % 4;
  }

  // The `first` line and depth are those that lane 0 reads, and other lanes' slots differ from its own in the bits `Varying`.
  template <bool, uint Varying>
  __MTL_INLINE float read(int line, int at, int first_line, int first_at, int line_count, int depth) const {
    uint row = Runs ? line : at, column = Runs ? at : line;
    uint owner = (row & 4) << 2 | (row & 3) << 1 | (column & 8) | (column >> 2 & 1);
    int first = slot(first_line, first_at);
    float value = float(tensor.__slots[first]);
    __MTL_UNROLLED for (uint bits = 0; bits < (Varying ? 8 : 0); ++bits) {
      if (bits & ~Varying) continue;
      float other = __builtin_bit_cast(float, __mtl_shuffle(__builtin_bit_cast(uint, float(tensor.__slots[first ^ bits])), owner));
      value = ((slot(line, at) ^ first) & 7) == bits ? other : value;
    }
    return Layout::is_full || at < depth ? value : 0;
  }
};

template <class T> using exact_as = metal::conditional_t<floating<T>, T, half>;

// Adds the products of eight depths to each tile. A cooperative factor's depths come in the order of its columns.
template <bool IsMasked, bool Interleaves, __mtl_precision Precision, class Layout, class Sum, class A, bool ARuns, class B, bool BRuns>
__MTL_INLINE void multiply_tiles(Sum* sums, const factor<A, ARuns>& a, const factor<B, BRuns>& b, int step, int rows, int columns, int depth) {
  int first = Interleaves ? step / 2 * 16 + step % 2 * 2 : step * 8;
  int a_at = first + tile_column() * (Interleaves ? 2 : 1), b_at = first + tile_row() + (Interleaves ? tile_row() & 6 : 0);
  float right[Layout::wide][2];
  __MTL_UNROLLED for (int slot = 0; slot < 2 * Layout::wide; ++slot) {
    int column = Layout::column(Layout::slot(0, slot / 2) + slot % 2);
    right[slot / 2][slot % 2] = b.template read<IsMasked, BRuns ? 5 : 4>(column, b_at, slot / 4 * 16 + slot % 4, first, columns, depth);
  }
  __MTL_UNROLLED for (int down = 0; down < Layout::high; ++down) {
    int row = Layout::row(Layout::slot(down, 0));
    float left_0 = a.template read<IsMasked, ARuns ? 0 : 7>(row, a_at, 8 * down, first, rows, depth);
    float left_1 = a.template read<IsMasked, ARuns ? 0 : 7>(row, a_at + 1, 8 * down, first + 1, rows, depth);
    __MTL_UNROLLED for (int along = 0; along < Layout::wide; ++along) {
      Sum* pair = sums + Layout::slot(down, along);
      // Eight products of bytes are exact in a float, but a whole sum is not.
      constexpr bool is_float = floating<Sum>;
      auto sum = __mtl_tile_multiply(left_0, left_1, right[along][0], right[along][1], is_float ? pair[0] : 0, is_float ? pair[1] : 0, Precision);
      pair[0] = is_float ? Sum(sum.first) : pair[0] + Sum(sum.first);
      pair[1] = is_float ? Sum(sum.second) : pair[1] + Sum(sum.second);
    }
  }
}

// `Depth` is not positive if the factors' extents give it.
template <int Depth, bool Accumulates, class A, bool ARuns, class B, bool BRuns, class C>
__MTL_INLINE void multiply(const factor<A, ARuns>& a, const factor<B, BRuns>& b, C& c) {
  using Layout = typename C::layout;
  using Element = typename C::value_type;
  using Sum = metal::conditional_t<floating<Element>, float, int>;
  constexpr auto precision = precision_of<exact_as<typename A::value_type>, exact_as<typename B::value_type>>;
  constexpr bool interleaves = cooperative<A> || cooperative<B>;
  static_assert(!interleaves || Depth > 0, "with a cooperative factor, K must be a constant");

  int rows = metal::min(a.lines(), Layout::rows), columns = metal::min(b.lines(), Layout::columns);
  int depth = metal::min(metal::min(a.depth(), b.depth()), Depth > 0 ? Depth : 0x7fffffff);
  Sum sums[Layout::capacity];
  __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) sums[slot] = Accumulates ? Sum(c.__slots[slot]) : 0;
  if constexpr (Layout::groups == 0) {
    for (int at = 0; at < depth; ++at)
      __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot)
        sums[slot] += Sum(a.template read<true, 0>(Layout::row(slot), at, 0, 0, rows, depth)) *
                      Sum(b.template read<true, 0>(Layout::column(slot), at, 0, 0, columns, depth));
  } else {
    __mtl_needs_all_lanes();
    if (Layout::groups > 1 && __mtl_group_size(0) * __mtl_group_size(1) * __mtl_group_size(2) != 32 * Layout::groups) __mtl_failed_assertion();
    if constexpr (interleaves) {
      __MTL_UNROLLED for (int step = 0; step < 2 * ceiling(Depth, 16); ++step)
        multiply_tiles<true, true, precision, Layout>(sums, a, b, step, rows, columns, depth);
    } else if (Layout::is_full && rows == Layout::rows && columns == Layout::columns && depth % 8 == 0) {
      _Pragma("nounroll") for (int step = 0; step < depth / 8; ++step) multiply_tiles<false, false, precision, Layout>(sums, a, b, step, rows, columns, depth);
    } else {
      _Pragma("nounroll") for (int step = 0; step < (depth + 7) / 8; ++step) multiply_tiles<true, false, precision, Layout>(sums, a, b, step, rows, columns, depth);
    }
  }
  __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) c.__slots[slot] = Element(sums[slot]);
}

}  // namespace __mtl

namespace mpp::tensor_ops {

struct matmul2d_descriptor {
  enum class mode { multiply, multiply_accumulate };

  int m, n, k;
  bool transpose_left, transpose_right, relaxed_precision;
  mode matmul_mode;

  __MTL_INLINE constexpr matmul2d_descriptor(int m, int n, int k = -1, bool transpose_left = false, bool transpose_right = false,
                                             bool relaxed_precision = false, mode matmul_mode = mode::multiply)
      : m(m), n(n), k(k), transpose_left(transpose_left), transpose_right(transpose_right),
        relaxed_precision(relaxed_precision), matmul_mode(matmul_mode) {}
};

template <matmul2d_descriptor Shape, class Scope, class...>
struct matmul2d {
  static_assert(Shape.m > 0 && Shape.n > 0, "M and N of a matmul2d must be positive constants");

  template <int Rows, int Columns>
  using __Layout = metal::conditional_t<Scope::__groups == 0, __mtl::thread_layout<Rows, Columns>, __mtl::tile_layout<Rows, Columns, Scope::__groups ? Scope::__groups : 1>>;
  template <class T, class Index, int Rows, int Columns>
  using __Matrix = metal::cooperative_tensor<T, metal::extents<Index, size_t(Columns), size_t(Rows)>, __Layout<Rows, Columns>>;
  template <class T, class Index, bool OfRows>
  using __Line = metal::cooperative_tensor<T, metal::extents<Index, size_t(OfRows ? Shape.m : Shape.n)>, __mtl::line_layout<__Layout<Shape.m, Shape.n>, OfRows>>;

  template <class Left, class Right, class Destination>
  __MTL_INLINE void run(const Left& left, const Right& right, Destination&& destination) const {
    using Target = __mtl::plain<Destination>;
    using Element = typename Target::value_type;
    constexpr bool accumulates = Shape.matmul_mode == matmul2d_descriptor::mode::multiply_accumulate;
    static_assert(__mtl::floating<Element> || (__is_same(Element, int) && !__mtl::floating<typename Left::value_type> && !__mtl::floating<typename Right::value_type>),
                  "matmul2d gives half, bfloat or float, or int from integers");
    static_assert(sizeof(typename Left::value_type) == 1 || __mtl::floating<typename Left::value_type>, "the integers of a matmul2d have at most 8 bits");
    static_assert(sizeof(typename Right::value_type) == 1 || __mtl::floating<typename Right::value_type>, "the integers of a matmul2d have at most 8 bits");
    if constexpr (__mtl::cooperative<Target>) {
      static_assert(__is_same(typename Target::layout, __Layout<Shape.m, Shape.n>), "this destination belongs to a matmul2d of another shape or scope");
      __mtl::multiply<Shape.k, accumulates>(__mtl::factor<Left, !Shape.transpose_left>(left), __mtl::factor<Right, Shape.transpose_right>(right), destination);
    } else {
      __Matrix<Element, int, Shape.m, Shape.n> sums;
      if constexpr (accumulates) sums.template __load<false>(destination.__view());
      run(left, right, sums);
      sums.store(destination);
    }
  }

  template <class, class, class T, class Index = int>
  __MTL_INLINE auto get_destination_cooperative_tensor() const { return __Matrix<T, Index, Shape.m, Shape.n>(); }
  template <class, class, class T, class Index = int>
  __MTL_INLINE auto get_row_reduction_destination_cooperative_tensor() const { return __Line<T, Index, true>(); }
  template <class, class, class T, class Index = int>
  __MTL_INLINE auto get_column_reduction_destination_cooperative_tensor() const { return __Line<T, Index, false>(); }

#define __MTL_INPUT(side, T, is_turned, rows, columns)                                                                       \
  template <class Left, class Right, class, class Index = int>                                                               \
  __MTL_INLINE auto get_##side##_input_cooperative_tensor() const {                                                          \
    static_assert(Scope::__groups == 1 && Shape.k > 0, "a cooperative factor needs execution_simdgroup and a constant K");   \
    return __Matrix<T, Index, is_turned ? columns : rows, is_turned ? rows : columns>();                                     \
  }                                                                                                                          \
  template <class Left, class Right, class Result, class Index = int, class Source>                                          \
  __MTL_INLINE bool is_compatible_as_##side##_input(const Source&) const {                                                   \
    return __is_same(typename Source::layout, __Layout<is_turned ? columns : rows, is_turned ? rows : columns>);             \
  }                                                                                                                          \
  template <class Left, class Right, class Result, class Index = int, class Source>                                          \
  __MTL_INLINE auto get_##side##_input_cooperative_tensor(const Source& source) const {                                      \
    auto input = get_##side##_input_cooperative_tensor<Left, Right, Result, Index>();                                        \
    if (!is_compatible_as_##side##_input<Left, Right, Result>(source)) return __mtl_failed_assertion(), input;               \
    __MTL_UNROLLED for (int slot = 0; slot < input.get_capacity(); ++slot) input[slot] = __mtl::converted<T>(source[slot]); \
    return input;                                                                                                            \
  }

  __MTL_INPUT(left, Left, Shape.transpose_left, Shape.m, Shape.k)
  __MTL_INPUT(right, Right, Shape.transpose_right, Shape.k, Shape.n)
#undef __MTL_INPUT
};

enum class reduction_operation { sum, max, min };

template <class T>
struct reduction_operation_identity {
  static constexpr T sum_identity = T(0), max_identity = metal::numeric_limits<T>::lowest(), min_identity = metal::numeric_limits<T>::max();
};

template <class T>
__MTL_INLINE T __combine(reduction_operation operation, T a, T b) {
  return operation == reduction_operation::sum ? a + b : operation == reduction_operation::max ? metal::max(a, b) : metal::min(a, b);
}

template <class T, class Source, class Target>
__MTL_INLINE void __reduce(const Source& source, Target& target, reduction_operation operation, T identity) {
  using Line = typename Target::layout;
  using Sum = metal::conditional_t<__mtl::floating<T>, float, int>;
  static_assert(__mtl::maps_from<Line, typename Source::layout>, "this reduction belongs to a matmul2d of another shape");
  constexpr Sum most = __mtl::floating<T> ? Sum(metal::numeric_limits<Sum>::infinity()) : metal::numeric_limits<Sum>::max();
  constexpr Sum least = __mtl::floating<T> ? -most : metal::numeric_limits<Sum>::lowest();
  __mtl_needs_all_lanes();
  Sum totals[Line::capacity];
  __MTL_UNROLLED for (Sum& total : totals) total = operation == reduction_operation::sum ? 0 : operation == reduction_operation::max ? least : most;
  __MTL_UNROLLED for (int slot = 0; slot < source.get_capacity(); ++slot) {
    Sum& total = totals[Line::slot_for(slot)];
    if (source.is_valid_element(slot)) total = __combine(operation, total, Sum(source[slot]));
  }
  __MTL_UNROLLED for (int slot = 0; slot < Line::capacity; ++slot) {
    __MTL_UNROLLED for (uint bit = 1; bit < 32; bit *= 2)
      if (Line::copies & bit) totals[slot] = __combine(operation, totals[slot], metal::simd_shuffle_xor(totals[slot], bit));
    target[slot] = T(__combine(operation, Sum(identity), totals[slot]));
  }
}

#define __MTL_REDUCTION(name, of_rows)                                                                                  \
  template <class T, class Extents, class Matrix, class Sizes>                                                          \
  __MTL_INLINE void name(const metal::cooperative_tensor<T, Extents, Matrix>& source,                                   \
                         metal::cooperative_tensor<T, Sizes, __mtl::line_layout<Matrix, of_rows>>& target,              \
                         reduction_operation operation = reduction_operation::sum, __mtl::plain<T> identity = T(0)) {   \
    __reduce<T>(source, target, operation, identity);                                                                   \
  }

__MTL_REDUCTION(reduce_rows, true)
__MTL_REDUCTION(reduce_columns, false)
#undef __MTL_REDUCTION

template <__mtl::cooperative Source, __mtl::cooperative Target>
__MTL_INLINE bool is_iterator_compatible(const Source&, const Target&) {
  return __mtl::maps_from<typename Target::layout, typename Source::layout>;
}

}  // namespace mpp::tensor_ops
