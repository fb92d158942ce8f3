"""Convolution, pooling and resampling, on (batch, channel, *position)."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.real.dispatching import ceiling
from tests.real.llama_cpp.host import arguments, constants, dispatch, dispatch_flat
from tests.real.llama_cpp.tensors import assert_close, output, random
from tests.real.sampling import cases

STRIDE, PADDING, DILATION = 2, 1, 2


def sample(*shape, type="f32"):
    return random(np.random.default_rng(shape), *shape, type=type)


def windows(x, size, dilation=DILATION, fill=0.0):
    """Gives (batch, channel, *position, *offset in the window)."""
    rank = len(size)
    padded = np.pad(x.values, [(0, 0)] * 2 + [(PADDING, PADDING)] * rank, constant_values=fill)
    view = sliding_window_view(padded, [(each - 1) * dilation + 1 for each in size], range(2, 2 + rank))
    return view[..., *[np.s_[::STRIDE]] * rank, *[np.s_[::dilation]] * rank]


def geometry(rank, **tensors):
    """Fields such as `s0` and `IW`."""
    steps = {
        f"{key}{axis}": step
        for key, step in zip("spd", (STRIDE, PADDING, DILATION), strict=True)
        for axis in range(rank)
    }
    return steps | {f"{key}{'WHD'[axis]}": x.ne[axis] for key, x in tensors.items() for axis in range(rank)}


@pytest.mark.parametrize("name", cases(["conv_2d_mm_f16_f32_64x32"], ["conv_2d_mm_f32_f32_32x64", "conv_2d_f16_f32"]))
def test_convolution(name):
    x, weights = sample(2, 9, 13, 16), sample(40, 9, 3, 2, type="f16" if "f16" in name else "f32")
    expected = np.einsum("nchwij,ocij->nohw", windows(x, (3, 2)), weights.values)
    result, size = output(*expected.shape), expected.size
    args = arguments("conv_2d", result, weights, x, N=2, IC=9, OC=40, nk=32, **geometry(2, I=x, K=weights, O=result))
    if "mm" in name:
        partial, (channels, pixels) = output(2, size), map(int, name[-5:].split("x"))
        groups = (ceiling(size // 40, pixels), ceiling(40, channels), 2)
        dispatch("conv", name, args, weights, x, partial, groups=groups, threads=128, memory=8192)
        args = arguments("conv_2d_reduce", None, ne=size, nsplit=2)
        dispatch_flat("conv", "conv_2d_mm_reduce", args, partial, result, count=size)
    else:
        dispatch_flat("conv", name, args, weights, x, result, count=size)
    assert_close(result, expected, 2e-3 if "mm" in name else 1e-5)


@pytest.mark.parametrize("is_tiled", cases([], [False, True]))
def test_depthwise_convolution(is_tiled):
    x, weights = sample(2, 9, 13, 16), sample(9, 3, 2, type="f16")
    expected = np.einsum("nchwij,cij->nchw", windows(x, (3, 2)), weights.values)
    result = output(*expected.shape)
    args = arguments("conv_2d_dw", result, weights, x, N=2, C=9, **geometry(2, I=x, K=weights, O=result))
    groups = (1, result.ne[1], 2 * result.ne[0 if is_tiled else 2])
    dispatch("conv", f"conv_2d_dw{'_tiled' * is_tiled}_f16_f32", args, weights, x, result, groups=groups, threads=32)
    assert_close(result, expected, 1e-5)


@pytest.mark.exhaustive
def test_convolution_in_three_dimensions():
    x, weights = sample(2, 3, 7, 8, 9), sample(4, 3, 2, 3, 2)
    expected = np.einsum("ncdhwkij,ockij->nodhw", windows(x, (2, 3, 2)), weights.values)
    x, weights, result = x.merged(), weights.merged(), output(8, *expected.shape[2:])
    args = arguments("conv_3d", result, weights, x, N=2, IC=3, OC=4, **geometry(3, I=x, K=weights, O=result))
    groups = (ceiling(math.prod(result.ne[:3]), 32), 4, 2)
    dispatch("conv", "conv_3d_f32_f32", args, weights, x, result, groups=groups, threads=32)
    assert_close(result, expected.reshape(result.data.shape), 1e-5)


@pytest.mark.parametrize("is_extended", cases([], [False, True]))
def test_im2col(is_extended):
    x = sample(3, 4, 9, 8)
    expected = windows(x, (3, 2)).transpose(0, 2, 3, 1, 4, 5)
    result = output(*expected.shape[:3], 24, type="f16")
    args = arguments("im2col", None, ofs0=288, ofs1=72, N=3, CHW=24, KH=3, KW=2, KHW=6, **geometry(2, I=x))
    name, groups, threads = ("im2col_ext_f16", 24, 3) if is_extended else ("im2col_f16", 4, (2, 3, 2))
    dispatch("conv", name, args, x, result, groups=(groups, *expected.shape[1:3]), threads=threads)
    assert_close(result, expected.reshape(result.data.shape).astype(np.float16), 0)


def overlap_and_add(patches):
    """For (..., position, offset in the patch)."""
    *outer, count, size = patches.shape
    total = np.zeros((*outer, (count - 1) * STRIDE + size))
    for offset in range(size):
        total[..., offset::STRIDE][..., :count] += patches[..., offset]
    return total


@pytest.mark.exhaustive
def test_transposed_convolution_of_rows():
    x, weights = sample(3, 20), sample(3, 4, 5, type="f16")
    expected = overlap_and_add(np.einsum("ct,cok->otk", x.values, weights.values))
    result = output(*expected.shape)
    args = arguments("conv_transpose_1d", result, IC=3, IL=20, K=5, s0=STRIDE)
    dispatch("conv", "conv_transpose_1d_f16_f32", args, weights, x, result, groups=result.ne[:2], threads=1)
    assert_close(result, expected, 1e-5)


@pytest.mark.exhaustive
def test_transposed_convolution_of_images():
    x, weights = sample(2, 3, 5, 6), sample(3, 4, 3, 2)
    rows = overlap_and_add(np.einsum("nchw,coij->nohiwj", x.values, weights.values))
    expected = overlap_and_add(rows.transpose(0, 1, 4, 2, 3)).swapaxes(2, 3)
    result = output(*expected.shape)
    args = arguments("conv_transpose_2d", result, IC=3, IH=5, IW=6, KH=3, KW=2, OC=4, s0=STRIDE)
    name, groups = "conv_transpose_2d_f32_f32", (*result.ne[:2], 8)
    dispatch("conv", name, args, weights, x, result, groups=groups, threads=(2, 3), memory=24)
    assert_close(result, expected, 1e-5)


@pytest.mark.exhaustive
def test_col2im():
    columns = sample(20, 4, 5)
    expected = overlap_and_add(columns.values.swapaxes(0, 1))[:, PADDING:-PADDING]
    result = output(*expected.shape)
    args = arguments("col2im_1d", None, T_in=20, T_out=result.ne[0], OC=4, K=5, K_OC=20, s0=STRIDE, p0=PADDING)
    dispatch_flat("conv", "col2im_1d_f32", args, columns, result, count=expected.size)
    assert_close(result, expected, 1e-5)


@pytest.mark.parametrize(("kind", "reference", "fill"), cases([], [("max", np.max, -np.inf), ("avg", np.mean, 0)]))
def test_pooling_of_images(kind, reference, fill):
    x = sample(2, 3, 13, 16)
    expected = reference(windows(x, (3, 2), 1, fill), axis=(4, 5))
    result = output(*expected.shape)
    fields = {key: value for key, value in geometry(2, I=x, O=result).items() if key[0] != "d"}
    args = arguments("pool_2d", None, k0=2, k1=3, np=expected.size, **fields)
    dispatch_flat("pool", f"pool_2d_{kind}_f32", args, x, result, count=expected.size)
    assert_close(result, expected, 1e-6)


@pytest.mark.parametrize(("kind", "reference"), cases([], [("max", np.nanmax), ("avg", np.nanmean)]))
def test_pooling_of_rows(kind, reference):
    x = sample(2, 3, 100)
    expected = reference(windows(x, (70,), 1, np.nan), axis=3)
    result = output(*expected.shape)
    args = arguments("pool_1d", None, k0=70, s0=STRIDE, p0=PADDING, IW=100, OW=result.ne[0], np=expected.size)
    dispatch("pool", f"pool_1d_{kind}_f32", args, x, result, groups=expected.size, threads=64, memory=256)
    assert_close(result, expected, 1e-5)


def keys_cubic(d, a=-0.75):
    return np.select([d <= 1, d < 2], [(a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)])


FILTERS = {"nearest": lambda d: d < 0.5, "bilinear": lambda d: np.maximum(1 - d, 0), "bicubic": keys_cubic}


@pytest.mark.parametrize("kind", cases([], FILTERS))
def test_upscale(kind):
    def matrix(length, factor):
        """Taps beyond an edge take the value at the edge."""
        taps, centres = np.arange(-2, length + 2), (np.arange(length * factor)[:, None] + 0.5) / factor - 0.5
        return FILTERS[kind](np.abs(centres - taps)) @ np.eye(length)[taps.clip(0, length - 1)]

    x, result = sample(2, 7, 11), output(2, 14, 44)
    dispatch(
        *("upscale", f"upscale_{kind}_f32"),
        *(arguments("upscale", result, x, sf0=4, sf1=2, sf2=1, sf3=1, poffs=0.5), x, result),
        constants=constants("UPSCALE", {0: False}),
        groups=result.ne[1:],
        threads=44,
    )
    assert_close(result, matrix(7, 2) @ x.values @ matrix(11, 4).T, 1e-5)
