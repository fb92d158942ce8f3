// Extents, and tensors in memory (sections 2.22.1 and 2.22.2).
//
// The headers of this folder are not in the prelude. They are read before a source that uses tensors.
#pragma once

// So that arrays of slots become registers.
#define __MTL_UNROLLED _Pragma("unroll")

namespace metal {

constexpr size_t dynamic_extent = size_t(-1);
template <class T> constexpr T dynamic_length_v = T(-1);

struct tensor_handle {};
struct tensor_inline {};
struct tensor_offset {};

struct execution_thread { static constexpr int __groups = 0; };
template <size_t N> struct execution_simdgroups { static constexpr int __groups = N; };
typedef execution_simdgroups<1> execution_simdgroup;

template <class Index, size_t... Sizes>
struct extents {
  using index_type = Index;
  using size_type = __make_unsigned(Index);
  using rank_type = size_t;

  Index __sizes[sizeof...(Sizes) ? sizeof...(Sizes) : 1] = {Index(Sizes == dynamic_extent ? 0 : Sizes)...};

  __MTL_INLINE constexpr extents() = default;

  // It takes all the sizes, or only the dynamic ones.
  template <__mtl::scalar... Given>
  __MTL_INLINE constexpr explicit extents(Given... given) {
    static_assert(sizeof...(Given) == rank() || sizeof...(Given) == rank_dynamic(), "extents take one size for each dimension");
    const Index sizes[] = {Index(given)...};
    size_t axis = 0, next = 0;
    ((Sizes == dynamic_extent ? __sizes[axis] = sizes[sizeof...(Given) == rank() ? axis : next++] : 0, ++axis), ...);
  }

  template <class Other, size_t... Others>
    requires(sizeof...(Others) == sizeof...(Sizes))
  __MTL_INLINE constexpr extents(const extents<Other, Others...>& other) {
    size_t axis = 0;
    ((Sizes == dynamic_extent ? __sizes[axis] = other.extent(axis) : 0, ++axis), ...);
  }

  static __MTL_INLINE constexpr size_t rank() { return sizeof...(Sizes); }
  static __MTL_INLINE constexpr size_t rank_dynamic() { return (0 + ... + (Sizes == dynamic_extent)); }
  static __MTL_INLINE constexpr size_t static_extent(size_t axis) {
    size_t size = 0, at = 0;
    return ((size = axis == at++ ? Sizes : size), ...), size;
  }
  __MTL_INLINE constexpr Index extent(size_t axis) const { return __sizes[axis]; }
};

}  // namespace metal

namespace __mtl {

template <class Index, size_t Rank, size_t... Sizes>
struct dynamic_extents : dynamic_extents<Index, Rank - 1, metal::dynamic_extent, Sizes...> {};
template <class Index, size_t... Sizes>
struct dynamic_extents<Index, 0, Sizes...> { using type = metal::extents<Index, Sizes...>; };

// Numbers of a packed format are reached through their bytes.
template <class Element> struct unit_of { using type = Element; };
template <class F> requires(__is_class(F)) struct unit_of<__mtl_device F> { using type = __mtl_device uchar; };
template <class F> requires(__is_class(F)) struct unit_of<__mtl_threadgroup F> { using type = __mtl_threadgroup uchar; };
template <class F> requires(__is_class(F)) struct unit_of<__mtl_constant F> { using type = __mtl_constant uchar; };

// Where a tensor's elements lie.
template <class Element, class Extents>
struct view {
  using value_type = plain<Element>;
  static constexpr size_t rank = Extents::rank();

  static consteval int bits() {
    if constexpr (__is_class(value_type)) return NumberFormat<value_type>::bits;
    else return 8 * sizeof(value_type);
  }

  typename unit_of<Element>::type* data;
  Extents extents;
  typename Extents::index_type strides[rank ? rank : 1];

  template <class Index>
  __MTL_INLINE long offset(const Index* index) const {
    long sum = rank ? index[0] : 0;
    __MTL_UNROLLED for (size_t axis = 1; axis < rank; ++axis) sum += long(index[axis]) * strides[axis];
    return sum;
  }

  __MTL_INLINE auto read(long offset) const {
    if constexpr (!__is_class(value_type)) return value_type(data[offset]);
    else return NumberFormat<value_type>::decode(data[offset / (8 / bits())] >> offset % (8 / bits()) * bits() & (1 << bits()) - 1);
  }

  __MTL_INLINE auto* address(long offset) const { return data + (bits() < 8 ? offset * bits() / 8 : offset); }
};

// What the host binds for a tensor. `runtime/binding/tensors.py` fills it.
template <class Element, class Extents>
struct tensor_descriptor {
  Element* data;
  long extents[Extents::rank() ? Extents::rank() : 1], strides[Extents::rank() ? Extents::rank() : 1];
};

template <class Element, class Extents>
struct handle {
  __mtl_constant tensor_descriptor<Element, Extents>* descriptor;

  __MTL_INLINE operator view<Element, Extents>() const {
    static_assert(!__is_class(plain<Element>), "a tensor of a packed format cannot be bound by the host yet: use tensor_inline");
    view<Element, Extents> whole{descriptor->data};
    __MTL_UNROLLED for (size_t axis = 0; axis < Extents::rank(); ++axis) {
      if (Extents::static_extent(axis) == metal::dynamic_extent) whole.extents.__sizes[axis] = descriptor->extents[axis];
      whole.strides[axis] = axis ? descriptor->strides[axis] : 1;
    }
    return whole;
  }
};

}  // namespace __mtl

namespace metal {

template <class Index, size_t Rank> using dextents = typename __mtl::dynamic_extents<Index, Rank>::type;

template <class Element, class Extents, class Descriptor = tensor_handle, class... Tags>
struct tensor {
  static_assert((__is_same(Tags, tensor_offset) && ...), "tensors with several planes are not supported");

  using element_type = Element;
  using value_type = __mtl::plain<Element>;
  using extents_type = Extents;
  using index_type = typename Extents::index_type;
  using size_type = typename Extents::size_type;
  using rank_type = size_t;
  using data_handle_type = typename __mtl::unit_of<Element>::type*;
  using reference = Element&;

  using __View = __mtl::view<Element, Extents>;
  static constexpr size_t __rank = Extents::rank();
  static constexpr bool __is_inline = __is_same(Descriptor, tensor_inline);

  conditional_t<__is_inline || sizeof...(Tags), __View, __mtl::handle<Element, Extents>> __storage;

  tensor() = default;
  __MTL_INLINE explicit tensor(__View view) : __storage(view) {}

  template <class Sizes>
    requires(__is_inline)
  __MTL_INLINE tensor(data_handle_type data, const Sizes& sizes) : __storage{data, sizes, {1}} {
    __MTL_UNROLLED for (size_t axis = 1; axis < __rank; ++axis) __storage.strides[axis] = __storage.strides[axis - 1] * get_extent(axis - 1);
  }

  template <class Sizes, class Stride>
    requires(__is_inline)
  __MTL_INLINE tensor(data_handle_type data, const Sizes& sizes, const array<Stride, __rank>& strides) : __storage{data, sizes} {
    if (strides[0] != 1) __mtl_failed_assertion();
    __MTL_UNROLLED for (size_t axis = 0; axis < __rank; ++axis) __storage.strides[axis] = strides[axis];
  }

  template <class Sizes, class Other, class... Others>
    requires(__is_inline || (sizeof...(Tags) > 0 && __is_same(Other, tensor_handle)))
  __MTL_INLINE tensor(const tensor<Element, Sizes, Other, Others...>& other) : __storage{other.__view().data, other.__view().extents} {
    __MTL_UNROLLED for (size_t axis = 0; axis < __rank; ++axis) __storage.strides[axis] = other.get_stride(axis);
  }

  __MTL_INLINE __View __view() const { return __storage; }

  static __MTL_INLINE constexpr size_t get_rank() { return __rank; }
  static __MTL_INLINE constexpr size_t get_static_extent(size_t axis) { return Extents::static_extent(axis); }
  __MTL_INLINE index_type get_extent(size_t axis) const { return __view().extents.extent(axis); }
  __MTL_INLINE index_type get_stride(size_t axis) const { return __view().strides[axis]; }
  __MTL_INLINE size_type get_stride_bytes(size_t axis) const { return long(get_stride(axis)) * __View::bits() / 8; }

  template <class Index> __MTL_INLINE Element& operator[](const array<Index, __rank>& index) const {
    static_assert(!__is_class(value_type), "an element of a packed format has no address");
    return __view().data[__view().offset(index.__elements)];
  }

  template <class Value = value_type, class Index>
  __MTL_INLINE Value get(array<Index, __rank> index) const {
    __View view = __view();
    __MTL_UNROLLED for (size_t axis = 0; axis < __rank; ++axis) index[axis] = view.extents.extent(axis) == 1 ? 0 : index[axis];
    Value value{};
    __MTL_UNROLLED for (size_t step = 0; step < __count<Value>(); ++step, ++index[0])
      if (__holds(index)) ((value_type*)&value)[step] = view.data[view.offset(index.__elements)];
    return value;
  }

  template <class Value = void, class Given, class Index>
  __MTL_INLINE void set(Given given, array<Index, __rank> index) const {
    using Stored = conditional_t<__is_same(Value, void), conditional_t<__mtl::scalar<Given>, value_type, Given>, Value>;
    Stored value = Stored(given);
    __MTL_UNROLLED for (size_t step = 0; step < __count<Stored>(); ++step, ++index[0])
      if (__holds(index)) __view().data[__view().offset(index.__elements)] = ((value_type*)&value)[step];
  }

  template <__mtl::scalar... Index> __MTL_INLINE Element& operator[](Index... index) const { return (*this)[__listed(index...)]; }
  template <class Value = value_type, __mtl::scalar... Index> __MTL_INLINE Value get(Index... index) const { return get<Value>(__listed(index...)); }
  template <class Value = void, class Given, __mtl::scalar... Index> __MTL_INLINE void set(Given value, Index... index) const { set<Value>(value, __listed(index...)); }

  // A dynamic extent is what remains after the index.
  template <size_t... Sizes, __mtl::scalar... Index>
  __MTL_INLINE auto slice(Index... indices) const {
    using Part = conditional_t<sizeof...(Sizes) == 0, dextents<index_type, __rank>, extents<index_type, Sizes...>>;
    static_assert(Part::rank() == __rank, "a slice has one extent for each dimension");
    array<long, __rank> index = __listed(indices...);
    __View whole = __view();
    __mtl::view<Element, Part> part{whole.address(whole.offset(index.__elements))};
    __MTL_UNROLLED for (size_t axis = 0; axis < __rank; ++axis) {
      long rest = long(whole.extents.extent(axis)) - index[axis];
      if (Part::static_extent(axis) == dynamic_extent) part.extents.__sizes[axis] = rest < 0 ? 0 : rest;
      part.strides[axis] = whole.strides[axis];
    }
    if constexpr (__is_inline) return tensor<Element, Part, tensor_inline>(part);
    else return tensor<Element, Part, tensor_handle, tensor_offset>(part);
  }

  template <class... Index>
  static __MTL_INLINE array<long, __rank> __listed(Index... index) {
    static_assert(sizeof...(Index) == __rank, "a tensor takes one index for each dimension");
    return {long(index)...};
  }

  template <class Value>
  static consteval size_t __count() {
    static_assert(!__is_class(value_type), "get and set are not supported for a packed format");
    if constexpr (__is_same(Value, value_type)) return 1;
    else {
      static_assert(__is_same(__mtl::plain<decltype(Value()[0])>, value_type), "this takes the tensor's type, or a vector of it");
      return vec_elements<Value>::value;
    }
  }

  template <class Index>
  __MTL_INLINE bool __holds(const array<Index, __rank>& index) const {
    bool holds = true;
    __MTL_UNROLLED for (size_t axis = 0; axis < __rank; ++axis) holds &= long(index[axis]) >= 0 && long(index[axis]) < long(get_extent(axis));
    return holds;
  }
};

template <class Element, class Extents, class... Strides>
tensor(Element*, Extents, Strides...) -> tensor<Element, Extents, tensor_inline>;

}  // namespace metal
