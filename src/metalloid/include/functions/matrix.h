// Matrix functions (section 6.7).
#pragma once

#include "geometric.h"

namespace metal {

template <class T, int Columns, int Rows> __MTL_INLINE matrix<T, Rows, Columns> transpose(matrix<T, Columns, Rows> m) {
#define __MTL_ROW_TO_COLUMN(c, column)                               \
  {                                                                  \
    vec<T, Columns>& row = *column++;                                \
    row.x = m.columns[0].c;                                          \
    row.y = m.columns[1].c;                                          \
    if constexpr (Columns > 2) row.z = m.columns[2].c;               \
    if constexpr (Columns > 3) row.w = m.columns[3].c;               \
  }
  matrix<T, Rows, Columns> result;
  vec<T, Columns>* next = result.columns;
  __MTL_ROW_TO_COLUMN(x, next)
  __MTL_ROW_TO_COLUMN(y, next)
  if constexpr (Rows > 2) __MTL_ROW_TO_COLUMN(z, next)
  if constexpr (Rows > 3) __MTL_ROW_TO_COLUMN(w, next)
  return result;
}

template <__mtl::half_or_single T> __MTL_INLINE T determinant(matrix<T, 2, 2> m) {
  return m.columns[0].x * m.columns[1].y - m.columns[0].y * m.columns[1].x;
}

template <__mtl::half_or_single T> __MTL_INLINE T determinant(matrix<T, 3, 3> m) {
  return dot(m.columns[0], cross(m.columns[1], m.columns[2]));
}

// Laplace's expansion by the 2x2 minors of the first two and the last two columns.
template <__mtl::half_or_single T> __MTL_INLINE T determinant(matrix<T, 4, 4> m) {
  auto [a, b, c, d] = m.columns;
  vec<T, 3> left_with_w = a.xyz * b.w - b.xyz * a.w, right_with_w = c.xyz * d.w - d.xyz * c.w;
  return dot(cross(a.xyz, b.xyz), right_with_w) + dot(left_with_w, cross(c.xyz, d.xyz));
}

}  // namespace metal
