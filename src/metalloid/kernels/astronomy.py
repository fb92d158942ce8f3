"""What the astronomy functions share: checks of their numbers, and a way to dispatch by SIMD-groups."""

import math
import operator
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

import metalloid
from metalloid.kernels.errors import BadTypeError, BadValueError
from metalloid.kernels.job import Buffer, Job, dtype_of
from metalloid.kernels.libraries import Array


def real_number(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    try:
        if isinstance(value, str | bytes) or np.iscomplexobj(value):
            raise TypeError
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise BadTypeError(f"{name} must be a real number, not {reprlib.repr(value)}") from None
    if not least <= number <= most:
        span = "a number" if (least, most) == (-math.inf, math.inf) else f"from {least:g} to {most:g}"
        raise BadValueError(f"{name} must be {span}, not {reprlib.repr(value)}")
    return number


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise BadTypeError(f"{name} must be an integer, not {reprlib.repr(value)}") from None
    if not least <= number <= most:
        raise BadValueError(f"{name} must be from {least} to {most:,}, not {number}")
    return number


def float_type(array: Array) -> str:
    """float32 if that holds the array's values, and float64 otherwise."""
    return "float64" if dtype_of(array) in ("float64", "int64", "uint64", "int32", "uint32") else "float32"


def simd_kernel(job: Job, file: str, name: str) -> tuple[metalloid.Kernel, int]:
    """A kernel of a file that includes without_simd.h, and how many of its threads work as one SIMD-group."""
    if "simd_reduction" not in job.target.features:
        return job.kernel(file, name, {"WITHOUT_SIMD": 1}), 1
    kernel = job.kernel(file, name)
    return kernel, kernel.thread_execution_width


def structs(job: Job, count: int, parameter: metalloid.Parameter) -> Buffer:
    """Room for what a parameter points to."""
    return job.empty((count, parameter.dtype.itemsize), "uint8")


def fetch_structs(job: Job, buffer: Buffer, parameter: metalloid.Parameter) -> NDArray[np.void]:
    return job.fetch(buffer).reshape(-1).view(parameter.dtype)
