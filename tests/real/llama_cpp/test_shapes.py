"""Operations that move values without arithmetic, or make them from nothing."""

import numpy as np
import pytest

from tests.real.dispatching import ceiling
from tests.real.llama_cpp.host import arguments, constants, dispatch
from tests.real.llama_cpp.tensors import assert_close, block_size, output, random, tensor

pytestmark = pytest.mark.exhaustive


def check(file, name, struct, sources, expected, type="f32", flags=None, **fields):
    """For the kernels that give each row of the result a threadgroup."""
    result = output(*expected.shape, type=type)
    args = arguments(struct, result, *sources, **fields)
    dispatch(file, name, args, *sources, result, groups=result.ne[1:], threads=32, constants=flags)
    assert_close(result, expected, 0)


def sample(*shape, type="f32"):
    return random(np.random.default_rng(shape), *shape, type=type)


@pytest.mark.parametrize("axis", range(4))
def test_concat(axis):
    a, b = sample(2, 3, 4, 50), sample(*np.where(np.arange(4) == axis, 5, (2, 3, 4, 50)))
    check("quantize", "concat_f32", "concat", (a, b), np.concatenate([a.values, b.values], axis), dim=3 - axis, nc0=1)


def test_concat_of_blocks():
    a, b = sample(3, 64, type="q5_0"), sample(3, 96, type="q5_0")
    result = output(3, 160, type="q5_0")
    args = arguments("concat", result, a, b, ne00=2, ne10=3, ne0=5, nc0=1)
    dispatch("quantize", "concat_q5_0", args, a, b, result, groups=3, threads=32)
    np.testing.assert_array_equal(result.data, np.hstack([a.data, b.data]))


def test_repeat():
    x = sample(2, 1, 4, 21, type="f16")
    check("binbcast", "repeat_f16", "repeat", (x,), np.tile(x.values, (2, 3, 1, 3)), type="f16")


def test_roll():
    x = sample(2, 3, 4, 50)
    check("misc", "roll_f32", "roll", (x,), np.roll(x.values, (1, -2, 3, -17), range(4)), s0=-17, s1=3, s2=-2, s3=1)


@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_pad(mode):
    x, flags = sample(2, 3, 4, 50), constants("PAD", {0: mode == "wrap"})
    expected = np.pad(x.values, [(1, 0), (0, 2), (2, 1), (7, 9)], mode)
    check("misc", "pad_f32", "pad", (x,), expected, flags=flags, lp0=7, lp1=2, lp3=1)


def test_pad_by_reflection():
    x = sample(3, 50)
    expected = np.pad(x.values, [(0, 0), (7, 9)], "reflect")
    check("misc", "pad_reflect_1d_f32", "pad_reflect_1d", (x,), expected, p0=7, p1=9)


def test_diagonal():
    x = sample(2, 1, 40)
    check("misc", "diag_f32", "diag", (x,), x.values * np.eye(40))


@pytest.mark.parametrize(("kind", "keep", "offset"), [(0, np.triu, 0), (3, np.tril, -1)])
def test_triangle(kind, keep, offset):
    x = sample(2, 40, 40, type="bf16")
    check("tri", f"tri_bf16_{kind}", "tri", (x,), keep(x.values, offset), type="bf16")


def test_arange():
    check("misc", "arange_f32", "arange", (), np.arange(-3, 20, 0.25), start=-3, step=0.25)


def test_timestep_embedding():
    steps, result = tensor("f32", [0, 1, 17.5]), output(3, 101)
    args = arguments("timestep_embedding", result, dim=101, max_period=10000)
    dispatch("misc", "timestep_embedding_f32", args, steps, result, groups=3, threads=50)
    angles = steps.values[:, None] * 10000 ** (-np.arange(50) / 50)
    assert_close(result, np.hstack([np.cos(angles), np.sin(angles), np.zeros((3, 1))]), 1e-5)


@pytest.mark.parametrize(("type", "index_type"), [("f16", "i64"), ("bf16", "i32"), ("q4_0", "i64"), ("tq2_0", "i32")])
def test_set_rows(type, index_type):
    table, x, indices = sample(11, 256, type=type), sample(5, 256), tensor(index_type, [9, 0, 4, 3, 10])
    expected = table.data.copy()
    expected[indices.data] = tensor(type, x.data).data
    args = arguments("set_rows", table, x, indices, nk0=256 // block_size(type)[0])
    name, buffers = f"set_rows_f32_{index_type}_{type}", (x, indices, table.data.view(np.uint8))
    dispatch("quantize", name, args, *buffers, groups=ceiling(5, 4), threads=(32, 4))
    np.testing.assert_array_equal(table.data, expected)


def test_count_equal():
    a, b = (tensor("i32", np.random.default_rng(seed).integers(0, 3, (2, 5, 333))) for seed in (1, 2))
    count = output(1, type="i64")
    dispatch("misc", "memset_i64", arguments("memset", None, val=0), count, groups=1, threads=1)
    dispatch(
        *("misc", "count_equal_i32", arguments("count_equal", None, a, b), a, b, count.data.view(np.int32)),
        constants=constants("COUNT_EQUAL", {0: 4}),
        groups=a.ne[1:],
        threads=128,
        memory=128,
    )
    assert count.data[0] == (a.data == b.data).sum()
