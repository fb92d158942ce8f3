"""A thread that returns has finished its work by the time that the others pass their next barrier."""

import numpy as np
import pytest

import metalloid

SOURCE = """
#include <metal_stdlib>
using namespace metal;

#define WAIT threadgroup_barrier(mem_flags::mem_threadgroup)
#define LEAVE { out[i] = tile[1]; return; }

kernel void k(device int* out, device const int* leaves, constant int& rounds, uint i [[thread_position_in_grid]]) {
    threadgroup int tile[64];
    tile[i] = 1;
    WAIT;
    %s
}
"""


@pytest.mark.parametrize(
    "body",
    [
        "if (leaves[i]) LEAVE WAIT; tile[i] = 2;",
        "if (!leaves[i]) { WAIT; tile[i] = 2; } else LEAVE",
        "if (i == 4 || (i % 4 == 0 && leaves[i])) LEAVE WAIT; tile[i] = 2;",
        "int v; if (i == 4 || (v = leaves[i] * rounds)) LEAVE if (rounds) out[i] = v; WAIT; tile[i] = 2 + v;",
        "for (int n = 0; n < rounds; n++) { if (leaves[i]) LEAVE WAIT; tile[i] = 2; }",
        "int v = 1; for (int n = 0; n < 2; n++) { if (leaves[i]) LEAVE v += quad_shuffle(1, 1); } WAIT; tile[i] = v;",
        "do { if (leaves[i]) LEAVE WAIT; tile[i] = 2; } while (rounds < 0);",
        "for (int n = 0; n < rounds; n++) { if (i == 4 || leaves[i]) LEAVE WAIT; tile[i] = 2; }",
        "for (int n = 0; n < rounds; n++) { if (i == 4 || leaves[i]) LEAVE WAIT; tile[i] = 2; WAIT; } WAIT;",
    ],
)
def test_it_reads_what_was_there_before(body):
    kernel, leaves = metalloid.compile(SOURCE % body).kernel("k"), np.int32(np.arange(64) % 4 == 0)
    plain, checked = np.zeros((2, 64), np.int32)
    kernel(plain, leaves, 2, grid=64, threadgroup=64)
    report = kernel.check(checked, leaves, 2, grid=64, threadgroup=64)
    assert plain.tolist() == checked.tolist() == leaves.tolist()
    assert {(each.kind, each.severity) for each in report.findings} == {("divergent-barrier", "warning")}
    assert "bar" in kernel.stages(threadgroup=64, machine="sm_90")["ptx"]


def test_values_from_between_two_ways_out_keep_their_uniformity():
    """Control goes round their definitions to reach the early exit first, but no lane does."""
    body = "int v; if (i == 4 || leaves[i + (v = leaves[64])]) LEAVE WAIT; tile[i] = 2; out[i] = leaves[v + 65];"
    kernel = metalloid.compile(SOURCE % body).kernel("k")
    leaves, out = np.int32([*(np.arange(64) % 4 == 0), 0, 7]), np.zeros(64, np.int32)
    kernel(out, leaves, 2, grid=64, threadgroup=64)
    assert out.tolist() == [1, 7, 7, 7] * 16
    stages = kernel.stages(threadgroup=64, machine="avx2")
    assert "mtl.never" in stages["lowered"] and "gather" not in stages["asm"]
