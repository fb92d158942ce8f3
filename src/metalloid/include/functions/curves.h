// Points on curves, and their derivatives (section 6.19.7).
#pragma once

#include "lifting.h"

namespace __mtl {

// A curve is a polynomial in t. Each row of its basis gives one coefficient from the control points, lowest first.
template <int Count>
struct Basis {
  float divisor;
  float rows[Count][Count];
};

constexpr Basis<3> quadratic_bezier = {1, {{1, 0, 0}, {-2, 2, 0}, {1, -2, 1}}};
constexpr Basis<3> quadratic_bspline = {2, {{1, 1, 0}, {-2, 2, 0}, {1, -2, 1}}};
constexpr Basis<4> cubic_bezier = {1, {{1, 0, 0, 0}, {-3, 3, 0, 0}, {3, -6, 3, 0}, {-1, 3, -3, 1}}};
constexpr Basis<4> cubic_bspline = {6, {{1, 4, 1, 0}, {-3, 0, 3, 0}, {3, -6, 3, 0}, {-1, 3, -3, 1}}};
constexpr Basis<4> cubic_hermite = {1, {{1, 0, 0, 0}, {0, 0, 1, 0}, {-3, 3, -2, -1}, {2, -2, 1, 1}}};
constexpr Basis<4> cubic_catmull_rom = {2, {{0, 2, 0, 0}, {-1, 0, 1, 0}, {2, -5, 4, -1}, {-1, 3, -3, 1}}};

template <int Derivative, class Point, int Count>
__MTL_INLINE Point on_curve(const Basis<Count>& basis, float t, const Point (&points)[Count]) {
  Point result = 0;
  for (int point = 0; point < Count; ++point) {
    float weight = 0;
    for (int power = Count - 1; power >= Derivative; --power) {
      int factor = (Derivative > 0 ? power : 1) * (Derivative > 1 ? power - 1 : 1);
      weight = weight * t + factor * basis.rows[power][point];
    }
    result += points[point] * element_of<Point>(weight / basis.divisor);
  }
  return result;
}

}  // namespace __mtl

namespace metal {

#define __MTL_QUADRATIC(name, basis, derivative)                 \
  template <class P> requires __mtl::half_or_single<__mtl::element_of<P>> \
  __MTL_INLINE P name(__mtl::element_of<P> t, P a, P b, P c) { return __mtl::on_curve<derivative, P>(__mtl::basis, t, {a, b, c}); }

#define __MTL_CUBIC(name, basis, derivative)                     \
  template <class P> requires __mtl::half_or_single<__mtl::element_of<P>> \
  __MTL_INLINE P name(__mtl::element_of<P> t, P a, P b, P c, P d) { return __mtl::on_curve<derivative, P>(__mtl::basis, t, {a, b, c, d}); }

#define __MTL_CURVE(DEGREE, name, basis) \
  DEGREE(name, basis, 0) DEGREE(name##_derivative, basis, 1) DEGREE(name##_second_derivative, basis, 2)

__MTL_CURVE(__MTL_QUADRATIC, bezier, quadratic_bezier)
__MTL_CURVE(__MTL_QUADRATIC, bspline, quadratic_bspline)
__MTL_CURVE(__MTL_CUBIC, bezier, cubic_bezier)
__MTL_CURVE(__MTL_CUBIC, bspline, cubic_bspline)
__MTL_CURVE(__MTL_CUBIC, hermite, cubic_hermite)
__MTL_CURVE(__MTL_CUBIC, catmull_rom, cubic_catmull_rom)

}  // namespace metal
