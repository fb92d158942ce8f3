"""Evaluates many Metal expressions in one kernel, since each kernel takes time to compile."""

from collections.abc import Iterable

import ml_dtypes
import numpy as np

import metalloid

DTYPES = {
    "bool": np.bool_,
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "half": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
}
_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
PRELUDE = "#include <metal_stdlib>\nusing namespace metal;\n"
TARGETS = {32: "m1", 64: "radeon-pro-vega-64"}


def kernel(source, *, target="m1", **options):
    return metalloid.compile(PRELUDE + source, **options).kernel("k", target=target)


def _type_of(array):
    return _NAMES[array.dtype] if array.ndim == 1 else f"packed_{_NAMES[array.dtype]}{array.shape[1]}"


def evaluate(expressions: Iterable[str], result: str, *, header="", when="true", threadgroup=None, **arguments):
    """The value of each expression, converted to `result`, in each thread where `when` holds, and zero elsewhere.

    Keywords that are arrays become variables, whose value in thread `i` is the array's row `i`. The rest are options.
    """
    expressions = list(expressions)
    inputs = {name: np.ascontiguousarray(value) for name, value in arguments.items() if isinstance(value, np.ndarray)}
    options = {name: value for name, value in arguments.items() if name not in inputs}
    count = len(next(iter(inputs.values())))
    scalar = result.rstrip("234")
    stored = result if scalar == result else f"packed_{result}"
    components = () if scalar == result else (int(result[-1]),)
    parameters = "".join(f"const device {_type_of(array)}* all_{name}, " for name, array in inputs.items())
    loads = "".join(f"{_type_of(a).removeprefix('packed_')} {name} = all_{name}[i];\n" for name, a in inputs.items())
    stores = "".join(f"out[{row * count} + i] = {result}({text});\n" for row, text in enumerate(expressions))
    source = f"""{header}
        kernel void k({parameters} device {stored}* out, uint i [[thread_position_in_grid]]) {{
            {loads}
            if ({when}) {{ {stores} }}
        }}"""
    out = np.zeros((len(expressions), count, *components), DTYPES[scalar])
    kernel(source, **options)(*inputs.values(), out, grid=count, threadgroup=threadgroup)
    return dict(zip(expressions, out, strict=True))


def ulps(found, exact):
    """The error of each result in units of its last place. A denormal float may have been flushed."""
    limits = np.finfo(found.dtype)
    with np.errstate(all="ignore"):
        unit = 2.0 ** (np.maximum(np.frexp(exact)[1] - 1, limits.minexp) - limits.nmant)
        error = np.abs(found.astype(np.float64) - exact) / np.where(exact == 0, limits.smallest_subnormal, unit)
        is_right = np.isinf(found) & (found == exact.astype(found.dtype)) | np.isnan(found) & np.isnan(exact)
    if found.dtype == np.float32:
        is_right |= (found == 0) & (np.abs(exact) < limits.tiny)
    return np.where(is_right, 0, np.where(np.isnan(error), np.inf, error))


def assert_within(errors, bound, *inputs):
    """Names the worst inputs on failure."""
    worst = np.argmax(errors - bound)
    assert np.all(errors <= bound), f"an error of {errors[worst]} at {[values[worst] for values in inputs]}"
