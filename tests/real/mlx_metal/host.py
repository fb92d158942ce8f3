"""Stands in for the host half of MLX's Metal back end: instantiates its kernel templates, and dispatches them."""

import re

import ml_dtypes
import numpy as np
import pytest

import metalloid
from tests.real.dispatching import run
from tests.real.packages import Package

mx = pytest.importorskip("mlx.core", reason="MLX computes the expected values: pip install 'mlx[cpu]==0.32.5'")

_KERNELS = "mlx/backend/metal/kernels"
PACKAGE = Package(
    "mlx-metal",
    "0.32.5",
    "c662c3543b9c5da2cbe121269cdf099d14447a48dac2d4d3e96965df3629c787",
    (f"include/{_KERNELS}/",),
    platform="macosx_14_0_arm64",
)

DTYPES = {
    **{"float": mx.float32, "half": mx.float16, "bfloat16_t": mx.bfloat16, "complex64_t": mx.complex64},
    **{"bool": mx.bool_, "uint8_t": mx.uint8, "int16_t": mx.int16, "int32_t": mx.int32, "uint32_t": mx.uint32},
    "int64_t": mx.int64,
}
TOLERANCES = {"float": 1e-5, "complex64_t": 1e-5, "half": 2e-3, "bfloat16_t": 2e-2}


def dispatch(headers, template, parameters, *arguments, **options):
    """`parameters` are the template's. Constants that are left out are false or zero."""
    spelled = ", ".join(str(each).lower() if isinstance(each, bool) else str(each) for each in parameters)
    name = re.sub(r"\W+", "_", f"{template} {spelled}")
    source = "".join(f'#include "{_KERNELS}/{header}.h"\n' for header in ("utils", *headers.split()))
    source += f'instantiate_kernel("{name}", {template}, {spelled})\n'
    library = metalloid.compile(source, include_dirs=[PACKAGE.folder() / "include"], fast_math=False)
    constants = {constant.name: False for constant in library.constants} | options.pop("constants", {})
    if "buffers" in options:
        options["buffers"] = {key: _bound(value) for key, value in options["buffers"].items()}
    run(library, name, *map(_bound, arguments), constants=constants, **options)


def _bound(value):
    return to_numpy(value) if isinstance(value, mx.array) else value


def to_numpy(array):
    if array.dtype == mx.bfloat16:
        return to_numpy(array.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return np.array(array, order="C")


def blank(shape, type):
    return metalloid.empty(shape, to_numpy(mx.zeros(1, DTYPES[type])).dtype)


def blank_like(array):
    return metalloid.empty(array.shape, to_numpy(array).dtype)


def random(*shape, type="float", seed=0):
    rng = np.random.default_rng([seed, *shape])
    if type == "bool":
        return mx.array(rng.random(shape) < 0.5)
    if "int" in type:
        return mx.array(rng.integers(0 if type.startswith("u") else -100, 100, shape)).astype(DTYPES[type])
    if type == "complex64_t":
        return mx.array(rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0])
    return mx.array(rng.standard_normal(shape, np.float32)).astype(DTYPES[type])


def wide(array):
    """References are computed in float, since MLX's CPU code rounds each step of a sum to the narrow type."""
    return array.astype(mx.float32) if array.dtype in (mx.float16, mx.bfloat16) else array


def strides(array):
    return [int(np.prod(array.shape[axis + 1 :])) for axis in range(array.ndim)]


def assert_agrees(actual, expected, type):
    """Integers agree exactly, and the rest to the type's rounding of the largest expected value."""
    expected = to_numpy(expected).astype(np.complex128)
    assert actual.shape == expected.shape
    bound = TOLERANCES.get(type, 0) * np.abs(expected).max()
    np.testing.assert_allclose(actual.astype(np.complex128), expected, rtol=0, atol=bound, equal_nan=False)
