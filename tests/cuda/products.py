"""Kernels that multiply tensors."""

import metalloid

SOURCE = """
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
template <typename T> using matrix_of = tensor<device T, dextents<int, 2>>;

kernel void product(matrix_of<ELEMENT> a, matrix_of<ELEMENT> b, matrix_of<float> c) {
    constexpr auto adds = matmul2d_descriptor::mode::multiply_accumulate;
    matmul2d<matmul2d_descriptor(M, N, -1, TURNS_A, TURNS_B, false, adds), execution_simdgroups<GROUPS>> op;
    op.run(a, b, c);
}

kernel void overrun(device ELEMENT* a, device ELEMENT* b, device float* c, constant int& depth, constant uint& groups,
                    uint group [[simdgroup_index_in_threadgroup]]) {
    if (group >= groups) return;
    auto left = tensor(a, dextents<int, 2>(depth, M)), right = tensor(b, dextents<int, 2>(N, depth));
    auto result = tensor(c, dextents<int, 2>(N, M));
    matmul2d<matmul2d_descriptor(M, N), execution_simdgroups<GROUPS>>().run(left, right, result);
}
"""


def library_for(m, n, groups, turns=(0, 0), element="half"):
    macros = {"M": m, "N": n, "GROUPS": groups, "TURNS_A": turns[0], "TURNS_B": turns[1], "ELEMENT": element}
    return metalloid.compile(SOURCE, defines={name: str(value) for name, value in macros.items()})
