// Multiplies matrices as a loop of 8 x 8 products, for both `matmul2d` and `convolution2d`.
#pragma once

#include "cooperative.h"
#include "staging.h"

namespace __mtl {

template <class T> concept cooperative = requires { typename T::layout; };

// A factor is read by its line, which is a row of the left one or a column of the right, and by its depth along that line.
struct place {
  int line, at;
  __MTL_INLINE place operator+(place other) const { return {line + other.line, at + other.at}; }
};

// It `Runs` if the depth is its first dimension.
template <class View, bool Runs>
struct factor_in_memory {
  static_assert(View::rank == 2, "matmul2d takes tensors of rank 2");
  static_assert(Runs || !scaled<View>, "the scales of a factor lie along K: a left one is not transposed, and a right one is");
  static constexpr bool is_cooperative = false;
  using exact_type = metal::conditional_t<scaled<View>, float, typename View::value_type>;

  View view;

  __MTL_INLINE int lines() const { return view.extents.extent(Runs); }
  __MTL_INLINE int depth() const { return view.extents.extent(!Runs); }

  static __MTL_INLINE metal::array<int, 2> index(place at) { return {Runs ? at.at : at.line, Runs ? at.line : at.at}; }

  // From what lane 0 reads, to this lane's pair, to one of its elements. In such steps, tiles share offsets and pairs loads.
  __MTL_INLINE float read(place first, place lane, place next, bool is_inside) const {
    if (!is_inside) return 0;
    if constexpr (View::bits() < 8 || scaled<View>) {
      return view.read(index(first + lane + next).__elements);
    } else {
      View moved = view;
      moved.data = view.address(index(first).__elements);
      moved.data = moved.address(index(lane).__elements);
      return float(moved.read(index(next).__elements));
    }
  }
};

template <class Tensor, bool Runs>
struct cooperative_factor {
  using Layout = typename Tensor::layout;
  static_assert(Layout::groups == 1, "a cooperative tensor can be a factor only in the scope execution_simdgroup");
  static constexpr bool is_cooperative = true;
  using exact_type = typename Tensor::value_type;

  const Tensor& tensor;

  __MTL_INLINE int lines() const { return Runs ? Layout::rows : Layout::columns; }
  __MTL_INLINE int depth() const { return Runs ? Layout::columns : Layout::rows; }

  static __MTL_INLINE int slot(place at) { return Layout::slot_at(Runs ? at.line : at.at, Runs ? at.at : at.line); }

  // `first` is what lane 0 reads. Other lanes' slots differ from its own in the bits `varying`, and lie in other lanes.
  template <bool IsLeft>
  __MTL_INLINE float read(place wanted, place first) const {
    uint varying = __mtl_has_fragments() ? (IsLeft ? (Runs ? 0 : 7) : (Runs ? 5 : 4)) : (Runs != Layout::is_transposed) != IsLeft;
    uint owner = Layout::lane_at(Runs ? wanted.line : wanted.at, Runs ? wanted.at : wanted.line);
    float value = float(tensor.__slots[slot(first)]);
    __MTL_UNROLLED for (uint bits = 0; bits < 8; ++bits) {
      if (!varying || bits & ~varying) continue;
      float other = __builtin_bit_cast(float, __mtl_shuffle(__builtin_bit_cast(uint, float(tensor.__slots[slot(first) ^ bits])), owner));
      value = ((slot(wanted) ^ slot(first)) & 7) == bits ? other : value;
    }
    return value;
  }
};

template <bool Runs, class Tensor>
__MTL_INLINE auto factor_of(const Tensor& tensor) {
  if constexpr (cooperative<Tensor>) return cooperative_factor<Tensor, Runs>{tensor};
  else return factor_in_memory<typename Tensor::__View, Runs>{tensor.__view()};
}

template <class Factor, int Lines, int Depth> constexpr bool covers = true;
template <class Tensor, bool Runs, int Lines, int Depth>
constexpr bool covers<cooperative_factor<Tensor, Runs>, Lines, Depth> =
    Tensor::layout::rows == (Runs ? Lines : Depth) && Tensor::layout::columns == (Runs ? Depth : Lines);

template <class T> using exact_as = metal::conditional_t<floating<T>, T, half>;

// The sums that become a cooperative tensor of type `Result`, and are rounded only then.
template <class Result>
struct sums_for {
  using Layout = typename Result::layout;
  using Element = typename Result::value_type;
  using Sum = metal::conditional_t<floating<Element>, float, int>;

  Sum slots[Layout::capacity];

  __MTL_INLINE sums_for(const Result& result, bool accumulates) {
    if constexpr (Layout::groups > 0) __mtl_needs_all_lanes();
    if constexpr (Layout::groups > 1) {
      require(__mtl_group_size(0) * __mtl_group_size(1) * __mtl_group_size(2) == 32 * Layout::groups, rule::scope_size, Layout::groups);
      // Apple's may have one, so all threads must come here. It orders no memory.
      if (__mtl_is_checked()) __mtl_threadgroup_barrier(0);
    }
    __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) slots[slot] = accumulates ? Sum(result.__slots[slot]) : 0;
  }

  __MTL_INLINE void round_into(Result& result) const {
    __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) result.__slots[slot] = Element(slots[slot]);
  }

  // `Depth` is not positive if the factors' extents give it.
  template <int Depth, class A, class B>
  __MTL_INLINE void add(const A& a, const B& b) {
    int rows = metal::min(a.lines(), Layout::rows), columns = metal::min(b.lines(), Layout::columns);
    int depth = metal::min(metal::min(a.depth(), b.depth()), Depth > 0 ? Depth : 0x7fffffff);
    bool fills = Layout::is_full && rows == Layout::rows && columns == Layout::columns;
    if constexpr (Layout::groups == 0) {
      for (int at = 0; at < depth; ++at)
        __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) {
          int row = Layout::row(slot), column = Layout::column(slot);
          slots[slot] += Sum(a.read({row, at}, {}, {}, row < rows)) * Sum(b.read({column, at}, {}, {}, column < columns));
        }
    } else if constexpr (A::is_cooperative || B::is_cooperative) {
      static_assert(Depth > 0, "with a cooperative factor, K must be a constant");
      static_assert(covers<A, Layout::rows, Depth> && covers<B, Layout::columns, Depth>, "this factor belongs to a matmul2d of another shape");
      if (fills && depth == Depth) __MTL_UNROLLED for (int at = 0; at < Depth; at += 8) add_tiles<false>(a, b, at, rows, columns, depth);
      else if constexpr (!A::is_cooperative || !B::is_cooperative)
        __MTL_UNROLLED for (int at = 0; at < Depth; at += 8) add_tiles<true>(a, b, at, rows, columns, depth);
    } else {
      if constexpr (Layout::groups % 4 == 0 && (Depth <= 0 || Depth >= least_block_depth))
        if (add_as_block(a, b, rows, columns, depth)) return;
      int whole = fills ? depth & -8 : 0, staged = 0;
      if constexpr (Layout::groups > 1 && (Depth <= 0 || Depth >= 2 * least_stage_depth)) staged = add_staged(a, b, whole);
      for (int at = staged; at < whole; at += 8) add_tiles<false>(a, b, at, rows, columns, depth);
      for (int at = whole; at < depth; at += 8) add_tiles<true>(a, b, at, rows, columns, depth);
    }
  }

  template <class A, class B>
  __MTL_INLINE bool add_as_block(const A&, const B&, int, int, int) { return false; }

  template <can_be_staged A, bool ARuns, can_be_staged B, bool BRuns>
    requires(__is_same(typename A::value_type, typename B::value_type))
  __MTL_INLINE bool add_as_block(const factor_in_memory<A, ARuns>& a, const factor_in_memory<B, BRuns>& b, int rows, int columns, int depth) {
    bool strides_fit = long(a.view.strides[1] | b.view.strides[1]) >> 31 == 0;
    if (!__mtl_has_stage() || depth < least_block_depth || !strides_fit) return false;
    auto* sums = (__mtl_threadgroup float*)__mtl_stage(0);
    if (!__mtl_block_product(sums, a.view.data, a.view.strides[1], rows, b.view.data, b.view.strides[1], columns, depth,
                             precision_of<typename A::value_type, typename B::value_type>, Layout::rows, Layout::columns, ARuns, BRuns, Layout::groups))
      return false;
    __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot)
      if (Layout::is_valid(slot)) slots[slot] += sums[Layout::row(slot) * (Layout::columns + 8) + Layout::column(slot)];
    return true;
  }

  // Gives how many of the depths it has added.
  template <class A, class B>
  __MTL_INLINE int add_staged(const A&, const B&, int) { return 0; }

  template <can_be_staged A, bool ARuns, can_be_staged B, bool BRuns>
    requires(Layout::is_full && Layout::rows + Layout::columns <= 384)
  __MTL_INLINE int add_staged(const factor_in_memory<A, ARuns>& a, const factor_in_memory<B, BRuns>& b, int depth) {
    constexpr int step = Layout::rows + Layout::columns <= 128 ? 2 * least_stage_depth : least_stage_depth;
    staged_factor<A, ARuns, Layout::rows, step, 32 * Layout::groups> left;
    staged_factor<B, BRuns, Layout::columns, step, 32 * Layout::groups> right;
    int end = depth / step * step;
    if (!__mtl_has_stage() || !end) return 0;
    auto* lefts = (__mtl_threadgroup typename A::value_type*)__mtl_stage(2 * (left.elements + right.elements));
    auto* rights = (__mtl_threadgroup typename B::value_type*)(lefts + left.elements);
    factor_in_memory<decltype(left.on(lefts)), ARuns> near_a{left.on(lefts)};
    factor_in_memory<decltype(right.on(rights)), BRuns> near_b{right.on(rights)};
    left.fetch_at(a.view, 0), right.fetch_at(b.view, 0);
    // The next blocks are fetched while these are multiplied.
    auto put = [&] __MTL_LAMBDA { __mtl_threadgroup_barrier(2), left.put(lefts), right.put(rights), __mtl_threadgroup_barrier(2); };
    auto multiply = [&] __MTL_LAMBDA { __MTL_UNROLLED for (int at = 0; at < step; at += 8) add_tiles<false>(near_a, near_b, at, 0, 0, 0); };
    put();
    for (int next = step; next < end; next += step) left.fetch_at(a.view, next), right.fetch_at(b.view, next), multiply(), put();
    multiply();
    return end;
  }

  template <bool IsMasked, bool IsLeft, class Factor>
  static __MTL_INLINE float read(const Factor& factor, place first, place lane, int lines, int depth, place next = {}) {
    place wanted = first + lane + next;
    if constexpr (Factor::is_cooperative) {
      float value = factor.template read<IsLeft>(wanted, first + next);
      return !IsMasked || wanted.at < depth ? value : 0;
    } else {
      return factor.read(first, lane, next, !IsMasked || (wanted.line < lines && wanted.at < depth));
    }
  }

  // Adds the products of eight depths to each tile. With a cooperative factor, they come in the order of its columns.
  template <bool IsMasked, class A, class B>
  __MTL_INLINE void add_tiles(const A& a, const B& b, int start, int rows, int columns, int depth) {
    constexpr auto precision = precision_of<exact_as<typename A::exact_type>, exact_as<typename B::exact_type>>;
    bool interleaves = (A::is_cooperative || B::is_cooperative) && __mtl_has_fragments();
    int first = interleaves ? start / 16 * 16 + start % 16 / 4 : start;
    place in_left = {int(tile_row()), int(tile_column()) * (interleaves ? 2 : 1)};
    place in_right = {Layout::lane_column(), int(tile_row() + (interleaves ? tile_row() & 6 : 0))};
    float left[Layout::high][2], right[Layout::wide][2];
    int top = Layout::first_row(0);
    __MTL_UNROLLED for (int down = 0; down < Layout::high; ++down) {
      left[down][0] = read<IsMasked, true>(a, {top + 8 * down, first}, in_left, rows, depth);
      left[down][1] = read<IsMasked, true>(a, {top + 8 * down, first}, in_left, rows, depth, {0, 1});
    }
    __MTL_UNROLLED for (int along = 0; along < Layout::wide; ++along) {
      int column = Layout::first_column(along);
      right[along][0] = read<IsMasked, false>(b, {column, first}, in_right, columns, depth);
      right[along][1] = read<IsMasked, false>(b, {column, first}, in_right, columns, depth, {1, 0});
    }
    __MTL_UNROLLED for (int down = 0; down < Layout::high; ++down) {
      __MTL_UNROLLED for (int along = 0; along < Layout::wide; ++along) {
        Sum* pair = slots + Layout::slot(down, along);
        // Eight products of bytes are exact in a float, but a whole sum is not.
        constexpr bool is_float = floating<Sum>;
        auto sum = __mtl_tile_multiply(left[down][0], left[down][1], right[along][0], right[along][1], is_float ? pair[0] : 0, is_float ? pair[1] : 0, precision);
        pair[0] = is_float ? Sum(sum.first) : pair[0] + Sum(sum.first);
        pair[1] = is_float ? Sum(sum.second) : pair[1] + Sum(sum.second);
      }
    }
  }
};

// Has `operation` run with a cooperative destination of type `Sums`, which stands in for one in memory.
template <class Sums, bool Accumulates, class Operation, class Left, class Right, class Destination>
__MTL_INLINE void run_through(const Operation& operation, const Left& left, const Right& right, const Destination& destination) {
  Sums sums;
  if constexpr (Accumulates) sums.template __load<false>(destination.__view());
  operation.run(left, right, sums);
  sums.store(destination);
}

}  // namespace __mtl
