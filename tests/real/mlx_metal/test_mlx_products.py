"""Steel GEMM and convolution, matrix-vector products, and quantised products."""

import pytest

from tests.real.dispatching import ceiling, with_slack
from tests.real.mlx_metal.host import assert_agrees, blank, blank_like, dispatch, mx, random, strides, to_numpy, wide
from tests.real.sampling import cases

QUANTISED = "steel/gemm/gemm quantized_utils quantized"
FLOAT_QUANTISED = "steel/gemm/gemm quantized_utils fp_quantized"
NO_BATCH = (0, [1], [0], 0, [1], [0], [0])


@pytest.mark.parametrize(
    ("type", "tile", "shape", "transposed", "adds"),
    cases(
        [("half", (64, 64, 16, 2, 2), (70, 100, 53), (False, True), False)],
        [
            ("float", (64, 64, 16, 2, 2), (128, 64, 64), (False, False), False),
            ("float", (32, 32, 16, 2, 2), (33, 65, 40), (True, False), True),
            ("bfloat16_t", (64, 32, 32, 2, 2), (64, 50, 96), (True, True), True),
            ("half", (64, 64, 16, 1, 2), (100, 128, 32), (False, False), False),
            ("complex64_t", (64, 32, 8, 4, 1), (40, 33, 20), (False, False), False),
        ],
    ),
)
def test_steel_gemm(type, tile, shape, transposed, adds):
    (m, n, k), (bm, bn, bk, wm, wn) = shape, tile
    a, b, c = random(2, m, k, type=type), random(2, k, n, type=type, seed=1), random(2, m, n, type=type, seed=2)
    stored_a, stored_b = (x.swapaxes(1, 2) if flag else x for x, flag in zip((a, b), transposed, strict=True))
    result, tiles = blank((2, m, n), type), (ceiling(n, bn), ceiling(m, bm))
    parameters = (m, n, k, stored_a.shape[2], stored_b.shape[2], n, *tiles, m * k, k * n, m * n, 0, k // bk, 1)
    aligned = {"align_M": m % bm == 0, "align_N": n % bn == 0, "align_K": k % bk == 0}
    dispatch(
        *("steel/gemm/gemm steel/gemm/kernels/steel_gemm_fused", "gemm", (type, *tile, *transposed, "float")),
        buffers={
            0: stored_a,
            1: stored_b,
            2: with_slack(to_numpy(c), 4 * bm * n),
            3: result,
            4: parameters,
            5: (n, 1, m * n, 0.5, 2.0),
        },
        constants={"use_out_source": adds, "do_axpby": adds, **aligned},
        threadgroups=(*tiles, 2),
        threadgroup=(32, wn, wm),
    )
    assert_agrees(result, mx.addmm(wide(c), wide(a), wide(b), 0.5, 2.0) if adds else wide(a) @ wide(b), type)


@pytest.mark.exhaustive
def test_steel_gemm_split_along_k():
    m, n, k, parts, headers = 20, 30, 1000, 4, "steel/gemm/gemm steel/gemm/kernels/steel_gemm_splitk"
    a, b = random(m, k, type="half"), random(k, n, type="half")
    partial, result, steps = blank((parts, m, n), "float"), blank((m, n), "half"), k // 16 // parts
    dispatch(
        *(headers, "gemm_splitk", ("half", "float", 16, 16, 16, 2, 2, False, False, False, False)),
        *(a, b, partial, (m, n, k, k, n, n, 2, 2, parts, m * n, 16 * steps, 0, steps)),
        threadgroups=(2, 2, parts),
        threadgroup=(32, 2, 2),
    )
    dispatch(headers, "gemm_splitk_accum", ("float", "half"), partial, result, parts, m * n, n, grid=(n, m))
    assert_agrees(result, wide(a) @ wide(b), "half")


@pytest.mark.parametrize(("template", "type"), cases([], [("gemv", "half"), ("gemv", "float"), ("gemv_t", "float")]))
def test_matrix_vector(template, type):
    rows, depth = 77, 300
    matrix, vector, result = random(rows, depth, type=type), random(depth, type=type), blank(rows, type)
    stored, tile, group_rows = (matrix, (4, 1, 1, 32), 16) if template == "gemv" else (matrix.T, (1, 2, 8, 4), 32)
    dispatch(
        *("gemv", template, (type, *tile, 4, 4, False, False)),
        *(stored, vector, None, result, depth, rows, stored.shape[1], 1.0, 0.0, 1, [1], [0], [0], None, None),
        threadgroups=ceiling(rows, group_rows),
        threadgroup=(32, tile[1], tile[0]),
    )
    assert_agrees(result, wide(matrix) @ wide(vector), type)


@pytest.mark.parametrize(
    ("type", "channels", "size", "stride", "padding", "dilation"),
    cases(
        [("float", 32, 3, 1, 1, 1)],
        [("half", 3, 5, 2, 2, 1), ("bfloat16_t", 16, 3, 2, 0, 2), ("float", 16, 17, 1, 8, 1)],
    ),
)
def test_steel_convolution(type, channels, size, stride, padding, dilation):
    x, weights = random(2, 13, 11, channels, type=type), random(40, size, size, channels, type=type)
    expected = mx.conv2d(wide(x), wide(weights), stride, padding, dilation)
    result, few = blank(expected.shape, type), channels <= 4
    layer = (2, channels, 40, *(each.shape[1:3] for each in (x, weights, result)))
    layer += (*([each] * 2 for each in (stride, padding, dilation, 1)), *map(strides, (x, weights, result)), 1, False)
    pixels, across, down = result.size // 40, dilation * channels, dilation * 11 * channels
    steps = ceiling(size * size * 4, 16) if few else size * size * channels // 16
    jumps = (across, down - (size - 1) * across, 16 - (size - 1) * (down + across))
    tiles = (ceiling(40, 32), ceiling(pixels, 32))
    dispatch(
        "steel/gemm/mma steel/conv/conv steel/conv/kernels/steel_conv",
        *("implicit_gemm_conv_2d", (type, 32, 32, 16, 2, 2, channels * few, not few and size <= 16)),
        *(x, weights, result, layer, (pixels, 40, size * size * channels, steps, *jumps, *tiles, 0)),
        threadgroups=tiles,
        threadgroup=(32, 2, 2),
    )
    assert_agrees(result, expected, type)


@pytest.mark.parametrize(
    ("template", "type", "bits"),
    cases(
        [("qmv_fast", "half", 4), ("qmm_t", "bfloat16_t", 4)],
        [(template, "float", bits) for template in ("qmv_fast", "qmv", "qmm_t") for bits in (2, 3, 4, 5, 6, 8)]
        + [("qvm", "float", 4), ("qvm", "half", 3), ("qmm_n", "float", 8), ("qmm_n", "half", 6)],
    ),
)
def test_quantised_product(template, type, bits):
    m, n, k = {"qmv_fast": (2, 24, 1024), "qmv": (2, 21, 320), "qmm_t": (37, 50, 256)}.get(template, (35, 128, 192))
    transposed = template not in ("qvm", "qmm_n")
    x, result = random(m, k, type=type), blank((m, n), type)
    w, scales, biases = mx.quantize(random(*((n, k) if transposed else (k, n)), type=type), 64, bits)
    if template.startswith("qmm"):
        flags, sizes, groups, threads = (False,) * 3, (k, n, m), (ceiling(n, 32), ceiling(m, 32)), (32, 2, 2)
    else:
        flags, sizes, groups, threads = (False,) * 2, (k, n), (m, ceiling(n, 8 if transposed else 64)), (32, 2)
    dispatch(
        *(QUANTISED, f"affine_{template}", (type, 64, bits, *flags)),
        *(w, scales, biases, x, result, *sizes, *NO_BATCH, [0]),
        threadgroups=groups,
        threadgroup=threads,
    )
    assert_agrees(result, mx.quantized_matmul(wide(x), w, wide(scales), wide(biases), transposed, 64, bits), type)


@pytest.mark.exhaustive
@pytest.mark.parametrize("template", ["qmv_fast", "qmm_t"])
@pytest.mark.parametrize(("mode", "group", "bits"), [("mxfp4", 32, 4), ("nvfp4", 16, 4), ("mxfp8", 32, 8)])
def test_product_with_small_floats(template, mode, group, bits):
    m, n, k = 3, 40, 512
    x, result = random(m, k), blank((m, n), "float")
    w, scales = mx.quantize(random(n, k), mode=mode)
    if template == "qmm_t":
        flags, sizes, groups, threads = (False,) * 3, (k, n, m), (ceiling(n, 32), 1), (32, 2, 2)
    else:
        flags, sizes, groups, threads = (False,) * 2, (k, n), (m, n // 8), (32, 2)
    dispatch(
        *(FLOAT_QUANTISED, f"fp_{template}", ("float", group, bits, *flags)),
        *(w, scales, None, x, result, *sizes, *NO_BATCH),
        threadgroups=groups,
        threadgroup=threads,
    )
    assert_agrees(result, mx.quantized_matmul(x, w, scales, mode=mode), "float")


@pytest.mark.parametrize("bits", cases([], [2, 3, 4, 5, 6, 8]))
def test_quantising_gives_the_bits_that_mlx_does(bits):
    x = random(6, 128)
    expected = mx.quantize(x, 64, bits)
    w, scales, biases = map(blank_like, expected)
    dispatch(QUANTISED, "affine_quantize", ("float", 64, bits), x, w.view("u1"), scales, biases, grid=x.size // 2)
    assert w.tolist() == to_numpy(expected[0]).tolist()
    assert_agrees(scales, expected[1], "float")
    assert_agrees(biases, expected[2], "float")
