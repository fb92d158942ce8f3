"""Numbers of four and eight bits, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from tests.stdlib.harness import evaluate

FLOATS = {
    "metal_fp4_e2m1_format": ml_dtypes.float4_e2m1fn,
    "metal_fp8_e4m3_format": ml_dtypes.float8_e4m3fn,
    "metal_fp8_e5m2_format": ml_dtypes.float8_e5m2,
}
HEADER = """
    template <class F, rounding_mode R, saturation_mode S> float through(float x) {
        vec<float, 8> values = 0;
        values[5] = x;
        return unpack<float>(pack<F, R, S>(values))[5];
    }
    template <class F> uint code(float x) {
        return pack<F>(vec<float, 8>(x, 0, 0, 0, 0, 0, 0, 0)).as_storage_type()[0];
    }
"""


def through(format, rounding, saturation):
    return f"through<{format}, rounding_mode::{rounding}, saturation_mode::{saturation}>(x)"


@pytest.mark.parametrize("format", FLOATS)
def test_floats_of_every_half(format):
    dtype, limits = FLOATS[format], ml_dtypes.finfo(FLOATS[format])
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = x[~np.isnan(x)] if limits.bits == 4 else x
    modes = [("to_nearest_even", "none"), *((way, "saturate") for way in ("toward_neg_inf", "toward_zero"))]
    calls = [*(through(format, *mode) for mode in modes), f"code<{format}>(x)"]
    nearest, down, inwards, code = evaluate(calls, "float", header=HEADER, x=x).values()
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(nearest, x.astype(dtype).astype(np.float32))
        every = np.arange(1 << limits.bits, dtype=np.uint8).view(dtype).astype(np.float32)
    finite, inside = np.unique(every[np.isfinite(every)]), np.abs(x) <= limits.max
    below = finite[np.maximum(np.searchsorted(finite, x, "right") - 1, 0)]
    np.testing.assert_array_equal(down, np.where(np.isnan(x), x, below))
    np.testing.assert_array_equal(inwards[x >= 0], down[x >= 0])
    np.testing.assert_array_equal(inwards[x < 0], -finite[np.searchsorted(finite, -x[x < 0], "right") - 1])
    np.testing.assert_array_equal(code[inside], x[inside].astype(dtype).view(np.uint8))


def test_integers_round_and_saturate():
    x = np.float32(np.arange(-600, 600) / 2)
    expected = {
        through("int4b_format", "toward_zero", "saturate"): np.clip(np.trunc(x), -8, 7),
        through("uint4b_format", "toward_pos_inf", "saturate"): np.clip(np.ceil(x), 0, 15),
        through("char", "to_nearest_even", "symmetric_saturate"): np.clip(np.rint(x), -127, 127),
        through("uchar", "to_nearest_away", "saturate"): np.clip(np.floor(x + 0.5), 0, 255),
        "packed_numeric_type<uint2b_format, 8>(uchar2(0xe4, 0x1b)).extract<4>(3).as_storage_type()[0]": 0x1BE4 >> 6
        & 255,
    }
    for text, found in evaluate(expected, "float", header=HEADER, x=x).items():
        np.testing.assert_array_equal(found, expected[text], text)
