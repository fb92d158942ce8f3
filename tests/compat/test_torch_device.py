"""To PyTorch's dispatcher, "mps" is a device like any other."""

import os
import subprocess
import sys

import numpy as np
import pytest

import metalloid
from metalloid import compat

torch = pytest.importorskip("torch")
F = torch.nn.functional

TWICE = (
    "kernel void twice(device float* y, const device float* x, uint i [[thread_position_in_grid]]) { y[i] = 2 * x[i]; }"
)

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning", "ignore:Warning only once")


@pytest.fixture(autouse=True)
def installed():
    compat.install()
    yield
    compat.uninstall()


def on_mps(*shape, dtype=torch.float32):
    return (torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape))) + 0.25).to("mps", dtype)


def test_the_body_of_a_custom_op_is_on_the_device():
    @torch.library.custom_op("device::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        if not x.is_mps:
            return -x
        torch.mps.compile_shader(TWICE).twice(y := torch.empty(x.shape, device="mps"), x)
        return y

    assert (twice(torch.ones(1, device="mps")).item(), twice(torch.ones(1)).item()) == (2, -1)


def test_an_operator_with_only_cpu_code_does_not_pass_for_a_kernel(monkeypatch):
    monkeypatch.delenv("PYTORCH_ENABLE_MPS_FALLBACK", raising=False)
    with torch.library._scoped_library("device", "FRAGMENT") as library:
        library.define("where(Tensor x) -> Tensor")
        library.impl("where", lambda x: x * x.is_cpu, "CPU")
        with pytest.raises(NotImplementedError, match=r"'device::where' is not currently implemented for the MPS"):
            torch.ops.device.where(torch.ones(1, device="mps"))
        monkeypatch.setenv("PYTORCH_ENABLE_MPS_FALLBACK", "1")
        assert repr(torch.ops.device.where(torch.ones(1, device="mps"))) == "tensor([1.], device='mps:0')"


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("copy_", lambda x: torch.empty_like(x).copy_(x)),
        ("_to_copy", lambda x: x.half()),
        ("mm", lambda x: x @ x),
        ("linear", lambda x: F.linear(x, x, x[0])),
        ("convolution", lambda x: F.conv1d(x[None], x[..., None])),
    ],
)
def test_an_override_hears_only_mps_and_may_hand_the_call_on(name, call):
    heard, operator = [], getattr(torch.ops.aten, name).default

    def override(keys, *arguments, **keywords):
        heard.append(name)
        return operator.redispatch(keys.remove(torch._C.DispatchKey.MPS), *arguments, **keywords)

    x = on_mps(3, 3).requires_grad_()
    plain = x.detach().cpu().requires_grad_()
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(name, override, "MPS", with_keyset=True)
        (expected := call(plain)).sum().backward()
        assert not heard
        (result := call(x)).sum().backward()
        assert heard and result.is_mps
    torch.testing.assert_close([result.cpu(), x.grad.cpu()], [expected, plain.grad])


def test_a_plug_in_of_pytorch_finds_the_device_while_it_is_loaded(tmp_path):
    (tmp_path / "plug.py").write_text("import torch\nx = torch.ones(1, device='mps')\ndef load(): print(x + 1)")
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[torch.backends]\nplug = plug:load\n")
    program = "import os, torch; print(os.environ.get('TORCH_DEVICE_BACKEND_AUTOLOAD'))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(tmp_path)])}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "tensor([2.], device='mps:0')\nNone\n", done.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mps, cpu: mps + cpu, "at least two devices, mps:0 and cpu"),
        (lambda mps, cpu: cpu @ mps, "at least two devices"),
        (lambda mps, cpu: torch.cat([cpu, mps]), "at least two devices"),
        (lambda mps, cpu: cpu[0].add_(mps[0]), "at least two devices"),
        (lambda mps, cpu: cpu[mps.long()], "indices should be either on cpu"),
        (lambda mps, cpu: mps.normal_(generator=torch.Generator()), "Expected a 'mps' device type for generator"),
    ],
)
def test_devices_do_not_mix(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.zeros(2, device="mps"), torch.zeros(2))


def test_numbers_and_indices_may_be_on_the_cpu():
    x = torch.arange(4.0, device="mps")
    x[torch.tensor([0])] = torch.tensor(7.0)
    assert (torch.tensor(2.0) * x[torch.tensor([0, 3])]).tolist() == [14, 6]


def test_what_an_operator_does_to_its_arguments_is_kept():
    x, out = torch.arange(6.0, device="mps"), torch.empty(0, device="mps")
    view = x[1:3]
    assert torch.add(x, 1, out=out) is out and out.tolist() == [1, 2, 3, 4, 5, 6]
    x.resize_(1000)[1] = 9
    assert view.tolist() == [9, 2] and out.set_(view).data_ptr() == view.data_ptr()
    with pytest.raises(RuntimeError, match="single memory location"):
        x[:4].add_(x[1:5])
    assert torch.complex(view, view).conj().clone().imag.tolist() == [-9, -2]


@pytest.mark.parametrize("size", [1, 100_000])
def test_arithmetic_takes_denormals_for_zero_as_kernels_do(size):
    x = torch.full((size,), 1e-40)
    assert not (x.to("mps") * 2).cpu().any() and x.to("mps").clone().cpu().all() and (x * 2).all()


def test_a_storage_may_be_resized():
    storage = torch.arange(4, dtype=torch.uint8, device="mps").untyped_storage()
    assert storage.resize_(2).nbytes() == 2 and storage.resize_(99).cpu().tolist()[:2] == [0, 1]


@pytest.mark.filterwarnings("ignore:Sparse invariant")
def test_sparse_tensors():
    x, table = torch.eye(2), torch.nn.Embedding(2, 2, sparse=True).to("mps")
    table(torch.tensor([1, 1], device="mps")).sum().backward()
    torch.optim.SGD(table.parameters(), lr=1).step()
    moved, made = x.to_sparse().to("mps"), x.to("mps").to_sparse()
    results = [table.weight.grad.coalesce().to_dense(), (moved + made * made).to_dense(), made @ x.to("mps")]
    assert [each.tolist() for each in results] == [[[0, 0], [2, 2]], (2 * x).tolist(), x.tolist()]
    assert all(each.is_mps for each in (*results, made, made.values())) and made.cpu().to_dense().equal(x)


def test_memory_is_counted():
    before = torch.mps.current_allocated_memory()
    x = torch.empty(1000, device="mps")
    assert torch.mps.current_allocated_memory() - before == x.nbytes


def test_no_kernel_for_mps_runs_while_the_drop_ins_are_off():
    with torch.library._scoped_library("device", "FRAGMENT") as library:
        library.define("which(Tensor x) -> str")
        for key in "CPU", "MPS":
            library.impl("which", lambda _, key=key: key, key)
        x = torch.nn.Parameter(torch.ones(2, device="mps"))
        x.sum().backward()
        with compat.disabled():
            assert torch.ops.device.which(x) == "CPU" and (x + x.grad + torch.ones(2)).tolist() == [3, 3]
            view = x.detach()[1:]
        assert [torch.ops.device.which(each) for each in (x, x.grad, view)] == ["MPS"] * 3


@pytest.mark.skipif("config.getoption('device') != 'cpu'", reason="NumPy takes only the CPU's memory")
def test_the_plain_api_and_numpy_take_its_memory():
    x, y = torch.ones(2, device="mps"), torch.zeros(2, device="mps")
    metalloid.compile(TWICE).kernel("twice")(y, x, grid=2)
    assert np.from_dlpack(y).tolist() == [2, 2]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_layers_that_have_code_of_their_own_on_a_mac(mode):
    nn, x = torch.nn, on_mps(2, 4, 4)
    mask = torch.ones(4, 4, dtype=torch.bool).tril()
    layers = nn.LSTM(4, 4), nn.Conv1d(4, 4, 3), nn.RMSNorm(4), nn.TransformerEncoderLayer(4, 2, 8).eval()
    with mode():
        for layer in layers:
            expected = layer(x.cpu())[0]
            torch.testing.assert_close(layer.to("mps")(x)[0].cpu(), expected)
        attended = F.scaled_dot_product_attention(x, x, x, mask.to("mps"))
        torch.testing.assert_close(attended.cpu(), F.scaled_dot_product_attention(*[x.cpu()] * 3, mask))


def gradient(function, x):
    return torch.autograd.grad(function(x := x.detach().requires_grad_()).sum(), x)[0]


LONG_SUMS = {
    "sum": lambda x: x.sum(0),
    "prod": lambda x: (1 + ((x > 0.75) * 2 - 1) / 128).to(x.dtype)[:, 0].prod(),
    "cumsum": lambda x: x.cumsum(0),
    "softmax": lambda x: x.softmax(0),
    "norm": lambda x: x.norm(dim=0),
    "var": lambda x: x.var(0),
    "matmul": lambda x: x.T @ x,
    "addbmm": lambda x: torch.addbmm(x[0, :1], x[:, None], x[..., None]),
    "cdist": lambda x: torch.cdist(x.T, x.T.flip(1), p=1),
    "pooling": lambda x: F.adaptive_avg_pool3d(x.view(1, 16, 32, 32), 2),
    "transposed convolution": lambda x: F.conv_transpose1d(x.T[:1, None], x.T[:1, None, :999]),
    "index_add": lambda x: x[:1].index_add(0, x[:, 0].long() * 0, x),
    "embedding's gradient": lambda x: gradient(lambda table: F.embedding(x.long(), table), x),
    "layer norm's gradient": lambda x: gradient(lambda bias: F.layer_norm(x, (4,), x[0], bias), x[0]),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", LONG_SUMS)
def test_narrow_floats_are_rounded_once(name, dtype):
    x = on_mps(4096, 4, dtype=dtype)
    result, expected = LONG_SUMS[name](x), LONG_SUMS[name](x.cpu().double())
    assert result.dtype == dtype
    torch.testing.assert_close(result.cpu().double(), expected, rtol=torch.finfo(dtype).eps, atol=1e-7)


def test_compile_runs_the_metal_that_inductor_writes(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    library = torch.mps.compile_shader(TWICE)

    def function(x):
        library.twice(y := torch.empty_like(x), x)
        return (y.T.sin() + 1).softmax(-1)

    x = on_mps(40, 5)
    with metalloid.checking() as report:
        result = torch.compile(function)(x)
    assert report.dispatches >= 2 and not report.findings
    torch.testing.assert_close(result.cpu(), ((2 * x.cpu()).T.sin() + 1).softmax(-1))


def test_a_kernel_that_a_trace_would_leave_out_warns():
    def function(x):
        torch.mps.compile_shader(TWICE).twice(y := torch.zeros_like(x), x)
        return y

    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.warns(RuntimeWarning, match="kernel 'twice': it is called while PyTorch traces"):
        make_fx(function, tracing_mode="fake")(on_mps(2))


DOUBTS = """
kernel void floats(device float* y, const device float* x, constant long& n, uint i [[thread_position_in_grid]]) {
    y[i] = x[i];
}
kernel void ints(device float* y, const device int* x, uint i [[thread_position_in_grid]]) { y[i] = x[i]; }
kernel void words(device float* y, const device uint* x, uint i [[thread_position_in_grid]]) { y[i] = x[i]; }
"""


@pytest.mark.parametrize(
    ("kernel", "make", "number", "message"),
    [
        ("floats", lambda x: x.half(), 1, "'x' is a const device float*, but its tensor holds float16"),
        ("floats", lambda x: x.int(), 1, "holds int32"),
        ("ints", lambda x: x.long(), 1, "holds int64"),
        ("floats", lambda x: x.T, 1, "has shape (6, 4) and strides (1, 6), of which the kernel is not told"),
        ("floats", lambda x: x[:, ::2], 1, "strides (6, 2)"),
        ("floats", lambda x: x[0].expand(4, 6), 1, "strides (0, 1)"),
        ("floats", lambda x: x.T, 6, None),
        ("floats", lambda x: x[1:], 1, None),
        ("floats", lambda x: x.view(torch.uint8), 1, None),
        ("floats", lambda x: x.cfloat(), 1, None),
        ("words", lambda x: x.half(), 1, None),
    ],
)
def test_the_checker_doubts_a_tensor_that_the_kernel_cannot_mean(kernel, make, number, message):
    run = getattr(torch.mps.compile_shader(DOUBTS), kernel)
    with metalloid.checking() as report:
        run(torch.zeros(2, device="mps"), make(on_mps(4, 6)), number)
    found = [(each.kind, each.severity, each.file) for each in report.findings]
    assert found == [("mismatched-tensor", "warning", __file__)] * bool(message)
    assert not message or message in report.findings[0].message
