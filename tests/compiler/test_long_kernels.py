"""A long kernel is cut into functions of bounded size, and still computes what it says."""

import re

import numpy as np
import pytest

import metalloid
from metalloid.backends.cpu.outline_regions import REGION_SIZE

STEPS, THREADS = 45, 64
STEP = """
    if (in[i + N] < x) { out[i] = x; x = x * 3 + N; } else y ^= x;
    for (uint j = 0; j < (x & 3); ++j) y += in[j + N];
"""
BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"
EXCHANGE = f"tile[i] = y; {BARRIER} x += tile[63 - i]; {BARRIER}"
SOURCE = f"""#include <metal_stdlib>
using namespace metal;
kernel void k(const device uint* in, device uint* out, constant uint& rounds, uint i [[thread_position_in_grid]]) {{
    threadgroup uint tile[{THREADS}];
    uint x = in[i], y = i;
    bool is_odd = x & 1;
    for (uint round = 0; round < rounds; ++round) {{
        {"".join(STEP.replace("N", str(n)) + EXCHANGE * (n == 2) for n in range(STEPS))}
    }}
    out[i] = is_odd ? x : y;
}}"""


@pytest.fixture(scope="module")
def kernel():
    return metalloid.compile(SOURCE).kernel("k", device="cpu")


@pytest.mark.parametrize("mode", ["__call__", "check"])
def test_values_pass_between_the_pieces_of_a_loop(kernel, mode):
    given = np.random.default_rng(0).integers(0, 1 << 32, THREADS + STEPS + 3, np.uint32)
    x, y, out = given[:THREADS], np.arange(THREADS, dtype=np.uint32), np.zeros(THREADS, np.uint32)
    for n in [*range(STEPS)] * 3:
        is_less = given[n : n + THREADS] < x
        x, y = np.where(is_less, x * 3 + n, x), np.where(is_less, y, y ^ x)
        y = y + sum(given[n + j] * (j < x % 4) for j in range(3))
        x = x + y[::-1] * (n == 2)
    report = getattr(kernel, mode)(given, out, 3, grid=THREADS, threadgroup=THREADS)
    assert mode != "check" or not report.findings
    np.testing.assert_array_equal(out, np.where(given[:THREADS] & 1, x, y))


def test_even_one_block_is_cut():
    chain = "".join(f"x = (x ^ x >> 7) * {2 * n + 3}u;" for n in range(REGION_SIZE + 100))
    source = f"kernel void k(device uint* v, uint i [[thread_position_in_grid]]) {{ uint x = v[i]; {chain} v[i] = x; }}"
    functions = re.findall(
        r"^define .*?^}", metalloid.compile(source).kernel("k", device="cpu").stages()["outlined"], re.M | re.S
    )
    assert len(functions) > 3
    assert max(each.count("\n") for each in functions) < 2 * REGION_SIZE
