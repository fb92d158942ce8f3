// Kernels over PyTorch's c10/metal headers, of the kinds that its own operators and its compiler write.
// The host defines VALUE as the type of the elements.
#include <c10/metal/atomic.h>
#include <c10/metal/error.h>
#include <c10/metal/random.h>
#include <c10/metal/reduction_utils.h>
#include <c10/metal/utils.h>

using namespace c10::metal;

kernel void reduce_rows(device const VALUE* x, device VALUE* results, device long* places, constant uint& length,
                        uint row [[threadgroup_position_in_grid]], uint column [[thread_index_in_threadgroup]]) {
  threadgroup opmath_t<VALUE> sums[32];
  threadgroup VALUE highs[32], lows[32], best[32];
  threadgroup long best_places[32];
  VALUE value = x[row * length + column];
  auto sum = threadgroup_sum(sums, value, column, length);
  VALUE high = threadgroup_max(highs, value, column, length), low = threadgroup_min(lows, value, column, length);
  long place = threadgroup_argmax(best, best_places, value, long(column), column, length);
  if (column == 0) {
    results[3 * row] = VALUE(sum), results[3 * row + 1] = high, results[3 * row + 2] = low;
    places[row] = place;
  }
}

kernel void mean_and_variance(device const float* x, device float2* results, constant uint& length,
                              uint row [[threadgroup_position_in_grid]], uint column [[thread_index_in_threadgroup]]) {
  threadgroup float3 parts[64];
  float3 part = 0;
  for (uint i = column; i < length; i += 64) part = welford_combine(part, float3(x[row * length + i], 0, 1));
  parts[column] = part;
  float3 whole = threadgroup_welford_combine(parts, 64);
  if (column == 0) results[row] = float2(whole.x, whole.y / whole.z);
}

kernel void index_add(device AtomicType_t<VALUE>* totals, device const long* indices, device const VALUE* x,
                      uint i [[thread_position_in_grid]]) {
  AtomicType<VALUE>::atomic_add(totals, indices[i], x[i]);
}

kernel void check_indices(device const long* indices, constant long& size, device ErrorMessages* errors,
                          uint i [[thread_position_in_grid]]) {
  if (indices[i] < -size || indices[i] >= size)
    TORCH_REPORT_ERROR(errors, "index ", indices[i], " is out of bounds for dimension 0 with size ", size);
}

kernel void normal(device float* samples, constant long& seed, uint i [[thread_position_in_grid]]) {
  samples[i] = randn(seed, i);
}
