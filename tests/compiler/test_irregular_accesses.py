"""The quick ways to memory give the plain values: at the ends of buffers, under masks, and where buffers overlap."""

from itertools import pairwise

import numpy as np
import pytest

import metalloid
from metalloid.backends.cpu import device
from metalloid.backends.cpu.machine import MACHINES, host_machine

TYPES = {"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64}


@pytest.fixture(params=["host", pytest.param("avx2", marks=pytest.mark.exhaustive)], autouse=True)
def machine(request, monkeypatch):
    if request.param != "host":
        if host_machine() != MACHINES["avx512"]:
            pytest.skip("this processor has no older kind to stand for")
        monkeypatch.setattr(device, "host_machine", lambda: MACHINES[request.param])


def kernel_of(parameters, body, element="uint"):
    source = f"kernel void k({parameters}, uint i [[thread_position_in_grid]]) {{ {body} }}"
    return metalloid.compile(source, defines={"T": element}).kernel("k")


def numbers(count, element="uint", end=None, seed=0):
    return np.random.default_rng(seed).integers(0, end or np.iinfo(TYPES[element]).max, count, TYPES[element])


ROWS = "device const T* x, device const uint* starts, device uint* y"
HASH = """uint hash = 0;
    for (uint at = starts[i]; at < starts[i + 1]; at++) if ((at + i) % 5) hash = hash * 31 + uint(x[at]);
    y[i] = hash;"""


def hashes(x, starts):
    found = [0] * (len(starts) - 1)
    for i in range(len(found)):
        for at in (at for at in range(starts[i], starts[i + 1]) if (at + i) % 5):
            found[i] = (found[i] * 31 + int(x[at])) % 2**32
    return found


@pytest.mark.parametrize("element", TYPES)
def test_rows_are_read_ahead_up_to_the_end_of_their_buffer(element):
    starts = np.cumsum([0, *numbers(150, end=50)], dtype=np.uint32)
    x, y, kernel = numbers(starts[-1], element), np.zeros(150, np.uint32), kernel_of(ROWS, HASH, element)
    assert "walk=" in kernel.stages(threadgroup=64, machine="avx2")["linearised"]
    kernel(x, starts, y, grid=150)
    np.testing.assert_array_equal(y, hashes(x, starts))
    with pytest.warns(metalloid.FaultWarning, match="of 'x'"):
        kernel(x[:-9], starts, y, grid=150)
    np.testing.assert_array_equal(y, hashes([*x[:-9], *[0] * 9], starts))


@pytest.mark.parametrize("overlaps", [False, True])
def test_a_row_that_is_written_through_another_buffer_is_read_afresh(overlaps):
    body = "for (uint at = starts[i]; at + 1 < starts[i + 1]; at++) if (at % 9) y[at + 1] = x[at] + x[starts[i] + 1];"
    starts = np.cumsum([0, *numbers(100, end=30) + 2], dtype=np.uint32)
    x = numbers(starts[-1], end=100)
    y = x if overlaps else np.zeros_like(x)
    expected = y.copy()
    source = expected if overlaps else x
    for first, end in pairwise(starts):
        for at in (at for at in range(first, end - 1) if at % 9):
            expected[at + 1] = source[at] + source[first + 1]
    kernel_of(ROWS, body)(x, starts, y, grid=100)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("element", ["uchar", "ushort", "uint"])
def test_lanes_that_read_near_each_other(element):
    body = "uint at = places[i]; if (at % 11) y[i] = x[at] + 3 * x[at + 1] + 5 * x[at + 3] + 7 * x[at + 4];"
    kernel = kernel_of("device const T* x, device const uint* places, device uint* y", body, element)
    for length, spread in ((40, 30), (700, 1), (700, 25), (700, 70), (700, 300)):
        x, y = numbers(length, element), np.zeros(1000, np.uint32)
        at = np.minimum(np.arange(1000, dtype=np.uint32) * length // 1000 + numbers(1000, end=spread), length - 5)
        kernel(x, at, y, grid=1000)
        sums = sum(np.uint32(factor) * x[at + step] for factor, step in ((1, 0), (3, 1), (5, 3), (7, 4)))
        np.testing.assert_array_equal(y, np.where(at % 11, sums, 0))


@pytest.mark.parametrize("element", ["uchar", "uint"])
@pytest.mark.parametrize("place", ["i", "places[i]"])
def test_idle_lanes_store_no_part_of_a_record(element, place):
    body = f"if (x[i] & 4) {{ device T* to = y + 4 * {place}; to[0] = x[i], to[1] = 1, to[3] = 3; z[i] = 9; }}"
    x, places = numbers(300, element), np.random.default_rng(0).permutation(300).astype(np.uint32)
    y, z = np.full((300, 4), 7, TYPES[element]), np.full(300, 7, TYPES[element])
    expected, active = y.copy(), x & 4 != 0
    rows = np.flatnonzero(active) if place == "i" else places[active]
    expected[rows, 0], expected[rows, 1], expected[rows, 3] = x[active], 1, 3
    parameters = "device const T* x, device const uint* places, device T* y, device T* z"
    kernel_of(parameters, body, element)(x, places, y, z, grid=300)
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(z, np.where(active, 9, 7))


@pytest.mark.parametrize("element", TYPES)
def test_thread_memory_of_any_element_at_subscripts_that_differ(element):
    body = """T own[101];
        for (uint at = 0; at < 101; at++) own[at] = at;
        for (uint n = 0; n < count; n++) if (n != i % 20) own[places[20 * i + n]] += x[n];
        for (uint at = 0; at < 101; at++) y[101 * i + at] = own[at];"""
    x, places, y = numbers(20, element), numbers((70, 20), end=101), np.zeros((70, 101), TYPES[element])
    expected = y + np.arange(101, dtype=y.dtype)
    for i in range(70):
        np.add.at(expected[i], np.delete(places[i], i % 20), np.delete(x, i % 20))
    parameters = "device const T* x, device const uint* places, device T* y, constant uint& count"
    kernel_of(parameters, body, element)(x, places, y, 20, grid=70)
    np.testing.assert_array_equal(y, expected)


def test_a_pointer_to_one_of_a_few_variables_leaves_them_in_registers():
    body = """uint a = 1, b = 2, c = 3;
        for (uint n = 0; n < count; n++) *(x[i] >> n & 1 ? &a : x[i] >> n & 2 ? &b : &c) += n;
        y[3 * i] = a, y[3 * i + 1] = b, y[3 * i + 2] = c;"""
    kernel = kernel_of("device const uint* x, device uint* y, constant uint& count", body)
    x, y, n = numbers(100), np.zeros((100, 3), np.uint32), np.arange(9)
    kernel(x, y, 9, grid=100)
    chosen = np.array([2, 0, 1, 0])[x[:, None] >> n & 3]
    np.testing.assert_array_equal(y.T, [1 + each + (chosen == each) @ n for each in range(3)])
    assert "mtl.local:" not in kernel.stages(threadgroup=64, machine="avx2")["lowered"]


@pytest.mark.parametrize("element", ["ulong", "long"])
def test_division_of_long_integers(element):
    sizes = {(1 << power) + step for power in range(65) for step in (-1, 0, 1)} | {*map(int, numbers(40, "ulong"))}
    sizes |= {int(each) >> shift for shift, each in enumerate(numbers(64, "ulong", seed=1))}
    dtype = np.uint64 if element == "ulong" else np.int64
    values = np.array([each % 2**64 for size in sizes for each in (size, -size)], np.uint64).view(dtype)
    a, b = (each.ravel() for each in np.meshgrid(values, values[values != 0]))
    a, b = (each[(a != np.iinfo(dtype).min) | (b != -1) if element == "long" else b != 0] for each in (a, b))
    y, body = (
        np.zeros((len(a), 3), dtype),
        "y[3 * i] = a[i] / b[i], y[3 * i + 1] = a[i] % b[i], y[3 * i + 2] = a[i] % 77;",
    )
    kernel_of("device const T* a, device const T* b, device T* y", body, element)(a, b, y, grid=len(a))
    np.testing.assert_array_equal(y.T, [(a - np.fmod(a, b)) // b, np.fmod(a, b), np.fmod(a, dtype(77))])


def test_rows_that_are_read_in_turn_each_merge():
    body = "x += 4 * i; uint sum = 0; for (uint n = 0; n < 4; n++) sum = sum * 7 + x[n] + 3 * x[n + 32]; y[i] = sum;"
    x, y, kernel = numbers(432), np.zeros(100, np.uint32), kernel_of("device const uint* x, device uint* y", body)
    kernel(x, y, grid=100)
    np.testing.assert_array_equal(y, (x[:400] + 3 * x[32:]).reshape(100, 4) @ np.uint32([343, 49, 7, 1]))
    assert (
        kernel.stages(threadgroup=64, machine="avx2")["linearised"].count('call { i32, i32, i32, i32 } @"mtl.load') == 2
    )


@pytest.mark.parametrize("grid", [(301, 255, 1), (130, 3, 171), (70_001, 1, 1)])
@pytest.mark.parametrize("other", ["threads_per_grid", "thread_position_in_threadgroup"])
def test_a_large_grid_keeps_its_threadgroups_if_the_kernel_can_tell(grid, other):
    source = f"""kernel void k(device uint* y, constant uint2& size, uint3 at [[thread_position_in_grid]],
                               uint3 other [[{other}]]) {{
        y[(at.z * size.y + at.y) * size.x + at.x] += other.x + 1000 * other.y;
    }}"""
    y, (_, rows, columns) = np.zeros(grid[::-1], np.uint32), np.indices(grid[::-1])
    metalloid.compile(source).kernel("k")(y, np.uint32(grid[:2]), grid=grid, threadgroup=(8, 4, 2))
    expected = grid[0] + 1000 * grid[1] if other == "threads_per_grid" else columns % 8 + 1000 * (rows % 4)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(("index", "turns"), [("at.x * size.y + at.y", True), ("at.y * size.x + at.x", False)])
def test_a_large_transposition_goes_in_strips(index, turns, monkeypatch):
    source = f"""kernel void k(device const uint* x, device uint* y, constant uint2& size,
                               uint2 at [[thread_position_in_grid]]) {{ y[{index}] = x[at.y * size.x + at.x]; }}"""
    shapes, choose = [], device.fastest_threadgroup
    monkeypatch.setattr(device, "fastest_threadgroup", lambda *given: shapes.append(choose(*given)) or shapes[-1])
    x, y = numbers((320, 301)), np.zeros(320 * 301, np.uint32)
    metalloid.compile(source).kernel("k", device="cpu")(
        x, y, np.uint32([301, 320]), grid=(301, 320), threadgroup=(16, 16)
    )
    np.testing.assert_array_equal(y, (x.T if turns else x).ravel())
    assert shapes[-1] == ((8, 128, 1) if turns else (256, 4, 1))


@pytest.mark.parametrize("start", ["max(int(at.x) - 2, 0)", "at.x - min(at.x, 2u)"])
@pytest.mark.parametrize("threadgroup", [(16, 16), (64, 1), (7, 3)])
def test_a_window_that_is_cut_at_the_edges(start, threadgroup):
    source = f"""#include <metal_stdlib>
    using namespace metal;
    kernel void k(device const uint* x, device uint* y, constant int& width, uint2 at [[thread_position_in_grid]]) {{
        uint sum = 0;
        for (int column = {start}; column <= min(int(at.x) + 2, width - 1); column++) sum += x[at.y * width + column];
        y[at.y * width + at.x] = sum;
    }}"""
    x, y = numbers((20, 150)), np.zeros((20, 150), np.uint32)
    metalloid.compile(source).kernel("k")(x, y, 150, grid=(150, 20), threadgroup=threadgroup)
    np.testing.assert_array_equal(y, sum(np.pad(x, ((0, 0), (2, 2)))[:, shift:][:, :150] for shift in range(5)))
