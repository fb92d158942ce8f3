"""`torch.mps.compile_shader`, and tensors on "mps"."""

import copy
import io
import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid import compat

torch = pytest.importorskip("torch")

SOURCE = """
#include <c10/metal/error.h>

kernel void scale(device float* out, constant float* x, constant float& by, uint i [[thread_position_in_grid]]) {
    out[i] = x[i] * by;
}

kernel void bytes(device uchar* out, constant uchar* in [[buffer(2)]], uint i [[thread_position_in_grid]]) {
    out[i] = in[i];
}

kernel void sizes(device int* out, uint3 size [[dispatch_threads_per_threadgroup]],
                  uint3 i [[thread_position_in_grid]]) {
    if (metal::all(i == 0)) out[0] = size.x, out[1] = size.y;
}

struct Pair { metal::array<constant float*, 2> rows; };
kernel void add(device float* out, constant Pair& pair, uint i [[thread_position_in_grid]]) {
    out[i] = pair.rows[0][i] + pair.rows[1][i];
}

kernel void complain(constant long& number, device c10::metal::ErrorMessages* errors) {
    TORCH_REPORT_ERROR(errors, "index ", number, " is wrong");
}
"""


@pytest.fixture(autouse=True)
def installed():
    compat.install()
    yield
    compat.uninstall()


@pytest.fixture(scope="module")
def library():
    return compat.torch.compile_shader(SOURCE)


def scaled(library, x, by):
    assert x.is_mps
    library.scale(out := torch.empty_like(x), x, by)
    return out


def test_a_kernel_runs_over_its_first_tensor(library):
    assert torch.mps.compile_shader is compat.torch.compile_shader
    assert dir(library) == ["add", "bytes", "complain", "scale", "sizes"]
    x = torch.arange(3000.0, device="mps")
    torch.testing.assert_close(scaled(library, x, 0.5), x / 2)
    assert (library.scale.thread_execution_width, library.scale.static_thread_group_memory_length) == (32, 0)


def test_a_tensor_is_its_storage_from_its_offset_on(library):
    x, out = torch.arange(12.0).reshape(3, 4), torch.zeros(6, requires_grad=True)
    library.scale(out[2:5], x[:, 1], 1.0)
    assert out.tolist() == [0, 0, 1, 2, 3, 0]


@pytest.mark.parametrize(
    ("value", "cast", "expected"),
    [
        (-2, None, np.int64(-2)),
        (True, None, np.int64(1)),
        (0.1, None, np.float32(0.1)),
        ((1, 2), None, np.int64([1, 2])),
        ([0.5, 2], None, np.float32([0.5, 2])),
        (3.9, "int32", np.int32(3)),
        ([1, 257], {2: "uint8"}, np.uint8([1, 1])),
        (3, "fp16", np.float16(3)),
        (1.5, "bf16", np.uint16(0x3FC0)),
        (torch.tensor(0.1, dtype=torch.float64), None, np.float32(0.1)),
    ],
)
def test_numbers_go_in_by_their_own_type(library, value, cast, expected):
    out = torch.zeros(expected.nbytes, dtype=torch.uint8, device="mps")
    library.bytes(out, 0, value, 7, arg_casts=cast)
    assert bytes(out.tolist()) == expected.tobytes()


def test_the_default_group(library):
    out = torch.zeros(2, dtype=torch.int32, device="mps")
    for options, size in (
        ({"threads": 24}, [24, 1]),
        ({"threads": (24, 2)}, [1024, 1]),
        ({"threads": [32, 4], "group_size": (16, 2)}, [16, 2]),
    ):
        library.sizes(out, **options)
        assert out.tolist() == size


@pytest.mark.skipif("config.getoption('device') != 'cpu'", reason="arrays on a GPU cannot stand in argument buffers")
def test_a_list_of_tensors_is_their_addresses(library):
    out = torch.zeros(4, device="mps")
    library.add(out, [torch.ones(4, device="mps"), torch.arange(4.0, device="mps")])
    assert out.tolist() == [1, 2, 3, 4]


def test_a_reported_error_is_raised_at_the_next_wait(library):
    library.complain(42, threads=1, error_buf_idx=1)
    with pytest.raises(torch.AcceleratorError, match="index 42 is wrong"):
        torch.mps.synchronize()
    torch.mps.synchronize()


@pytest.mark.parametrize(
    ("last", "options", "error", "message"),
    [
        ("2", {}, RuntimeError, "Unsupported argument type"),
        (np.float32(2), {}, RuntimeError, "Unsupported argument type"),
        ([], {}, RuntimeError, "Empty list/tuple"),
        ([0.5, "2"], {}, RuntimeError, "Unable to cast"),
        (2**63, {}, RuntimeError, "Unable to cast"),
        (torch.ones(1, dtype=torch.float64), {}, TypeError, "float64"),
        (2.0, {"arg_casts": "fp8"}, RuntimeError, "Unsupported cast instruction"),
        (2.0, {"arg_casts": 1}, RuntimeError, "Unexpected caster arg type int"),
        (2.0, {"threads": (1, 1, 1, 1)}, RuntimeError, "vec.size"),
        (2.0, {"threads": -1}, RuntimeError, "Unable to cast"),
        (2.0, {"group_size": (1, 1)}, RuntimeError, "group_size"),
        (2.0, {"group_size": 1025}, ValueError, "Threadgroup size exceeds 1024 limit"),
    ],
)
def test_a_wrong_call(library, last, options, error, message):
    with pytest.raises(error, match=message):
        library.scale(torch.ones(4), torch.ones(4), last, **options)


def test_what_would_go_wrong_on_a_mac_warns(library):
    out, x = torch.ones(2, device="mps"), torch.ones(2, device="mps")
    with pytest.warns(RuntimeWarning, match="'by' is a .*float.*bits of an int64") as caught:
        library.scale(out, x, 2)
    assert caught[0].filename == __file__ and out.max() < 1e-40
    with pytest.raises(RuntimeError, match="Passed CPU tensor to MPS op"):
        library.scale(out, x.cpu(), 2.0)
    with warnings.catch_warnings(action="error"):
        library.scale(out, x, torch.tensor(2.0))
        library.scale(out, x, 0)


def test_a_wrong_source_or_name(library):
    with pytest.raises(SyntaxError, match=r"test_torch_drop_in.py:\d+:\d+: error: .*undeclared") as caught:
        torch.mps.compile_shader("kernel void broken() { undeclared; }")
    assert isinstance(caught.value, metalloid.CompileError)
    with pytest.raises(RuntimeError, match="Failed to create function state object for: absent"):
        library.absent()
    with pytest.raises(RuntimeError, match="Number of threads is undefined"):
        library.complain(1)


def test_findings_point_at_the_python_file(library):
    line = 1 + Path(__file__).read_text().splitlines().index("    out[i] = x[i] * by;")
    with metalloid.checking() as report:
        library.scale(torch.zeros(8)[:4], torch.ones(8), 1.0, threads=8)
        library.scale(torch.zeros(8, device="mps"), torch.empty(8, device="mps"), 1.0)
    found = {(each.kind, each.file, each.line) for each in report.findings}
    kinds = ["out-of-bounds", *["uninitialized-read"] * ("METALLOID_DEVICE" not in os.environ)]
    assert found >= {(kind, __file__, line) for kind in kinds}


def test_a_program_finds_the_device():
    assert torch.backends.mps.is_available() and torch.backends.mps.is_built() and torch.mps.device_count() == 1
    start, end = torch.mps.Event(enable_timing=True), torch.mps.Event(enable_timing=True)
    start.record()
    torch.mps.manual_seed(1)
    first = torch.rand(3, device="mps")
    torch.manual_seed(1)
    assert torch.equal(first, torch.rand(3, device="mps"))
    assert torch.equal(first, torch.rand(3, device="mps", generator=torch.Generator("mps").manual_seed(1)))
    torch.mps.empty_cache()
    end.record()
    assert start.elapsed_time(end) > 0 and isinstance(torch.default_generator, torch.Generator)
    with compat.disabled():
        assert not torch.backends.mps.is_available() and not first.is_mps
        with pytest.raises(RuntimeError):
            torch.ones(1, device="mps")
    assert first.is_mps


def test_tensors_know_where_they_are():
    cpu, array = torch.ones(2, 2), np.ones(2, np.float32)
    mps = cpu.to("mps")
    torch.save({"x": mps}, saved := io.BytesIO())
    with torch.device("mps"):
        by_default = torch.ones(1)
    on_mps = [
        *(mps, mps.T, mps[0], mps @ mps, mps.sum(), mps.half(), mps.max(0).indices, mps.new_zeros(1), by_default),
        *(cpu.to(mps), cpu.type_as(mps), cpu.to(device=mps.device), torch.as_tensor(array, device="mps")),
        *(torch.cat([mps, mps]), torch.tensor([1], device="mps:0"), copy.deepcopy(mps), mps * torch.tensor(2.0)),
        *(torch.load(io.BytesIO(saved.getvalue()))["x"], pickle.loads(pickle.dumps(mps))),
        *(torch.vmap(torch.sin)(mps), torch.ones(1, device=torch.accelerator.current_accelerator())),
        ThreadPoolExecutor().submit(lambda: torch.ones(1, device="mps") + 1).result(),
    ]
    on_cpu = [torch.load(io.BytesIO(saved.getvalue()), map_location="cpu")["x"], pickle.loads(pickle.dumps(cpu))]
    on_cpu += [cpu, mps.cpu(), mps.to("cpu"), mps.to(cpu), torch.ones_like(mps, device="cpu"), cpu.copy_(mps)]
    assert [(each.device, each.is_mps, each.is_cpu) for each in on_mps] == [(torch.device("mps:0"), True, False)] * len(
        on_mps
    )
    assert [each.device.type for each in on_cpu] == ["cpu"] * len(on_cpu)
    assert mps.to("mps") is mps and repr(mps[0].half()) == "tensor([1., 1.], device='mps:0', dtype=torch.float16)"
    for moved in mps.cpu(), cpu.to("mps"), torch.as_tensor(array, device="mps"):
        moved.zero_()
    assert mps.sum() == cpu.sum() == 2 * array.sum() == 4
    with pytest.raises(TypeError, match=r"Use Tensor\.cpu"):
        mps.numpy()
    with pytest.raises(TypeError, match="doesn't support float64"):
        cpu.double().to("mps")


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
def test_modules_follow_their_tensors():
    nn, x = torch.nn, torch.ones(2, 2, 2, device="mps")
    linear = nn.Linear(2, 2).to(x)
    packed = nn.utils.rnn.pack_padded_sequence(x, [2, 1])
    padded, lengths = nn.utils.rnn.pad_packed_sequence(nn.GRU(2, 2).to("mps")(packed)[0])
    on_mps = [linear.weight, packed.data, padded, nn.LazyLinear(2).to("mps")(x), torch.jit.trace(linear, x)(x)]
    assert [each.device.type for each in (*on_mps, lengths)] == ["mps"] * len(on_mps) + ["cpu"]


def test_other_ways_to_name_the_device():
    cpu, mps = torch.ones(1), torch.ones(1, device="mps")
    assert (mps.type(), f"{mps} {mps[0]:.1f}") == ("torch.mps.FloatTensor", "tensor([1.], device='mps:0') 1.0")
    assert cpu.type(mps.type()).is_mps and mps.type(torch.half).is_mps and mps.type(torch.FloatTensor).is_cpu
    generator = torch.Generator("mps")
    assert generator.device.type == "mps" and torch.equal(copy.deepcopy(generator).get_state(), generator.get_state())
    assert torch.ones(1, pin_memory=True).pin_memory().to("mps", non_blocking=True).tolist() == [1]
    if not torch.cuda.is_available():
        index = torch.accelerator.current_device_index()
        assert cpu.to(index).is_mps and torch.nn.Linear(1, 1).to(mps.get_device()).weight.is_mps


def test_a_default_device_outlasts_a_pause():
    def after_a_pause():
        with compat.disabled():
            pass
        return torch.ones(1).device.type

    with torch.device("mps"):
        assert after_a_pause() == "mps"
    torch.set_default_device("mps")
    try:
        assert after_a_pause() == "mps"
    finally:
        torch.set_default_device(None)
    assert after_a_pause() == "cpu" and torch.ones(1, device="mps").is_mps


def test_autocast_narrows_only_what_is_on_mps():
    cpu, mps = torch.ones(2, 2), torch.ones(2, 2, device="mps")
    with torch.autocast("mps", torch.float16):
        assert ((mps @ mps).dtype, (cpu @ cpu).dtype) == (torch.float16, torch.float32)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_a_kernel_runs_where_its_tensors_are(library, monkeypatch):
    monkeypatch.delenv("METALLOID_DEVICE", raising=False)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.arange(1 << 22, device="cuda").float().sqrt()
        library.scale((out := torch.zeros_like(x))[1:-1], x[1:], torch.tensor(2.0))
        assert out.is_cuda and torch.equal(out[1:-1], 2 * x[1:-1]) and out[-1] == 0
    with metalloid.checking() as report:
        library.scale(out[:4], x, 3.0, threads=5)
    assert [each.kind for each in report.findings] == ["out-of-bounds"] and torch.equal(out[:4], 3 * x[:4])


def test_a_model_trains_through_a_kernel(library):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return scaled(library, x, 3.0)

        @staticmethod
        def backward(context, gradient):
            return scaled(library, gradient.contiguous(), 3.0)

    reference = torch.nn.Linear(4, 4)
    model, x = copy.deepcopy(reference).to("mps"), torch.randn(2, 4, requires_grad=True)
    for net, triple, device in (reference, lambda y: 3 * y, "cpu"), (model, Triple.apply, "mps"):
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
        triple(net(x.to(device))).cpu().square().sum().backward()
        optimizer.step()
    assert model.weight.is_mps and model.weight.grad.is_mps and x.grad.is_cpu
    torch.testing.assert_close(model.weight.cpu(), reference.weight)
    on_mps = x.to("mps")
    assert [each.device.type for each in torch.autograd.grad(Triple.apply(on_mps).sum(), [on_mps, x])] == ["mps", "cpu"]


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_hooks_and_checkpoints_know_the_device(library, is_reentrant):
    def block(x):
        return (x * scaled(library, torch.ones(2, device="mps"), 2.0)).exp()

    x = torch.tensor([0.0, 1.0], device="mps", requires_grad=True)
    x.register_hook(lambda gradient: scaled(library, gradient, 3.0))
    torch.utils.checkpoint.checkpoint(block, x, use_reentrant=is_reentrant).sum().backward()
    torch.testing.assert_close(x.grad, 6 * (2 * x).exp())


def test_an_operator_has_a_kernel_for_each_device(library):
    @torch.library.custom_op("drop_in::double", mutates_args=(), device_types="cpu")
    def double(x: torch.Tensor) -> torch.Tensor:
        return -x

    double.register_kernel("mps", lambda x: scaled(library, x, 2.0))
    double.register_fake(torch.empty_like)
    double.register_autograd(lambda _, gradient: double(gradient.contiguous()))
    x = torch.ones(2, device="mps", requires_grad=True)
    (y := torch.compile(lambda x: double(x) + 1)(x)).sum().backward()
    assert y.is_mps and (y.tolist(), x.grad.tolist(), double(torch.ones(2)).tolist()) == ([3, 3], [2, 2], [-1, -1])
