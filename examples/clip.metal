kernel void clip(device float* x, uint i [[thread_position_in_grid]]) {
    if (x[i] < 0) x[i] = 0;
}
