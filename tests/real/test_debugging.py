"""The debugger's values and origins in real kernels, against NumPy's intermediates."""

import numpy as np
import pytest

import metalloid
from tests.debug.tracing import history, replayed
from tests.real.llama_cpp import attention
from tests.real.llama_cpp.tensors import random

pytestmark = pytest.mark.checks_itself


def test_flash_attention():
    rng = np.random.default_rng(0)
    q, k, v = random(rng, 1, 1, 24, 64), random(rng, 1, 1, 128, 64, type="f16"), random(rng, 1, 1, 128, 64, type="f16")
    with metalloid.tracing() as traces:
        attention.flash_attention(q, k, v, scale=0.125)
    (trace,), close = traces, lambda seen, expected: np.testing.assert_allclose(seen, expected, rtol=1e-4, atol=1e-4)
    products = q.values[0, 0].astype(np.float16).astype(np.float64) @ k.values[0, 0].T
    steps = [each for each in trace.thread((32 + 5, 1, 0)) if each.function.startswith("kernel_flash_attn_ext_impl")]

    # The second SIMD-group of the second threadgroup takes two rows, and the keys in two chunks.
    scores = 0.125 * products[[9, 13]].reshape(2, 2, 64)
    maxima = np.maximum.accumulate(scores.max(2), 1)
    weights = np.exp(scores - maxima[..., None])
    close(history(steps, "s2")[::2], scores[..., 10:12].swapaxes(0, 1).reshape(4, 2))
    close(history(steps, "vs2"), weights[..., 10:12].swapaxes(0, 1).reshape(4, 2))
    close(history(steps, "M")[-1], maxima[:, 1])
    close(history(steps, "S")[-1], np.exp(scores - maxima[:, 1, None, None]).sum((1, 2)))
    stored = next(each for each in steps if each.source.startswith("simdgroup_store(mqk"))
    close(stored.variables["mqk"], products[8:16, 8:16])

    inputs = trace.origin("dst", 9 * 64 + 3).inputs
    elements = {
        name: np.unique(np.array(inputs[name]) * trace.before(name).itemsize // size)
        for name, size in zip("qkv", (4, 2, 2), strict=True)
    }
    assert [elements[name].tolist() for name in "qkv"] == [[*range(576, 640)], [*range(8192)], [*range(3, 8192, 64)]]
    assert replayed(trace, "dst") == trace.after("dst").tobytes()


@pytest.mark.exhaustive
def test_steel_gemm():
    from tests.real.mlx_metal import host, test_mlx_products

    with metalloid.tracing() as traces:
        test_mlx_products.test_steel_gemm("float", (32, 32, 16, 2, 2), (32, 64, 48), (False, False), False)
    (trace,), (a, b) = (
        traces,
        (host.to_numpy(each)[0] for each in (host.random(2, 32, 48), host.random(2, 48, 64, seed=1))),
    )
    sums = [each.values["D"] for each in trace.thread(0) if each.source.startswith("simdgroup_multiply_accumulate")]
    corner = [a[:8, :depth].astype(np.float64) @ b[:depth, :8] for depth in range(8, 49, 8)]
    np.testing.assert_allclose(sums[::4], corner, atol=1e-4)
    memory = [each.memory for each in trace.barriers() if each.memory["As"].any()]
    assert (memory[0]["As"].reshape(32, -1)[:, :16] == a[:, :16]).all()
    assert trace.origin("D", (0, 5, 40)).inputs == {"A": [*range(5 * 48, 6 * 48)], "B": [*range(40, 48 * 64, 64)]}
    assert replayed(trace, "D") == trace.after("D").tobytes()
