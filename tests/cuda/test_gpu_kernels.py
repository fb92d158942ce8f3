"""What is particular to running on an NVIDIA GPU. The rest of the suite runs there too, with `--device cuda`."""

import functools
import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import metalloid
from metalloid import FaultWarning, KernelError, KernelTimeout
from tests.faults.twins import CASES, dispatch, inputs, load
from tests.random_kernels.comparison import compare
from tests.random_kernels.configurations import Configuration
from tests.random_kernels.generator import generate

RANDOM_KERNELS = int(os.environ.get("METALLOID_TEST_GPU_SEEDS", "400"))


def still_works(kernel):
    result = np.zeros(1000, np.float32)
    kernel("scale")(np.arange(1000, dtype=np.float32), result, 2, grid=1000)
    return np.array_equal(result, 2 * np.arange(1000))


@pytest.mark.parametrize("first", range(0, RANDOM_KERNELS, 5))
def test_random_kernels_agree_with_the_oracle(first, device):
    failures = {
        seed: compare(generate(seed).program, [Configuration(32, None, guards=seed % 3 > 0)])
        for seed in range(first, first + 5)
    }
    assert not any(failures.values()), failures


@pytest.mark.parametrize(("guards", "offsets"), [(True, (0, 16)), (True, (1, 6)), (True, (4, 8)), (False, (4, 8))])
def test_vectors_need_not_be_aligned(kernel, guards, offsets):
    source, result = np.arange(1100).astype(np.uint8), np.zeros(1100, np.uint8)
    kernel("copy_vectors", guards=guards)(source, result, offsets, grid=64)
    assert_array_equal(result[offsets[1] :][:1024], source[offsets[0] :][:1024])
    assert not result[: offsets[1]].any() and not result[offsets[1] + 1024 :].any()


@pytest.mark.parametrize("guards", [True, False])
def test_arrays_that_overlap_still_alias(kernel, guards):
    memory = np.int32([0, 5, 0])
    kernel("through_aliases", guards=guards)(memory, memory[1:], grid=1)
    assert memory.tolist() == [0, 7, 12]
    memory = np.arange(90, dtype=np.uint8)
    kernel("copy_packed", guards=guards)(memory[:80], memory[41:81], grid=10)
    assert memory.tolist() == [*range(41), *range(40), *range(81, 90)]


def test_each_of_neighbouring_reads_is_guarded_by_itself(kernel):
    result = np.zeros(3, np.float32)
    with pytest.warns(FaultWarning, match=r"(?s)element 4294967295 of 'source'.*element 3 of 'source'"):
        kernel("neighbours")(np.float32([1, 2, 3]), result, grid=3)
    assert result.tolist() == [210, 321, 32]


@pytest.mark.parametrize("counter", ["int", "uint", "ushort", "long"])
def test_loops_stray_just_as_on_the_cpu(kernel, library, counter):
    kernels = kernel(f"walk_{counter}"), library.kernel(f"walk_{counter}", device="cpu")
    random, strayed = np.random.default_rng(0), []
    source = random.integers(1, 1000, 64, np.uint32)
    for _ in range(400):
        first, step = int(random.integers(8, 14)), int(random.integers(1, 6))
        way = first, first + int(random.integers(0, 26)), step, int(random.integers(-14, 14))
        results, messages = np.zeros((2, 4), np.uint32), []
        for each, result in zip(kernels, results, strict=True):
            messages.append(warnings_of(functools.partial(each, source, result, way, grid=1)))
        assert results[0].tolist() == results[1].tolist() and messages[0] == messages[1], way
        strayed.append(bool(messages[0]))
    assert 0.05 < np.mean(strayed) < 0.95


def warnings_of(launch):
    with warnings.catch_warnings(record=True, action="always") as caught:
        launch()
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(("entries", "rows"), [(100, 64), (90, 64), (100, 65)])
def test_a_loop_that_only_reads_reports_each_stray_read_once(kernel, library, entries, rows):
    starts, picks = np.arange(0, 650, 10, np.uint32), np.random.default_rng(0).integers(0, 100, 640, np.uint32)
    table, sums = np.arange(entries, dtype=np.float32), np.ones((2, rows), np.float32)
    kernels = kernel("gather_rows"), library.kernel("gather_rows", device="cpu")
    launches = (functools.partial(k, starts, picks, table, s, grid=rows) for k, s in zip(kernels, sums, strict=True))
    ours, cpus = map(warnings_of, launches)
    assert ours == cpus and bool(ours) == (entries < 100 or rows > 64)
    assert_array_equal(sums[0, :64], np.where((picks % 2 == 1) & (picks < entries), picks, 0).reshape(64, 10).sum(1))


@pytest.mark.parametrize(("threads", "count", "strays"), [(9, 9, False), (12, 12, True), (9, 6, True), (2, 0, True)])
def test_a_thread_that_strays_in_its_own_work_starts_again_with_guards(kernel, library, threads, count, strays):
    links, sums = np.arange(-1, count - 1, dtype=np.int32), np.zeros((2, threads), np.int32)
    kernels = kernel("follow"), library.kernel("follow", device="cpu")
    launches = (functools.partial(k, links, s, grid=threads) for k, s in zip(kernels, sums, strict=True))
    ours, cpus = map(warnings_of, launches)
    assert ours == cpus and bool(ours) == strays and sums[0].tolist() == sums[1].tolist()
    assert sums[0, 1] == 1


@pytest.mark.parametrize("elements", [35, 30, 0])
def test_a_stencil_reports_just_the_reads_that_its_tests_let_through(kernel, library, elements):
    image, sums = np.arange(35, dtype=np.float32), np.ones((2, 5, 7), np.float32)
    kernels = kernel("cross"), library.kernel("cross", device="cpu")
    pairs = zip(kernels, sums, strict=True)
    ours, cpus = (warnings_of(functools.partial(k, image[:elements], s, (7, 5), grid=(7, 5))) for k, s in pairs)
    assert bool(ours) == bool(cpus) == (elements < 35)
    padded = np.pad(np.where(image < elements, image, 0).reshape(5, 7), 1)
    assert_array_equal(sums[0], padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:])


@pytest.mark.parametrize(("name", "dtype"), [("turn_halves", np.float16), ("turn_floats", np.float32)])
def test_stores_that_lanes_make_in_different_orders(kernel, name, dtype):
    rows, columns = np.arange(1024, dtype=dtype).reshape(16, 8, 8), np.zeros((16, 8, 8), dtype)
    kernel(name)(rows, columns, grid=128, threadgroup=128)
    assert_array_equal(columns, rows.transpose(0, 2, 1))


def test_a_product_of_tiles_rounds_alike_in_a_large_dispatch_and_a_small_one(device):
    source = """#include <metal_stdlib>
    kernel void k(device const half* a, device float* c, constant int& depth) {
        metal::simdgroup_float8x8 sum(0);
        metal::simdgroup_half8x8 tile;
        for (int at = 0; at < depth; at += 8) {
            simdgroup_load(tile, a + 8 * at);
            simdgroup_multiply_accumulate(sum, tile, tile, sum);
        }
        simdgroup_store(sum, c); } // """
    a, sums = np.random.default_rng(0).standard_normal(1 << 20).astype(np.float16), np.zeros((2, 64), np.float32)
    for factors, c in zip((a, a[:512]), sums, strict=True):
        metalloid.compile(source + str(len(factors))).kernel("k", device=device)(factors, c, 64, grid=32)
    assert_array_equal(*sums)
    tiles = a[:512].reshape(8, 8, 8).astype(float)
    assert_allclose(sums[0], (tiles @ tiles).sum(0).ravel(), atol=1e-4)


@pytest.mark.parametrize("length", [200, 60])
def test_lanes_that_stray_under_a_mask_stay_with_their_warp(kernel, length):
    counts, terms, sums = np.arange(32, dtype=np.uint32) % 7, np.ones(length, np.float32), np.zeros(32, np.float32)
    messages = warnings_of(functools.partial(kernel("masked_sums"), counts, terms, sums, grid=32))
    inside = sum(i * lane < length for lane in range(32) for i in range(lane % 7))
    assert_array_equal(sums, np.where(counts, inside, 0))
    assert bool(messages) == (inside < counts.sum())


def test_a_loop_reads_a_buffer_that_only_just_holds_its_accesses(kernel):
    total = np.zeros(1, np.float32)
    kernel("ends_of_rows")(np.float32([1, 2, 4]), total, 3, 1, grid=1)
    assert total[0] == 7


def test_lanes_are_in_lock_step_again_after_an_inner_loop(kernel):
    marks, sums = np.uint8(np.arange(80) % 7 == 0), np.zeros(32, np.uint32)
    kernel("compare_walks")(marks, sums, 4, grid=32)
    first_stops = (np.arange(32) ^ 1) // 7 * 7 + 7
    assert_array_equal(sums, sum((first_stops + 7 * turn) * 3 ** (3 - turn) for turn in range(4)))


@pytest.mark.parametrize("turns", ["00", "01", "10", "11"])
@pytest.mark.parametrize("start", [0, 3, 16, 24])
def test_tiles_come_from_threadgroup_memory_at_any_place(kernel, turns, start):
    values = np.random.default_rng(0).integers(-4, 4, 400)
    source, result = values.astype(ml_dtypes.bfloat16 if turns == "01" else np.float16), np.zeros((8, 8), np.float32)
    launch = functools.partial(kernel(f"staged_{turns}"), source, result, 400, start, grid=32, threadgroup_memory=800)
    assert bool(warnings_of(launch)) == (start == 24)
    seen = np.pad(values, (0, 8))[start : start + 384]
    lefts, rights = np.hsplit(seen[:192].reshape(8, 24), 3), seen[192:].reshape(3, 8, 8)
    left_of, right_of = (np.transpose if turn == "1" else np.asarray for turn in turns)
    assert_array_equal(result, sum(left_of(a) @ right_of(b) for a, b in zip(lefts, rights, strict=True)))


def test_a_large_product_of_halves(device):
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 1032, 1032)).astype(np.float16)
    assert_array_equal(metalloid.kernels.matmul(a, b, device=device), np.float32(a) @ np.float32(b))


def test_denormal_halves_are_kept(kernel):
    tiny, sums = np.arange(64, dtype=np.uint16).view(np.float16), np.zeros(64, np.float16)
    kernel("add_halves")(tiny, tiny, sums, grid=64)
    assert_array_equal(sums.view(np.uint16), 2 * np.arange(64))


@pytest.mark.parametrize("at", [3, 4, -1, 2**31 - 1])
def test_guards_hold_in_every_memory(kernel, at):
    result, counts = np.zeros(5, np.float32), np.uint32([9] * 4)
    arguments, sizes = (result, at, np.float32([8] * 4), counts), {"grid": 1, "threadgroup_memory": 16}
    if at == 3:
        kernel("stray_everywhere")(*arguments, **sizes)
        assert result.tolist() == [5, 6, 7, 8, 9] and counts[3] == 10
        return
    with pytest.warns(FaultWarning) as caught:
        kernel("stray_everywhere")(*arguments, **sizes)
    assert all(f"'{name}'" in str(caught[0].message) for name in ("own", "shared", "dynamic", "table", "counts"))
    assert not result[[0, 3, 4]].any() and (counts == 9).all() and still_works(kernel)


def test_forged_pointers_are_caught(kernel):
    addresses, result = np.random.default_rng(0).integers(1 << 50, 1 << 63, 500, np.uint64), np.ones(500, np.float32)
    with pytest.warns(FaultWarning, match="500 times"):
        kernel("forged")(addresses, result, grid=500)
    assert not result.any() and still_works(kernel)


def test_a_misaligned_atomic_is_skipped(kernel):
    memory = np.zeros(16, np.uint8)
    with pytest.warns(FaultWarning, match="atomic access at offset 2"):
        kernel("misaligned_atomic")(memory, 2, grid=1)
    assert not memory.any() and still_works(kernel)


@pytest.mark.parametrize("guards", [True, False])
@pytest.mark.parametrize(
    ("name", "arguments", "threads"),
    [
        ("endless", (np.zeros(2, np.uint32),), 1 << 22),
        ("counts_long", (np.zeros(2, np.uint64), 2**32 - 1), 1),
        ("endless_recursion", (np.zeros(1, np.uint32), 90), 64),
    ],
)
def test_timeouts(kernel, name, arguments, threads, guards):
    with pytest.raises(KernelTimeout, match=r"kernels\.metal:\d+.*timeout of 0.1 s"):
        kernel(name, guards=guards, max_call_stack_depth=100)(*arguments, grid=threads, timeout=0.1)
    assert still_works(kernel)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["KIND"] == "deadlock"])
def test_a_hopeless_wait_ends_at_the_timeout(kernel, name):
    with pytest.raises(KernelTimeout, match=r"bad\.metal:\d+"):
        dispatch(name, load(name, "bad"), *inputs(name), timeout=0.1)
    assert still_works(kernel)


def test_ctrl_c_ends_a_kernel(kernel):
    kernel("endless")(np.uint32([1, 0]), grid=1)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kernel("endless")(np.zeros(2, np.uint32), grid=1)
    assert still_works(kernel)


def test_a_divergent_barrier_does_not_hang(kernel):
    result, i = np.zeros(96, np.uint32), np.arange(96)
    kernel("divergent_barrier")(result, grid=96, threadgroup=96)
    assert_array_equal(result, i % 2 * (95 - i) + 32000)


def test_a_simdgroup_runs_in_lock_step(kernel):
    values = np.arange(32, dtype=np.uint32) ** 2
    total = values.sum()
    kernel("lock_step_sum")(values, grid=32, threadgroup=32)
    assert (values == total).all()


@pytest.mark.parametrize("count", [32, 57, 256])
def test_lanes_overwrite_in_lock_step(kernel, count):
    values = np.zeros(count, np.uint32)
    kernel("overwrites")(values, count, grid=32, threadgroup=32)
    assert_array_equal(values, np.arange(count) % 8)


def test_a_thread_reads_back_what_it_stored(kernel):
    for _ in range(50):
        values = np.ones((4, 2), np.float32)
        kernel("conjugates")(values, grid=1024, threadgroup=1024)
        assert (values == [2, -2]).all()


def test_lanes_keep_their_numbers_beside_tensor_cores(kernel):
    tile = np.random.default_rng(0).integers(-5, 5, (8, 8)).astype(np.float16)
    seen, elements = np.zeros((64, 8), np.uint32), np.zeros((64, 2), np.float32)
    kernel("lanes_beside_tiles")(tile, seen, elements, grid=64, threadgroup=64)
    quarters = (tile @ tile).reshape(2, 4, 2, 4).swapaxes(1, 2).reshape(32, 2)
    assert_array_equal(elements, np.tile(quarters, (2, 1)))
    for i, (lane, first) in enumerate((i % 32, i - i % 32) for i in range(64)):
        votes, chosen = sum(1 << n for n in range(0, 32, 3)), lane % 5 == 2
        moved = [first + (lane * 7 + 3) % 32, i + 3 * (lane < 29)]
        sums = [sum(range(lane)), lane // 4 * 16 + 6]
        assert seen[i].tolist() == [lane, *moved, votes, *sums, chosen * (first + 2), chosen * (lane // 5 + 1)]


PRODUCTS = [
    ("half", np.float16, np.float32, False, 1e-5),
    ("half_sums", np.float16, np.float16, False, 2e-2),
    ("widened", np.float16, np.float32, False, 1e-5),
    ("bfloat", ml_dtypes.bfloat16, np.float32, False, 1e-5),
    ("float", np.float32, np.float32, False, 1e-5),
    ("float", np.float32, np.float32, True, 2e-2),
]


@pytest.mark.parametrize(("name", "stored", "summed", "tf32", "tolerance"), PRODUCTS)
def test_fused_products(kernel, name, stored, summed, tf32, tolerance):
    random = np.random.default_rng(0)
    a, b = random.standard_normal((24, 24)).astype(stored), random.standard_normal((24, 16)).astype(stored)
    c = random.standard_normal((24, 16)).astype(summed)
    expected = np.float64(a) @ np.float64(b) + c
    kernel(f"product_{name}", tf32=tf32)(a, b, c, grid=32, threadgroup=32)
    assert_allclose(c, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("architecture", [75, 80])
def test_code_for_older_gpus_runs_on_this_one(library, device, monkeypatch, architecture):
    from metalloid.backends.cuda.driver import open_gpu

    gpu = open_gpu(int(device.partition(":")[2] or 0))
    monkeypatch.setattr(gpu, "machine", min(f"sm_{architecture}", gpu.machine))
    kernel = functools.partial(library.kernel, device=device)
    test_lanes_keep_their_numbers_beside_tensor_cores(kernel)
    for case in PRODUCTS:
        test_fused_products(kernel, *case)
    test_random_kernels_agree_with_the_oracle(architecture, device)


def test_a_child_process_is_told_why_it_has_no_gpu(kernel):
    assert still_works(kernel)
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        try:
            still_works(kernel)
        except KernelError as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as message:
        assert "spawn" in message.read()
    os.waitpid(child, 0)
    assert still_works(kernel)


def test_recursion(kernel):
    result = np.zeros(50, np.uint32)
    kernel("recursive", max_call_stack_depth=64)(result, 50, grid=50)
    assert result.tolist() == [sum(range(51 + i % 3)) for i in range(50)]
    with pytest.raises(KernelError, match="more than 64 deep"):
        kernel("recursive", max_call_stack_depth=64)(result, 100, grid=50)
    assert still_works(kernel)


@pytest.mark.parametrize("grid", [(9_000_001, 1, 1), (3, 70_001, 1), (1, 2, 70_001), (2001, 3000, 2)])
def test_grids_that_need_several_launches(kernel, grid):
    counts = np.zeros(2, np.uint32)
    kernel("corners")(counts, grid=grid, threadgroup=(2, 1, 1))
    assert counts.tolist() == [1, -(-grid[0] // 1000) * grid[1] * grid[2]]


def test_threads_share_a_kernel(kernel):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(still_works, [kernel] * 200))


def test_a_gpu_that_is_not_there(library, device):
    assert library.kernel("scale", device="cuda").device == "cuda:0"
    with pytest.raises(metalloid.Error, match="no device 'cuda:99'"):
        library.kernel("scale", device="cuda:99")
