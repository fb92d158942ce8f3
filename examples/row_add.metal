#include <metal_stdlib>
using namespace metal;

// Adds a row to every row of a matrix, with one thread for each element.
kernel void row_add(device const float* matrix  [[buffer(0)]],
                    device const float* row     [[buffer(1)]],
                    device float*       out     [[buffer(2)]],
                    constant uint&      columns [[buffer(3)]],
                    uint2 cell [[thread_position_in_grid]]) {
    uint at = cell.y * columns + cell.x;
    out[at] = matrix[at] + row[cell.x];
}
