// Tensors whose elements are spread over threads (section 2.22.3).
#pragma once

#include "tensor.h"

namespace __mtl {

// A layout says which row and column each of a thread's slots holds.

// All of a matrix in one thread.
template <int Rows, int Columns>
struct thread_layout {
  static constexpr int rows = Rows, columns = Columns, capacity = Rows * Columns, groups = 0;
  static __MTL_INLINE int row(int slot) { return slot / Columns; }
  static __MTL_INLINE int column(int slot) { return slot % Columns; }
};

consteval int ceiling(int count, int step) { return (count + step - 1) / step; }

// How many SIMD-groups lie side by side. The fewest products win, and then the fewest loads.
consteval int groups_across(int rows, int columns, int groups) {
  int best = 1, least = 1 << 30;
  for (int across = 1; across <= groups; ++across) {
    int high = ceiling(ceiling(rows, 8), groups / across), wide = ceiling(ceiling(columns, 8), across);
    if (groups % across == 0 && 64 * high * wide + high + wide < least) best = across, least = 64 * high * wide + high + wide;
  }
  return best;
}

// Each SIMD-group holds `high` by `wide` tiles of 8 x 8, and a lane two neighbouring elements of each.
template <int Rows, int Columns, int Groups>
struct tile_layout {
  static constexpr int rows = Rows, columns = Columns, groups = Groups, across = groups_across(Rows, Columns, Groups);
  static constexpr int high = ceiling(ceiling(Rows, 8), Groups / across), wide = ceiling(ceiling(Columns, 8), across);
  static constexpr int capacity = 2 * high * wide;
  static constexpr bool is_full = 8 * high * (Groups / across) == Rows && 8 * wide * across == Columns;

  static __MTL_INLINE uint group() { return __mtl_thread_index() / 32 % Groups; }
  static __MTL_INLINE int slot(int down, int along) { return 2 * (down * wide + along); }
  static __MTL_INLINE int row(int slot) { return 8 * (group() / across * high + slot / 2 / wide) + tile_row(); }
  static __MTL_INLINE int column(int slot) { return 8 * (group() % across * wide + slot / 2 % wide) + tile_column() + slot % 2; }
};

// Published kernels depend on the M5's layout for one SIMD-group. It has fragments of 16 x 16, of which a lane holds four
// neighbouring elements in each of two rows. That is four tiles, whose columns interleave in pairs.
template <int Rows, int Columns>
struct tile_layout<Rows, Columns, 1> {
  static constexpr int rows = Rows, columns = Columns, groups = 1, high = 2 * ceiling(Rows, 16), wide = 2 * ceiling(Columns, 16);
  static constexpr int capacity = 2 * high * wide;
  static constexpr bool is_full = Rows % 16 == 0 && Columns % 16 == 0;

  static __MTL_INLINE int slot(int down, int along) { return 8 * (down / 2 * (wide / 2) + along / 2) + down % 2 * 4 + along % 2 * 2; }
  static __MTL_INLINE int row(int slot) { return slot / 8 / (wide / 2) * 16 + slot / 4 % 2 * 8 + tile_row(); }
  static __MTL_INLINE int column(int slot) { return slot / 8 % (wide / 2) * 16 + 2 * tile_column() + slot % 4; }
};

// One value for each row, or each column, of a matrix. Every lane that holds a part of that line has a copy.
template <class Matrix, bool OfRows>
struct line_layout {
  static_assert(Matrix::groups == 1, "a reduction needs the scope execution_simdgroup");
  static constexpr int rows = 1, columns = OfRows ? Matrix::rows : Matrix::columns, groups = 1;
  static constexpr int capacity = OfRows ? Matrix::high : 2 * Matrix::wide;
  // The bits in which those lanes differ.
  static constexpr uint copies = OfRows ? 0b01001 : 0b10110;

  static __MTL_INLINE int row(int) { return 0; }
  static __MTL_INLINE int column(int slot) {
    return OfRows ? Matrix::row(Matrix::slot(slot, 0)) : Matrix::column(Matrix::slot(0, slot / 2) + slot % 2);
  }
  static __MTL_INLINE int slot_for(int other) {
    return OfRows ? other / 8 / (Matrix::wide / 2) * 2 + other / 4 % 2 : other / 8 % (Matrix::wide / 2) * 4 + other % 4;
  }
};

template <class Layout, class Other> constexpr bool maps_from = __is_same(Layout, Other);
template <class Matrix, bool OfRows> constexpr bool maps_from<line_layout<Matrix, OfRows>, Matrix> = true;

template <class T, class Layout>
struct slot_iterator {
  T* first;
  int slot;

  __MTL_INLINE operator slot_iterator<const T, Layout>() const { return {first, slot}; }
  __MTL_INLINE T& operator*() const { return first[slot]; }
  __MTL_INLINE T& operator[](int step) const { return first[slot + step]; }
  __MTL_INLINE slot_iterator& operator+=(int step) { return slot += step, *this; }
  __MTL_INLINE slot_iterator& operator-=(int step) { return slot -= step, *this; }
  __MTL_INLINE slot_iterator& operator++() { return *this += 1; }
  __MTL_INLINE slot_iterator& operator--() { return *this -= 1; }
  __MTL_INLINE slot_iterator operator++(int) { return {first, slot++}; }
  __MTL_INLINE slot_iterator operator--(int) { return {first, slot--}; }
  __MTL_INLINE slot_iterator operator+(int step) const { return {first, slot + step}; }
  __MTL_INLINE slot_iterator operator-(int step) const { return {first, slot - step}; }
  __MTL_INLINE int operator-(slot_iterator other) const { return slot - other.slot; }
  __MTL_INLINE bool operator==(const slot_iterator& other) const { return slot == other.slot; }
  __MTL_INLINE bool operator<(slot_iterator other) const { return slot < other.slot; }
  __MTL_INLINE int get_index() const { return slot; }
  __MTL_INLINE bool is_valid_element() const { return Layout::row(slot) < Layout::rows && Layout::column(slot) < Layout::columns; }
  __MTL_INLINE auto get_multidimensional_index() const {
    if constexpr (requires { Layout::copies; }) return metal::array<int, 1>{Layout::column(slot)};
    else return metal::array<int, 2>{Layout::column(slot), Layout::row(slot)};
  }
};

// Half and bfloat do not convert to each other directly.
template <class To, class From>
__MTL_INLINE To converted(From value) {
  if constexpr (__is_same(To, From)) return value;
  else return To(exact_float(value));
}

}  // namespace __mtl

namespace metal {

template <class Element, class Extents, class Layout>
struct cooperative_tensor {
  using element_type = Element;
  using value_type = Element;
  using extents_type = Extents;
  using index_type = typename Extents::index_type;
  using size_type = typename Extents::size_type;
  using rank_type = size_t;
  using thread_index_type = ushort;
  using thread_size_type = ushort;
  using data_handle_type = Element*;
  using reference = Element&;
  using const_reference = const Element&;
  using iterator = __mtl::slot_iterator<Element, Layout>;
  using const_iterator = __mtl::slot_iterator<const Element, Layout>;
  using layout = Layout;

  Element __slots[Layout::capacity] = {};

  static __MTL_INLINE constexpr size_t get_rank() { return Extents::rank(); }
  __MTL_INLINE constexpr ushort get_capacity() const { return Layout::capacity; }

  __MTL_INLINE Element& operator[](ushort slot) { return __slots[slot]; }
  __MTL_INLINE const Element& operator[](ushort slot) const { return __slots[slot]; }
  __MTL_INLINE iterator begin() { return {__slots, 0}; }
  __MTL_INLINE iterator end() { return {__slots, Layout::capacity}; }
  __MTL_INLINE const_iterator begin() const { return {__slots, 0}; }
  __MTL_INLINE const_iterator end() const { return {__slots, Layout::capacity}; }

  // A place is an index, a pointer or an iterator.
  template <class Place> __MTL_INLINE Element get(Place place) const { return *get_iterator(place); }
  template <class Place> __MTL_INLINE void set(Place place, Element value) { *get_iterator(place) = value; }
  template <class Place> __MTL_INLINE bool is_valid_element(Place place) const {
    if constexpr (requires { requires Layout::is_full; }) return true;
    else return get_iterator(place).is_valid_element();
  }
  template <class Place> __MTL_INLINE auto get_multidimensional_index(Place place) const {
    auto index = get_iterator(place).get_multidimensional_index();
    if constexpr (get_rank() == 1) return array<index_type, 1>{index_type(index[0])};
    else return array<index_type, 2>{index_type(index[0]), index_type(index[1])};
  }
  template <class Self, class Place> __MTL_INLINE auto get_iterator(this Self& self, Place place) {
    if constexpr (__is_pointer(Place)) return self.begin() + (place - self.__slots);
    else if constexpr (__is_class(Place)) return self.begin() + place.slot;
    else return self.begin() + place;
  }

  template <class Self, class T, class Other>
  __MTL_INLINE auto map_iterator(this Self& self, const __mtl::slot_iterator<T, Other>& other) {
    if constexpr (__is_same(Layout, Other)) return self.begin() + other.slot;
    else if constexpr (__mtl::maps_from<Layout, Other>) return self.begin() + Layout::slot_for(other.slot);
    else return __mtl_failed_assertion(), self.begin();
  }

  // A dimension that has one element in memory, or that the tensor lacks, is repeated.
  template <class... Traits>
  __MTL_INLINE void load(const tensor<Traits...>& source) { __load<true>(source.__view()); }

  template <bool Repeats, class View>
  __MTL_INLINE void __load(const View& view) {
    static_assert(View::rank == 1 || View::rank == get_rank(), "a cooperative tensor loads from a tensor of its rank");
    int wide = view.extents.extent(0), high = View::rank == 1 ? 1 : view.extents.extent(View::rank - 1);
    __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) {
      int index[] = {Repeats && wide == 1 ? 0 : Layout::column(slot), Repeats && high == 1 ? 0 : Layout::row(slot)};
      __slots[slot] = Element(0);
      if (is_valid_element(slot) && index[0] < wide && index[1] < high) __slots[slot] = __mtl::converted<Element>(view.read(view.offset(index)));
    }
  }

  template <class... Traits>
  __MTL_INLINE void store(const tensor<Traits...>& target) const {
    auto view = target.__view();
    static_assert(view.rank == get_rank(), "storing a cooperative tensor is supported only into a tensor of its rank");
    int wide = view.extents.extent(0), high = view.rank == 1 ? 1 : view.extents.extent(view.rank - 1);
    if constexpr (requires { Layout::copies; }) high = __mtl_simd_lane() & Layout::copies ? 0 : high;
    __MTL_UNROLLED for (int slot = 0; slot < Layout::capacity; ++slot) {
      int index[] = {Layout::column(slot), Layout::row(slot)};
      if (is_valid_element(slot) && index[0] < wide && index[1] < high)
        view.data[view.offset(index)] = __mtl::converted<typename tensor<Traits...>::value_type>(__slots[slot]);
    }
  }
};

}  // namespace metal
