import functools

import numpy as np
import pytest

from tests.real.llama_cpp import rows
from tests.real.llama_cpp.host import arguments, constants, dispatch
from tests.real.llama_cpp.tensors import QUANTISED_TYPES, assert_close, output, random, tensor
from tests.real.sampling import cases


@pytest.mark.parametrize("shape", [(2, 3, 5, 64), (1, 1, 3, 4096), (1, 1, 2, 5120), (1, 2, 3, 1027), (1, 1, 4, 7)])
def test_rms_norm(shape):
    x = random(np.random.default_rng(shape), *shape)
    expected = x.values / np.sqrt((x.values**2).mean(axis=-1, keepdims=True) + 1e-3)
    assert_close(rows.norm("rms_norm", x, epsilon=1e-3), expected, 1e-6)


@pytest.mark.parametrize(("kind", "length"), cases([("rms_norm", 576)], [("norm", 576), ("norm", 333)]))
def test_norm_with_gain_and_bias(kind, length):
    rng = np.random.default_rng(length)
    x, gain, bias = random(rng, 2, 3, 5, length), random(rng, length), random(rng, 3, 1, length)
    centred = x.values - x.values.mean(axis=-1, keepdims=True) * (kind == "norm")
    expected = centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + 1e-5) * gain.values + bias.values
    assert_close(rows.norm(kind, x, gain, bias, epsilon=1e-5), expected, 1e-6)


@pytest.mark.exhaustive
@pytest.mark.parametrize("length", [5, 200, 2051])
@pytest.mark.parametrize(("operation", "reference"), [("sum_rows", np.sum), ("mean", np.mean)])
def test_reduce(operation, reference, length):
    x = random(np.random.default_rng(length), 2, 3, 4, length)
    assert_close(rows.reduce(operation, x), reference(x.values, axis=-1, keepdims=True), 1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("length", [7, 1000, 5000])
def test_cumulative_sum(length):
    x = random(np.random.default_rng(length), 2, 3, length)
    assert_close(rows.cumulative_sum(x), x.values.cumsum(axis=-1), 1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(20, 9), (2, 4001)])
def test_argmax(shape):
    x = random(np.random.default_rng(shape), *shape)
    np.testing.assert_array_equal(rows.argmax(x).data, x.values.argmax(axis=-1))


@pytest.mark.parametrize(("order", "length"), cases([("desc", 3000)], [("asc", 50), ("asc", 1025)]))
def test_argsort(order, length):
    x = tensor("f32", np.random.default_rng(length).permutation(6 * length).reshape(2, 3, length))
    expected = np.argsort(x.values if order == "asc" else -x.values)
    np.testing.assert_array_equal(rows.argsort(x, order).data, expected)


@pytest.mark.parametrize(("style", "type"), cases([("neox", "f32")], [("norm", "f32"), ("norm", "f16")]))
def test_rope(style, type):
    x, positions = random(np.random.default_rng(1), 5, 3, 80, type=type), tensor("i32", [0, 1, 7, 30, 100])
    first, second = (
        (np.s_[..., 0:64:2], np.s_[..., 1:64:2]) if style == "norm" else (np.s_[..., :32], np.s_[..., 32:64])
    )
    expected = x.values
    turned = (expected[first] + 1j * expected[second]) * np.exp(
        1j * positions.values[:, None, None] * 10000 ** (-np.arange(32) / 32)
    )
    expected[first], expected[second] = turned.real, turned.imag
    assert_close(rows.rope(style, x, positions, 64, 10000), expected, 1e-3 if type == "f16" else 1e-4)


@pytest.mark.parametrize("type", cases(["q5_K"], ["f32", "f16", "bf16", *QUANTISED_TYPES]))
def test_get_rows(type):
    table, indices = random(np.random.default_rng(2), 11, 768, type=type), tensor("i32", [10, 0, 3, 3, 7])
    # Some types are scaled in half.
    assert_close(rows.get_rows(table, indices), table.values[indices.data], 1e-3 if type in QUANTISED_TYPES else 0)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("style", "rotated", "sections"), [("multi", 64, (8, 10, 10, 4)), ("vision", 32, (16, 16))])
def test_rope_with_several_positions(style, rotated, sections):
    rng = np.random.default_rng(3)
    x, positions = random(rng, 5, 3, 64), tensor("i32", rng.integers(0, 50, (4, 5)))
    steps = np.arange(32) / 32 if style == "multi" else np.arange(32) % 16 / 16
    angles = positions.values[np.repeat(range(len(sections)), sections)].T * 10000**-steps
    turned = (x.values[..., :32] + 1j * x.values[..., 32:]) * np.exp(1j * angles[:, None])
    result = rows.rope(style, x, positions, rotated, 10000, **{f"sect_{i}": each for i, each in enumerate(sections)})
    assert_close(result, np.concatenate([turned.real, turned.imag], axis=-1), 1e-4)


@pytest.mark.exhaustive
def test_l2_norm():
    x, result = random(np.random.default_rng(4), 2, 3, 333), output(2, 3, 333)
    args = arguments("l2_norm", result, x, eps=1e-6)
    dispatch("norm", "l2_norm_f32_f32", args, x, result, groups=x.ne[1:], threads=256, memory=128)
    assert_close(result, x.values / np.linalg.norm(x.values, axis=-1, keepdims=True), 1e-6)


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_flat", [True, False])
def test_group_norm(is_flat):
    x, result = random(np.random.default_rng(5), 2, 6, 7, 30), output(2, 6, 7, 30)
    dispatch(
        *("norm", "group_norm_f32", arguments("group_norm", result, x, ngrp=3, eps=1e-5), x, result),
        constants=constants("GROUP_NORM", {0: is_flat}),
        groups=(3, 1, 2),
        threads=32,
        memory=128,
    )
    groups = x.values.reshape(6, -1)
    expected = (groups - groups.mean(axis=1, keepdims=True)) / np.sqrt(groups.var(axis=1, keepdims=True) + 1e-5)
    assert_close(result, expected.reshape(x.data.shape), 1e-6)


@pytest.mark.exhaustive
def test_sum():
    x, result = random(np.random.default_rng(6), 5000), output(1)
    dispatch("reduce", "op_sum_f32", arguments("sum", None, np=5000), x, result, groups=1, threads=1024, memory=128)
    assert_close(result, x.values.sum(keepdims=True), 1e-5)


@pytest.mark.exhaustive
def test_argmax_in_parts():
    x, parts, result = random(np.random.default_rng(7), 3, 20001), output(2, 3, 5), output(3, type="i32")
    args = arguments("argmax", None, x, npart=5)
    dispatch("misc", "argmax_part_f32", args, x, parts, groups=(5, 3), threads=256, memory=256)
    dispatch("misc", "argmax_final_f32", args, parts, result, groups=3, threads=32, memory=256)
    np.testing.assert_array_equal(result.data, x.values.argmax(axis=-1))


@pytest.mark.exhaustive
@pytest.mark.parametrize(("type", "length", "groups", "threads"), [("f32", 128, 3, 64), ("f16", 2048, 5, 256)])
def test_walsh_hadamard_transform(type, length, groups, threads):
    x, result = random(np.random.default_rng(8), 5, length, type=type), output(5, length)
    args = arguments("fwht", None, nrows=5)
    dispatch("misc", f"fwht_{type}_{length}", args, x, result, groups=groups, threads=threads)
    matrix = functools.reduce(np.kron, [np.array([[1, 1], [1, -1]]) / 2**0.5] * (length.bit_length() - 1))
    assert_close(result, x.values @ matrix, 1e-5)
