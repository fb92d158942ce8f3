// Takes the factors of a long product through threadgroup memory, on a GPU whose tensor cores would wait for loads.
//
// That memory is the back end's, and does not count as the kernel's.
#pragma once

#include "views.h"

#define __MTL_LAMBDA __attribute__((always_inline, nodebug))

namespace __mtl {

constexpr int least_stage_depth = 32, least_block_depth = 256;

// One thread's share of a block on its way to the stage. The block's rows have `Length` elements, in runs of eight.
template <class T, int Rows, int Length, int Threads>
struct block_in_transit {
  static constexpr int runs = Length / 8, turns = (Rows * runs + Threads - 1) / Threads;
  // The padding puts the rows of a tile into different banks.
  static constexpr int stride = Length + 8, elements = Rows * stride;

  T held[turns][8];

  static __MTL_INLINE uint run(int turn) { return __mtl_thread_index() + turn * Threads; }
  static __MTL_INLINE bool has(int turn) { return (turn + 1) * Threads <= Rows * runs || run(turn) < Rows * runs; }

  __MTL_INLINE void fetch(const __mtl_device T* corner, long rows_apart) {
    __MTL_UNROLLED for (int turn = 0; turn < turns; ++turn) {
      const __mtl_device T* source = corner + run(turn) / runs * rows_apart + run(turn) % runs * 8;
      __MTL_UNROLLED for (int i = 0; i < 8; ++i) held[turn][i] = has(turn) ? source[i] : T(0);
    }
  }

  __MTL_INLINE void put(__mtl_threadgroup T* stage) const {
    __MTL_UNROLLED for (int turn = 0; turn < turns; ++turn) {
      __mtl_threadgroup T* target = stage + run(turn) / runs * stride + run(turn) % runs * 8;
      __MTL_UNROLLED for (int i = 0; i < 8; ++i)
        if (has(turn)) target[i] = held[turn][i];
    }
  }
};

template <class View> concept can_be_staged = one_of<decltype(View::data), __mtl_device half*, const __mtl_device half*,
                                                     __mtl_device bfloat*, const __mtl_device bfloat*> && !scaled<View>;

// `Depth` of each of a factor's `Lines`. It `Runs` if the depth is its first dimension.
template <class View, bool Runs, int Lines, int Depth, int Threads>
struct staged_factor : block_in_transit<typename View::value_type, Runs ? Lines : Depth, Runs ? Depth : Lines, Threads> {
  using T = typename View::value_type;
  using Extents = metal::dextents<int, 2>;

  __MTL_INLINE void fetch_at(const View& whole, int depth) {
    this->fetch(whole.data + depth * (Runs ? 1 : long(whole.strides[1])), whole.strides[1]);
  }

  static __MTL_INLINE view<__mtl_threadgroup T, Extents> on(__mtl_threadgroup T* stage) {
    return {stage, Extents(), {1, staged_factor::stride}};
  }
};

}  // namespace __mtl
