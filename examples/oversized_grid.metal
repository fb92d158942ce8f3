#include <metal_stdlib>
using namespace metal;

// Both add a row to every row of a matrix. Hosts round the grid up, so it can have more threads than there are cells.
kernel void faulty(device const float* matrix, device const float* row, device float* out,
                   constant uint2& size, uint2 cell [[thread_position_in_grid]]) {
    uint at = cell.y * size.x + cell.x;
    out[at] = matrix[at] + row[cell.x];
}

kernel void fixed(device const float* matrix, device const float* row, device float* out,
                  constant uint2& size, uint2 cell [[thread_position_in_grid]]) {
    if (any(cell >= size)) return;
    uint at = cell.y * size.x + cell.x;
    out[at] = matrix[at] + row[cell.x];
}
