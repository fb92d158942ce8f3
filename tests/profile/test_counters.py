"""Counters against counts worked out from the kernels' text."""

import numpy as np
import pytest

import metalloid
from benchmarks.workloads import KERNELS, WORKLOADS


def floats(count):
    return np.ones(count, np.float32)


def closed_form(name, arguments):
    """The bytes read and written in device and in threadgroup memory, float operations, atomics and barriers."""
    n = arguments[0].size
    match name:
        case "add":
            return 8 * n, 4 * n, 0, 0, n, 0, 0
        case "reduce":
            groups = n // 256
            return 4 * n, 4 * groups, 4 * 511 * groups, 4 * 511 * groups, 255 * groups, 0, 9 * n
        case "matmul":
            side = len(arguments[0])
            return 8 * n * side // 16, 4 * n, 8 * n * side, 8 * n * side // 16, 2 * n * side, 0, 2 * n * side // 16
        case "nbody":
            bodies = n // 4
            return 16 * bodies**2 + 12 * bodies, 16 * bodies, 0, 0, 19 * bodies**2, 0, 0
        case "mandelbrot":
            return 0, 4 * n, 0, 0, None, 0, 0
        case "histogram":
            threads = n // 16
            blocks = arguments[0].reshape(16, -1, 256).transpose(1, 0, 2)
            return n, 0, 0, 0, 0, n + 2 * threads + sum(len(np.unique(each)) for each in blocks), 2 * threads
        case "softmax":
            rows = len(arguments[0])
            operations = 4 * n + (255 + 256) * rows
            return 12 * n, 8 * n, 8 * (510 + 256) * rows, 8 * 511 * rows, operations, 0, 19 * 256 * rows
        case "conv3x3":
            return 36 * n, 4 * n, 0, 0, 18 * n, 0, 0


@pytest.mark.parametrize("name", WORKLOADS)
def test_benchmark_kernels(name):
    workload = WORKLOADS[name](small=True)
    kernel = metalloid.load(KERNELS / f"{name}.metal").kernel(name)
    profile = kernel.profile(*workload.arguments, grid=workload.grid, threadgroup=workload.threadgroup)
    workload.verify()
    names = [f"{space}_bytes_{verb}" for space in ("device", "threadgroup") for verb in ("read", "written")]
    names += ["float_ops", "atomics", "barriers"]
    expected = {
        key: each for key, each in zip(names, closed_form(name, workload.arguments), strict=True) if each is not None
    }
    counters = profile.counters
    assert {key: counters[key] for key in expected} == expected
    assert {key: sum(line.counters[key] for line in profile.lines) for key in expected} == expected
    if name == "mandelbrot":
        (update,) = (line for line in profile.lines if "zi = 2.0f" in line.source)
        steps = workload.arguments[0].reshape(-1, 2, 4, 16)  # A SIMD-group is two rows of a threadgroup.
        assert update.counters["float_ops"] == 3 * steps.sum()
        assert update.counters["simd_utilization"] == pytest.approx(steps.sum() / (32 * steps.max(axis=(1, 3)).sum()))


@pytest.mark.parametrize(("stride", "lines", "used"), [(0, 1, 4), (1, 1, 128), (2, 2, 128), (33, 32, 128)])
def test_cache_lines(kernel, stride, lines, used):
    counters = kernel("gather").profile(floats(1 << 16), floats(1024), stride, grid=1024).counters
    assert (counters["cache_lines_touched"], counters["cache_line_bytes_used"]) == (32 * (lines + 1), 32 * (used + 128))


def test_a_partial_simd_group_on_a_wider_target(kernel):
    profile = kernel("gather", target="radeon-pro-vega-64").profile(floats(80), floats(80), 1, grid=80, threadgroup=80)
    assert profile.counters["simd_utilization"] == 80 / 128
    assert profile.counters["cache_lines_touched"] == 2 * 320 // 64
    assert profile.buffers["x"] == {"bytes_read": 320, "bytes_written": 0}


def test_a_large_dispatch_is_sampled_unless_told_otherwise(kernel):
    count = 1 << 20
    sampled, exact = (
        kernel("gather").profile(floats(count), floats(count), 1, grid=count, exact=each) for each in (0, 1)
    )
    assert sampled.sampled and not exact.sampled
    assert sampled.counters == exact.counters
    assert exact.counters["cache_lines_touched"] == 2 * count // 32
    assert exact.modelled["memory_bytes"] == 8 * count


@pytest.mark.parametrize(("stride", "passes"), [(1, 1), (2, 2), (32, 32), (33, 1)])
def test_bank_conflicts(kernel, line_of, stride, passes):
    profile = kernel("banked").profile(floats(64), stride, grid=64, threadgroup=32)
    (store,) = (each for each in profile.lines if each.line == line_of("tile[lane * stride] ="))
    assert store.modelled["bank_conflicts"] == 2 * (passes - 1)


@pytest.mark.parametrize(("addresses", "collisions"), [(1, 31), (4, 28), (1024, 0)])
def test_contention(kernel, addresses, collisions):
    counters = kernel("tally").profile(np.zeros(1024, np.uint32), addresses - 1, grid=1024).counters
    assert counters["atomics"] == 1024
    assert (counters["atomic_collisions"], counters["hottest_atomic_updates"]) == (32 * collisions, 1024 // addresses)


@pytest.mark.parametrize(("mask", "share", "partings"), [(0, 1, 0), (3, 1 / 4, 8), (32, 1, 0)])
def test_divergence(kernel, line_of, mask, share, partings):
    profile = kernel("uneven").profile(floats(256), 10, mask, grid=256)
    (loop,) = (each for each in profile.lines if each.line == line_of("sin(value)"))
    assert (loop.counters["simd_utilization"], profile.counters["divergent_branches"]) == (share, partings)


def test_operations_are_a_gpus_and_not_our_polynomials(kernel):
    h, f, u = np.ones(32, np.float16), floats((32, 4)), np.full(32, 3, np.uint64)
    operations = kernel("kinds").profile(h, f, u, 2, grid=32).operations
    each_thread = {"f16 exp2": 1, "f16 add": 1, "f32 sin": 4, "f32 multiply": 4, "simd reduction": 1}
    each_thread |= {"i64 multiply": 1, "i32 divide": 1}
    assert {name: operations[name] // 32 for name in each_thread} == each_thread
    assert sum(operations.values()) < 32 * 20
    np.testing.assert_allclose(f, 32 * np.sin(1), rtol=1e-6)


def test_a_matrix_product(kernel):
    product = floats(64)
    profile = kernel("tiles").profile(np.ones(64, np.float16), product, grid=32)
    assert (product == 8).all()
    assert [profile.counters[name] for name in ("float_ops", "device_bytes_read", "device_bytes_written")] == [
        1024,
        128,
        256,
    ]


def test_buffers_that_only_the_run_can_tell_apart(kernel):
    count = 1 << 19
    profile = kernel("either").profile(floats(count), floats(count), grid=count)
    assert profile.buffers["even"] == {"bytes_read": count, "bytes_written": count}
    assert profile.buffers["odd"] == {"bytes_read": 3 * count, "bytes_written": 3 * count}
    assert (profile.counters["device_bytes_read"], profile.counters["thread_bytes_read"]) == (4 * count, 4 * count)


def test_textures(kernel):
    images = floats((16, 16, 4)), floats((16, 16, 4))
    profile = kernel("blur").profile(textures=[*map(metalloid.Texture, images)], grid=(16, 16))
    assert (images[1] == 2).all()
    assert [profile.operations[f"texture {name}"] for name in ("sample", "read", "write")] == [256] * 3
    assert (profile.counters["texture_bytes_written"], profile.counters["float_ops"]) == (16 * 256, 4 * 256)
    assert profile.counters["texture_bytes_read"] == 5 * 16 * 256
    assert profile.counters["branches"] == 0
    assert profile.counters["device_bytes_read"] == profile.occupancy.thread_memory_bytes == 0


def test_a_copy_costs_what_a_pointer_does(kernel):
    arguments = floats((4096, 8)).view(np.uint8), floats(4096), 20
    copying, pointing = (kernel(name).profile(*arguments, grid=4096) for name in ("copying", "pointing"))
    assert copying.counters["device_bytes_read"] == 12 * 4096
    comparison = metalloid.compare(copying, pointing)
    assert comparison.differences == {}
    assert comparison.speedups == {"copying": 1, "pointing": pytest.approx(1)}


def test_overlapping_buffers_give_the_results_of_a_plain_run(kernel):
    plain, profiled = floats(64), floats(64)
    kernel("shift")(plain, plain, grid=64)
    kernel("shift").profile(profiled, profiled, grid=64)
    assert plain.tolist() == profiled.tolist() == [4] * 64


def test_faults_are_those_of_a_plain_run(kernel, line_of):
    with pytest.warns(metalloid.FaultWarning, match=f":{line_of('x[id * stride]')}:.*'x'"):
        assert kernel("gather").profile(floats(8), floats(8), 1 << 30, grid=8).dispatches == 1
    with pytest.raises(metalloid.KernelTimeout, match="deadlock"):
        kernel("spin").profile(np.zeros(1, np.uint32), grid=64)
    with pytest.raises(metalloid.LimitError):
        kernel("gather").profile(floats(8), floats(8), 1, grid=8, threadgroup=2048)


def test_an_empty_grid(kernel):
    profile = kernel("gather").profile(floats(8), floats(8), 1, grid=0)
    assert (profile.dispatches, profile.estimated_seconds, profile.counters["float_ops"], profile.lines) == (
        0,
        0,
        0,
        [],
    )
    assert str(profile) == "no dispatches" and "No dispatches" in profile.to_html() and profile.to_json()
