#include "shared.h"

constant bool shifts [[function_constant(0)]];

kernel void move(device simd_float3 *points, constant Motion &motion, uint i [[thread_position_in_grid]]) {
  simd_float3 point = points[i] * motion.scale;
  point.xy = motion.turn * point.xy;
  points[i] = shifts ? point + motion.shift : point;
}
