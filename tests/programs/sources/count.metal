kernel void count(device uint *total, uint i [[thread_position_in_grid]]) {
  total[0] += STEP;
}
