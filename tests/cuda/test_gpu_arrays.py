"""Arrays that live on the GPU are bound without a copy, and in order with their stream."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid import DispatchError, FaultWarning, compat


@pytest.fixture(scope="module")
def torch(device):
    return pytest.importorskip("torch")


def test_pytorch(kernel, torch):
    source, result = torch.arange(100.0, device="cuda"), torch.zeros(100, device="cuda")
    kernel("scale")(source[1:], result[3:], 2, grid=97)
    assert result.tolist() == [0, 0, 0, *range(2, 196, 2)]
    kernel("scale")(source.view(10, 10), result, torch.tensor(3.0, device="cuda"), grid=100)
    assert result.tolist() == list(range(0, 300, 3))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_tensors_of_other_types_and_with_gradients(library, device, torch, dtype):
    source = torch.ones(64, dtype=getattr(torch, dtype), device="cuda", requires_grad=True)
    copy = library.kernel("copy_packed", device=device)
    for _ in range(2):
        result = torch.zeros_like(source)
        copy(source, result, grid=32)
        assert (result == 1).all()


def test_host_and_gpu_arrays_mix(kernel, torch):
    result = np.zeros(8, np.float32)
    kernel("scale")(torch.ones(8, device="cuda"), result, 5, grid=8)
    assert (result == 5).all()


@pytest.mark.parametrize("in_region", [False, True])
def test_a_kernel_waits_for_pytorchs_current_stream(kernel, torch, in_region):
    source, result = torch.zeros(2, 64, device="cuda")
    kernel("scale")(source, result, 2, grid=64)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        source.fill_(4)
        kernel("scale")(*(metalloid.Region(x, 0) if in_region else x for x in (source, result)), 2, grid=64)
    assert (result == 8).all()


def test_cupy_and_its_current_stream(kernel):
    cupy = pytest.importorskip("cupy")
    source, result = cupy.zeros((2, 64), cupy.float32)
    body = "for (auto start = clock64(); clock64() < start + 200000000;); x[threadIdx.x] = 4;"
    slow_fill = cupy.RawKernel(f'extern "C" __global__ void fill(float* x) {{ {body} }}', "fill")
    kernel("scale")(source, result, 2, grid=64)
    with cupy.cuda.Stream(non_blocking=True):
        slow_fill((1,), (64,), (source,))
        kernel("scale")(source, result, 2, grid=64)
    assert (result == 8).all()


def test_jax(kernel):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    numpy = pytest.importorskip("jax.numpy")
    source, result = numpy.arange(64.0) + 1, np.zeros(64, np.float32)
    assert source.__dlpack_device__()[0] == 2
    kernel("scale")(source, result, 2, grid=64)
    assert result.tolist() == list(range(2, 130, 2))
    with pytest.raises(DispatchError, match="read-only"):
        kernel("scale")(source, numpy.zeros(64), 2, grid=64)


def test_what_does_not_fit_is_refused(kernel, library, torch):
    good = torch.zeros(8, device="cuda")
    for bad, message in [(good[::2], "dense block"), (good.view(2, 4).T, "C order"), (good.double(), "holds float64")]:
        with pytest.raises(DispatchError, match=message):
            kernel("scale")(bad, good, 2, grid=4)
    with pytest.raises(DispatchError, match="GPU's memory"):
        library.kernel("scale", device="cpu")(good, good, 2, grid=4)


def test_a_region_of_a_gpu_array(kernel, torch):
    memory = torch.arange(16.0, device="cuda")
    with pytest.warns(FaultWarning, match="element 4 of 'result', which has 4"):
        kernel("scale")(metalloid.Region(memory, 4, 8), metalloid.Region(memory, 32, 16), -1, grid=5)
    assert memory.tolist() == [*range(8), -1, -2, -3, -4, *range(12, 16)]


def test_a_buffer_of_more_than_four_gigabytes(kernel, torch):
    memory = torch.zeros(5 << 30, dtype=torch.uint8, device="cuda")
    kernel("far_apart")(memory, len(memory) - 1, grid=1)
    assert memory[-1] == 1
    with pytest.warns(FaultWarning, match=f"element {len(memory)} of 'bytes'"):
        kernel("far_apart")(memory, len(memory), grid=1)


def test_check_runs_on_copies_in_the_hosts_memory(kernel, torch):
    source, result = torch.arange(8.0, device="cuda"), torch.zeros(8, device="cuda")
    assert kernel("scale").check(source, result, 2, grid=8).ok
    assert result.tolist() == list(range(0, 16, 2))
    report = kernel("scale").check(source, result, 2, grid=9)
    assert {finding.kind for finding in report.findings} == {"out-of-bounds"}
    assert "data-race" in {
        finding.kind for finding in kernel("scale").check(source[:7], source[1:], 2, grid=7).findings
    }


def test_profile_runs_on_copies_too(kernel, torch):
    source, result = torch.arange(64.0, device="cuda"), torch.zeros(64, device="cuda")
    assert kernel("scale").profile(source, result, 2, grid=64).counters["device_bytes_written"] == 256
    assert result.tolist() == list(range(0, 128, 2))


def test_the_example_in_the_docs(torch, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    exec(re.search(r"```py\n(.*?)```", Path("docs/cuda.md").read_text(), re.DOTALL)[1], {})


def test_cuda_keeps_its_gradients_beside_mps(torch, device, request):
    compat.install()
    request.addfinalizer(compat.uninstall)
    for place in "mps", device, "mps":
        (x := torch.ones(2, device=place, requires_grad=True)).mul(3).sum().backward()
        assert x.grad.tolist() == [3, 3]
