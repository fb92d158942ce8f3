kernel void count_positive(device const float* values, device uint* total, uint i [[thread_position_in_grid]]) {
    if (values[i] > 0) total[0] += 1;
}
