// The product of large matrices of halves or bfloats, for a GPU with matrix units. Needs Metal 4.0.
//
// It is fastest if n and k are multiples of 8, and k is not cut into parts. matmul_simdgroup.metal can cut it.
//
// Dispatch (ceil(n / 128), ceil(m / 128), products) threadgroups of 128 threads.
#include <metal_stdlib>
#include <metal_tensor>
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
#include "matmul.h"
using namespace metal;
using namespace mpp::tensor_ops;

constant constexpr int SIDE = 128;

template <typename T>
kernel void matmul_large(device T* a                  [[buffer(0)]],
                         device T* b                  [[buffer(1)]],
                         device T* c                  [[buffer(2)]],
                         constant MatmulShape& shape  [[buffer(3)]],
                         constant BroadcastAxis* axes [[buffer(4)]],
                         uint3 block                  [[threadgroup_position_in_grid]],
                         uint3 blocks                 [[threadgroups_per_grid]]) {
    using Matrix = tensor<device T, dextents<int, 2>, tensor_inline>;
    uint2 offsets = matmul_offsets(block.z, shape, axes);
    int2 corner = int2(matmul_block(block.xy, blocks.xy)) * SIDE;
    Matrix left(a + offsets.x, dextents<int, 2>(shape.k, shape.m));
    Matrix right(b + offsets.y, dextents<int, 2>(shape.n, shape.k));
    Matrix result(c + block.z * shape.m * shape.n, dextents<int, 2>(shape.n, shape.m));

    auto rows = left.slice(0, corner.y), columns = right.slice(corner.x, 0), own = result.slice(corner.x, corner.y);
    matmul2d<matmul2d_descriptor(SIDE, SIDE), execution_simdgroups<4>>().run(rows, columns, own);
}

#define MATMUL(T)                                                                                                \
    template [[host_name("matmul_large_" #T)]] kernel void matmul_large<T>(                                      \
        device T*, device T*, device T*, constant MatmulShape&, constant BroadcastAxis*, uint3, uint3);

MATMUL(half)
MATMUL(bfloat)
