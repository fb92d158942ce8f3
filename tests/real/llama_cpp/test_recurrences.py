"""State-space models, linear attention, and triangular systems. Each result holds its outputs, and then its state."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.real.dispatching import ceiling, round_up
from tests.real.llama_cpp.host import arguments, constants, dispatch
from tests.real.llama_cpp.tensors import assert_close, output, random, tensor
from tests.real.sampling import cases


def assert_recurrence(result, step, state, *sequences, tolerance=1e-5):
    """Sequences are (batch, time, ...). `step` takes the state and one of each, and gives the output and the state."""
    state, outputs = state.values, []
    for values in zip(*(each.values.swapaxes(0, 1) for each in sequences), strict=True):
        y, state = step(state, *values)
        outputs.append(y)
    assert_close(result, np.append(np.stack(outputs, axis=1), state), tolerance)


def outer(a, b):
    return a[..., :, None] * b[..., None, :]


def apply(matrix, vector):
    return (matrix @ vector[..., None])[..., 0]


@pytest.mark.parametrize("variant", cases([], ["", "_4", "_batched", "_batched_4"]))
def test_ssm_convolution(variant):
    rng, batch = np.random.default_rng(1), 16 if "batched" in variant else 1
    x, taps, result = random(rng, 2, 9, 24), random(rng, 9, 4), output(2, 21, 9)
    dispatch(
        *("ssm", f"ssm_conv_f32_f32{variant}", arguments("ssm_conv", result, x, taps), x, taps, result),
        constants=constants("SSM_CONV", {0: batch, 1: False, 2: 4}),
        groups=(9, ceiling(21, batch), 2),
        threads=batch,
    )
    assert_close(result, np.einsum("nctk,ck->ntc", sliding_window_view(x.values, 4, 2), taps.values), 1e-5)


@pytest.mark.parametrize(("name", "tokens"), cases([("ssm_scan_f32", 7)], [("ssm_scan_ssd_mma_f32", 128)]))
def test_ssm_scan(name, tokens):
    rng, heads, width, depth = np.random.default_rng(2), 3, 64, 128
    state, x, dt = (
        random(rng, 2, heads, width, depth),
        random(rng, 2, tokens, heads, width),
        random(rng, 2, tokens, heads),
    )
    a, (b, c) = tensor("f32", -rng.random((heads, 1))), (random(rng, 2, tokens, 1, depth) for _ in range(2))
    result = output(x.data.size + state.data.size)
    sizes = {"d_state": depth, "d_inner": width, "n_head": heads, "n_group": 1, "n_seqs": 2, "K": 1}
    sizes |= {"n_seq_tokens": tokens, "n_seq_tokens_total": tokens, "s_off": x.data.nbytes}
    steps = {"ns12": heads * width, "ns21": heads, "ns42": depth, "ns52": depth}
    sources = (state, x, dt, a, b, c, tensor("i32", [0, 1]))
    dispatch(
        *("ssm", name, arguments("ssm_scan", result, *sources, **sizes, **steps), *sources, result),
        groups=(1 if "mma" in name else width, heads, 2),
        threads=128,
        memory=4 * (3 * 64 + 64 * 64 + 4 * 8 * 64 + 4 * 128) if "mma" in name else 4 * 4 * (32 + 2),
    )

    def step(state, x, dt, b, c):
        dt = np.logaddexp(0, dt)[..., None]
        state = state * np.exp(dt * a.values)[..., None] + outer(x * dt, b)
        return apply(state, c), state

    assert_recurrence(result, step, state, x, dt, b, c, tolerance=1e-4)


@pytest.mark.exhaustive
def test_rwkv6():
    rng, shape = np.random.default_rng(3), (2, 5, 3, 64)
    (k, v, r), decay = (random(rng, *shape) for _ in range(3)), tensor("f32", rng.random(shape))
    bonus, state = random(rng, 3, 64), random(rng, 2, 3, 64, 64)
    result = output(k.data.size + state.data.size)
    dispatch("wkv", "rwkv_wkv6_f32", k, v, r, bonus, decay, state, result, 2, 10, 192, 3, groups=6, threads=64)

    def step(state, k, v, r, decay):
        return apply((outer(bonus.values * k, v) + state).swapaxes(2, 3), r), state * decay[..., None] + outer(k, v)

    assert_recurrence(result, step, state, k, v, r, decay)


@pytest.mark.exhaustive
def test_rwkv7():
    rng = np.random.default_rng(4)
    sequences, state = [random(rng, 2, 5, 3, 64) for _ in range(6)], random(rng, 2, 3, 64, 64)
    result = output(sequences[0].data.size + state.data.size)
    dispatch("wkv", "rwkv_wkv7_f32", *sequences, state, result, 2, 10, 192, 3, groups=6, threads=64)

    def step(state, r, w, k, v, a, b):
        state = state * w[..., None, :] + outer(v, k) + outer(apply(state, a), b)
        return apply(state, r), state

    assert_recurrence(result, step, state, *sequences)


@pytest.mark.parametrize(("size", "gates"), cases([], [(32, 1), (128, 128)]))
def test_gated_delta_net(size, gates):
    rng, rows = np.random.default_rng(size), size // 32
    q, k, v = (tensor("f32", rng.standard_normal((2, 6, 3, size)) / size**0.5) for _ in range(3))
    gate, beta = tensor("f32", -rng.random((2, 6, 3, gates))), tensor("f32", rng.random((2, 6, 3, 1)))
    state = random(rng, 2, 3, size, size)
    result = output(v.data.size + state.data.size)
    dispatch(
        *("gated_delta_net", f"gated_delta_net_f32_{rows}"),
        arguments("gated_delta_net", result, q, k, v, ns02=3 * size, ns12=3 * size, ns22=3 * size),
        *(q, k, v, gate, beta, state, result, result),
        constants=constants("GATED_DELTA_NET", {0: size, 1: gates, 2: 1}),
        groups=(32, 3, 2),
        threads=(32, rows),
    )

    def step(state, q, k, v, gate, beta):
        state = state * np.exp(gate)[..., None, :]
        state = state + outer((v - apply(state, k)) * beta, k)
        return apply(state, q) / size**0.5, state

    assert_recurrence(result, step, state, q, k, v, gate, beta)


@pytest.mark.exhaustive
def test_triangular_solve():
    rng, size, columns = np.random.default_rng(5), 45, 11
    lower = tensor("f32", np.tril(rng.standard_normal((2, size, size))) + 8 * np.eye(size))
    right, result = random(rng, 2, size, columns), output(2, size, columns)
    dispatch(
        *("solve_tri", "solve_tri_f32", arguments("solve_tri", result, lower, right), lower, right, result),
        constants=constants("SOLVE_TRI", {0: 8, 1: size, 2: columns}),
        groups=(ceiling(columns, 8), 2),
        threads=(32, 8),
        memory=4 * 8 * round_up(size, 32),
    )
    assert_close(result, np.linalg.solve(lower.values, right.values), 1e-5)
