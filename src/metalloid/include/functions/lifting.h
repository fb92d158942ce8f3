// Turns a function of scalars into a function of vectors.
//
// In Metal each function has a plain overload for every type, so arguments convert: a scalar to any
// vector, a packed vector to a plain one. Here only the scalar overloads are plain, because templates
// cost nothing until they are used. A second template does the converting.
#pragma once

namespace __mtl {

template <class T> concept single = __is_same(T, float);
template <class T> concept half_or_single = one_of<T, half, float>;

template <class... Arguments> struct first_vector {};
template <class First, class... Rest> struct first_vector<First, Rest...> : first_vector<Rest...> {};
template <class T, int N, bool Packed, class... Rest>
struct first_vector<vector<T[N], Packed>, Rest...> {
  using type = vec<T, N>;
};

// The plain form of the first vector among the arguments.
template <class... Arguments> using common_vector = typename first_vector<plain<Arguments>...>::type;
template <class... Arguments> using common_element = element_of<common_vector<Arguments...>>;
template <class... Arguments> concept have_common_vector = (__is_convertible(Arguments, common_vector<Arguments...>) && ...);

// A scalar int8_t is promoted, and a vector's component never is.
template <class T> using component = metal::conditional_t<__is_same(T, int8_t), char, T>;
template <class T, class Result, int N> using lifted = vec<metal::conditional_t<__is_same(Result, component<T>), T, Result>, N>;

}  // namespace __mtl

// Each of these takes the function's name and a concept for its element type.

#define __MTL_CONVERTING_2(name, Element)                                               \
  template <class A, class B>                                                           \
    requires __mtl::have_common_vector<A, B> && Element<__mtl::common_element<A, B>>    \
  __MTL_INLINE auto name(A a, B b) {                                                    \
    using V = __mtl::common_vector<A, B>;                                               \
    return name(V(a), V(b));                                                            \
  }

#define __MTL_CONVERTING_3(name, Element)                                                  \
  template <class A, class B, class C>                                                     \
    requires __mtl::have_common_vector<A, B, C> && Element<__mtl::common_element<A, B, C>> \
  __MTL_INLINE auto name(A a, B b, C c) {                                                  \
    using V = __mtl::common_vector<A, B, C>;                                               \
    return name(V(a), V(b), V(c));                                                         \
  }

#define __MTL_LIFT_STEP_1(c, name) result.c = name(C(a.c))
#define __MTL_LIFT_STEP_2(c, name) result.c = name(C(a.c), C(b.c))
#define __MTL_LIFT_STEP_3(c, name) result.c = name(C(a.c), C(b.c), C(d.c))

#define __MTL_LIFT_1(name, Element)                          \
  template <Element T, int N, bool Packed>                   \
  __MTL_INLINE auto name(__mtl::vector<T[N], Packed> a) {    \
    using C = __mtl::component<T>;                           \
    __mtl::lifted<T, decltype(name(C())), N> result;         \
    __MTL_EACH(N, __MTL_LIFT_STEP_1, name)                   \
    return result;                                           \
  }

#define __MTL_LIFT_2(name, Element)                          \
  template <Element T, int N>                                \
  __MTL_INLINE auto name(vec<T, N> a, vec<T, N> b) {         \
    using C = __mtl::component<T>;                           \
    __mtl::lifted<T, decltype(name(C(), C())), N> result;    \
    __MTL_EACH(N, __MTL_LIFT_STEP_2, name)                   \
    return result;                                           \
  }                                                          \
  __MTL_CONVERTING_2(name, Element)

#define __MTL_LIFT_3(name, Element)                                      \
  template <Element T, int N>                                            \
  __MTL_INLINE vec<T, N> name(vec<T, N> a, vec<T, N> b, vec<T, N> d) {   \
    using C = __mtl::component<T>;                                       \
    vec<T, N> result;                                                    \
    __MTL_EACH(N, __MTL_LIFT_STEP_3, name)                               \
    return result;                                                       \
  }                                                                      \
  __MTL_CONVERTING_3(name, Element)

// A step for __MTL_EACH, for functions whose further arguments are the same for each component.
#define __MTL_MAP_WITH(c, result, function, a, ...) result.c = function(a.c, __VA_ARGS__)
