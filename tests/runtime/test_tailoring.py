"""Code for the very sizes among a dispatch's arguments: when it is made, and that it serves no others."""

import uuid

import numpy as np
import pytest

import metalloid
from metalloid.backends import tailoring
from metalloid.driver import ahead, compile_process

SOURCE = """#include <metal_stdlib>
struct Filter { int seed; int step; short taps; };
kernel void pool(device const int* x, device int* y, constant Filter& f, uint i [[thread_position_in_grid]]) {
    int sum = f.seed;
    for (int j = 0; j < f.taps; j++) sum += x[i * f.step + j];
    y[i] = sum;
} // """
LARGE, SMALL = 1 << 16, 100


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    """The sizes for which machine code is made."""
    found, run = [], compile_process.run

    def noting(task, subject):
        if type(task.func.__self__).__name__ in ("CompileForCpu", "CompileForCuda"):
            known = task.args[0].settings.known_arguments
            found.append(tuple(int.from_bytes(data, "little") for _, _, data in known))
        return run(task, subject)

    monkeypatch.setattr(compile_process, "run", noting)
    monkeypatch.setattr(ahead, "spare_cores", lambda: 0)
    monkeypatch.setattr(tailoring.Tailor, "regrets", 0)
    monkeypatch.setattr(tailoring, "SHORT_SECONDS", 0)
    monkeypatch.setattr(tailoring, "HOT_SECONDS", float("inf"))
    return found


def new_library():
    return metalloid.compile(SOURCE + uuid.uuid4().hex)


def pool(kernel, count, step, taps, seed=0):
    x, y = np.arange(count * step + taps, dtype=np.int32) % 101, np.zeros(count, np.int32)
    kernel(x, y, {"seed": seed, "step": step, "taps": taps}, grid=count, threadgroup=64)
    assert (y == seed + sum(x[j:][: count * step : step] for j in range(taps))).all()


def test_a_large_first_dispatch_gets_its_own_code_and_other_sizes_share_one(compiled):
    kernel = new_library().kernel("pool")
    for step, taps, seed in (2, 3, 0), (2, 3, 5), (3, 3, 0), (2, 4, 0), (2, 3, 1):
        pool(kernel, LARGE, step, taps, seed)
    assert compiled == [(2, 3), ()]


def test_a_small_one_does_not(compiled):
    kernel = new_library().kernel("pool", device="cpu")
    pool(kernel, SMALL, 2, 3)
    pool(kernel, LARGE, 2, 3)
    assert compiled == [()]


def test_a_long_loop_keeps_its_count_open(compiled):
    kernel = new_library().kernel("pool", device="cpu")
    pool(kernel, LARGE, 2, 70)
    pool(kernel, LARGE, 2, 71)
    assert compiled == [(2,)]


def test_a_loop_around_a_search_keeps_its_count_open(compiled):
    source = """kernel void k(device const int* x, device int* y, constant int& step, constant int& tries,
                              uint i [[thread_position_in_grid]]) {
        for (int j = 0; j < tries; j++) {
            int at = x[i * step + j];
            while (at > 0) at = x[at];
            y[i] += at;
        }
    } // """
    x, y = np.ones(2 * LARGE + 3, np.int32), np.zeros(LARGE, np.int32)
    x[1] = -7
    metalloid.compile(source + uuid.uuid4().hex).kernel("k")(x, y, 2, 3, grid=LARGE)
    assert (y == -21).all() and compiled == [(2,)]


def test_sizes_that_run_long_earn_their_code(compiled, monkeypatch):
    kernel = new_library().kernel("pool", device="cpu")
    pool(kernel, SMALL, 2, 3)
    monkeypatch.setattr(tailoring, "HOT_SECONDS", 1e-9)
    for _ in range(3):
        pool(kernel, SMALL, 2, 3)
    assert compiled == [(), (2, 3)]


def test_a_program_whose_sizes_differ_on_each_run_stops_compiling(compiled):
    source = SOURCE + uuid.uuid4().hex
    for step in (2, 3, 4, 5, 6, 7, 2):
        pool(metalloid.compile(source).kernel("pool", device="cpu"), LARGE, step, 1)
    assert compiled == [(2, 1), (3, 1), (4, 1), ()]


def test_a_suite_that_tries_each_kernel_at_several_sizes_soon_gets_general_code(compiled):
    for _ in range(3):
        kernel = new_library().kernel("pool", device="cpu")
        pool(kernel, LARGE, 2, 1)
        pool(kernel, LARGE, 3, 1)
    assert compiled == [(2, 1), (), (2, 1), (), ()]


def test_a_replay_follows_sizes_that_change():
    kernel, recording = new_library().kernel("pool", device="cpu"), metalloid.Recording()
    sizes = np.zeros(1, kernel.parameters[2].dtype)
    x, y = np.arange(4 * LARGE, dtype=np.int32), np.zeros(LARGE, np.int32)
    recording.add(kernel, x, y, sizes, grid=LARGE)
    for step in (2, 2, 3, 2):
        sizes["step"], sizes["taps"] = step, 1
        recording.replay()
        assert (y == x[::step][:LARGE]).all()


def test_it_keeps_its_guards(compiled):
    kernel, y = new_library().kernel("pool", device="cpu"), np.zeros(LARGE, np.int32)
    with pytest.warns(metalloid.FaultWarning, match=rf":5:\d+: .* element {2 * LARGE} of 'x'"):
        kernel(np.ones(2 * LARGE, np.int32), y, {"seed": 0, "step": 2, "taps": 3}, grid=LARGE)
    assert compiled == [(2, 3)] and y[-2:].tolist() == [3, 2]


def test_a_signed_division_by_an_argument():
    source = """kernel void k(device int* x, device int* r, constant int& d, uint i [[thread_position_in_grid]]) {
        r[i] = x[i] % d; x[i] /= d; }"""
    values = np.resize(np.array([-(2**31), -7, 0, 7, 2**31 - 1], np.int64), 2 * LARGE)
    for divisor in (-1, 0, -3):
        for count in (len(values), SMALL):
            x, r = values[:count].astype(np.int32), np.ones(count, np.int32)
            metalloid.compile(source).kernel("k")(x, r, divisor, grid=count)
            rest = np.fmod(values[:count], divisor or 1)
            assert (r == rest).all() and (x == ((values[:count] - rest) // (divisor or 1)).astype(np.int32)).all()


def test_an_overrun_of_an_array_by_a_known_count_is_still_reported(compiled):
    source = """kernel void k(device int* y, constant int& n, uint i [[thread_position_in_grid]]) {
        int own[4] = {};
        for (int j = 0; j < n; j++) own[j] = y[i] + j;
        y[i] = own[3]; } // """
    kernel, y = metalloid.compile(source + uuid.uuid4().hex).kernel("k", device="cpu"), np.ones(4 * LARGE, np.int32)
    with pytest.warns(metalloid.FaultWarning, match="writes out of bounds: 4 bytes at offset 16 of 'own'"):
        kernel(y, 5, grid=len(y))
    assert compiled == [(5,)] and (y == 4).all()


def test_a_texture_of_another_size_and_another_sampler(compiled):
    source = """#include <metal_stdlib>
    using namespace metal;
    kernel void k(device float* y, texture2d<float> image, sampler edge, uint2 at [[thread_position_in_grid]]) {
        y[at.y * 400 + at.x] = image.sample(edge, (float2(at) + 0.5f) / float2(image.get_width(), 400)).r;
    } // """
    kernel = metalloid.compile(source + uuid.uuid4().hex).kernel("k", device="cpu")
    for width, address, padding in (390, "repeat", "wrap"), (390, "clamp_to_edge", "edge"), (380, "repeat", "wrap"):
        image, y = np.arange(400 * width, dtype=np.float32).reshape(400, width), np.zeros((400, 400), np.float32)
        resources = {"textures": [metalloid.Texture(image)], "samplers": [metalloid.Sampler(address=address)]}
        kernel(y, **resources, grid=(400, 400))
        assert (y == np.pad(image, ((0, 0), (0, 400 - width)), padding)).all()
    assert 390 in compiled[0] and compiled[1:] == [()]


def test_the_dimensions_in_an_array_are_known_once_their_count_is(compiled):
    source = """kernel void k(device int* y, constant int* shape, constant int& n, uint i [[thread_position_in_grid]]) {
        int rest = i;
        for (int axis = 0; axis < n; rest /= shape[axis++]) y[i] += rest % shape[axis]; } // """
    kernel = metalloid.compile(source + uuid.uuid4().hex).kernel("k", device="cpu")
    for shape in (50, 60, 70), (60, 50, 70), (50, 60, 70):
        kernel(y := np.zeros(shape[::-1], np.int32), shape, 3, grid=y.size)
        assert (y == np.indices(y.shape).sum(axis=0)).all()
    assert compiled == [(3, 50, 60, 70), ()]


def test_a_loop_reads_an_input_once_only_where_no_output_overlaps_it():
    source = """kernel void k(device const int* step, device int* y, uint i [[thread_position_in_grid]]) {
        for (int j = 0; j < 40 && j < step[2 * i + 1]; j++) y[2 * i] += step[2 * i]; } // """
    kernel, memory = metalloid.compile(source + uuid.uuid4().hex).kernel("k"), np.tile(np.int32([1, 3]), 2 * LARGE)
    for is_shared in False, True, False:
        step = memory.copy()
        kernel(step, y := step if is_shared else memory.copy(), grid=2 * LARGE)
        assert (y[::2] == (8 if is_shared else 4)).all()
