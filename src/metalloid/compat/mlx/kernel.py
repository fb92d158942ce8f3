"""`mx.fast.metal_kernel`."""

import math
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

import metalloid
from metalloid.compat.host_errors import as_host_error
from metalloid.compat.mlx import arguments
from metalloid.compat.mlx.devices import is_gpu, is_stream_or_device
from metalloid.compat.mlx.source import TYPE_NAMES, Definition, Input, Instance, write_source
from metalloid.compat.mlx.transforms import run_eagerly
from metalloid.origins import Place, find_callers, with_origins

_INCLUDE_DIR = Path(mx.__file__).with_name("include")
_PREAMBLE = '#include "mlx/backend/metal/kernels/utils.h"\n'
"""Metal may fuse a product into a sum. MLX's operations on the CPU do not, and programs compare with them exactly."""


def metal_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    atomic_outputs: bool = False,
    compile_options: dict[str, str] | None = None,
) -> "CustomKernel":
    """A kernel made from the body of a Metal function, as `mx.fast.metal_kernel` makes it."""
    definition = Definition(
        arguments.require("name", name, str),
        arguments.read_names("input_names", input_names),
        arguments.read_names("output_names", output_names),
        arguments.require("source", source, str),
        arguments.require("header", header, str),
        arguments.require("atomic_outputs", atomic_outputs, bool),
    )
    arguments.require("ensure_row_contiguous", ensure_row_contiguous, bool)
    math_mode = arguments.read_math_mode(compile_options)
    if not definition.output_names:
        raise ValueError("[metal_kernel] Must specify at least one output.")
    return CustomKernel(definition, ensure_row_contiguous, math_mode)


class CustomKernel:
    def __init__(self, definition: Definition, ensure_row_contiguous: bool, math_mode: arguments.MathMode) -> None:
        self._definition = definition
        self._ensure_row_contiguous = ensure_row_contiguous
        self._math_mode = math_mode
        self._descriptions = [definition.descriptions(name) for name in definition.input_names]
        self._callers = find_callers()

    def __call__(
        self,
        *,
        inputs: Sequence[Any],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[Any],
        grid: Sequence[int],
        threadgroup: Sequence[int],
        template: Sequence[tuple[str, Any]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: Any = None,
    ) -> list[Any]:
        """Runs the kernel, and returns its outputs."""
        definition, read = self._definition, arguments.read_list
        inputs = read("inputs", "a list of arrays and numbers", inputs, arguments.read_input)
        shapes = read("output_shapes", "a list of shapes", output_shapes, arguments.read_shape)
        dtypes = read("output_dtypes", "a list of MLX's dtypes", output_dtypes, _read_dtype)
        grid, threadgroup = arguments.read_size("grid", grid), arguments.read_size("threadgroup", threadgroup)
        pairs = read(
            "template", "a list of pairs", () if template is None else template, arguments.read_template_argument
        )
        init_value = arguments.read_init_value(init_value)
        arguments.require("verbose", verbose, bool)
        if stream is not None and not is_stream_or_device(stream):
            raise arguments.incompatible("stream", "a stream or a device", stream)
        _check_count("inputs", inputs, definition.input_names)
        _check_count("output_shapes", shapes, definition.output_names)
        _check_count("output_dtypes", dtypes, definition.output_names)
        if stream is not None and not is_gpu(stream):
            raise ValueError("[metal_kernel] Only supports the GPU.")
        if mx.float64 in dtypes:
            raise ValueError("float64 is not supported on the GPU")

        instance = Instance(tuple(map(Input.of, inputs)), tuple(TYPE_NAMES[dtype] for dtype in dtypes), pairs)
        if verbose:
            text = write_source(definition, instance).text
            print(f"Generated source code for `{definition.name}`:\n```\n{text}\n```", flush=True)
        clamped = [min(size, max(extent, 1)) for size, extent in zip(threadgroup, grid, strict=True)]
        inputs = [_in_numpy_terms(array) for array in inputs]

        def run() -> list[Any]:
            kernel = self._kernel(instance, threadgroup)
            outputs = [_allocate(shape, dtype, init_value) for shape, dtype in zip(shapes, dtypes, strict=True)]
            kernel(*self._bind(inputs), *outputs, grid=grid, threadgroup=clamped)
            return [mx.array(output).view(dtype) for output, dtype in zip(outputs, dtypes, strict=True)]

        return run_eagerly(run, inputs, zip(shapes, dtypes, strict=True))

    def _kernel(self, instance: Instance, threadgroup: Sequence[int]) -> metalloid.Kernel:
        defaults = os.environ.get("METALLOID_DEVICE"), os.environ.get("METALLOID_TARGET")
        kernel, most_threads = _build(self._definition, instance, self._math_mode, self._callers, defaults)
        if math.prod(threadgroup) > most_threads:
            raise ValueError(
                f"Thread group size ({math.prod(threadgroup)}) is greater than "
                f" the maximum allowed threads per threadgroup ({most_threads})."
            )
        return kernel

    def _bind(self, inputs: Sequence[Any]) -> Iterator[Any]:
        for array, descriptions in zip(inputs, self._descriptions, strict=True):
            memory = np.asarray(memoryview(array))
            if not memory.flags.c_contiguous and (self._ensure_row_contiguous or min(memory.strides) < 0):
                memory = memory.copy()  # A buffer starts at its first element, so no stride may lead before that.
            yield _span(memory)
            for description in descriptions if memory.ndim else ():
                if description == "strides":
                    yield np.array(memory.strides, np.int64) // memory.itemsize
                else:
                    yield np.array(getattr(memory, description), np.int32)


def _read_dtype(value: object) -> Any:
    return arguments.require("output_dtypes", value, mx.Dtype)


def _check_count(name: str, values: Sequence[Any], names: Sequence[str]) -> None:
    if len(values) != len(names):
        raise ValueError(f"[metal_kernel] Expected `{name}` to have size {len(names)} but got size {len(values)}.\n")


@lru_cache(maxsize=1024)
def _build(
    definition: Definition,
    instance: Instance,
    math_mode: arguments.MathMode,
    callers: tuple[Place, ...],
    defaults: tuple[str | None, str | None],
) -> tuple[metalloid.Kernel, int]:
    """The kernel, and the most threads in its threadgroups. Programs often make the same one anew for every call."""
    source = write_source(_with_valid_name(definition, callers), instance)
    written = {_PREAMBLE.count("\n") + number for number in (*source.header_lines, *source.body_lines)}
    text = _PREAMBLE + source.text
    text = with_origins(text, callers, generated=set(range(text.count("\n"))) - written)
    try:
        # MLX sets the mode alone, so the functions stay fast. Safe maths may fuse, but then a kernel would differ
        # from MLX's own operations, which run on the CPU here and which test suites compare with it exactly.
        fusion: Literal["off"] | None = "off" if math_mode == "safe" else None
        library = metalloid.compile(text, include_dirs=[_INCLUDE_DIR], math_mode=math_mode, fp_contract=fusion)
        return library.kernel(source.kernel_name), metalloid.find_target(None).max_threads_per_threadgroup
    except metalloid.CompileError as error:
        message = f"[metal::Device] Unable to build metal library from source\n{error}\n"
        raise as_host_error(error, RuntimeError, message) from None
    except metalloid.LimitError as error:
        message = f"[metal::Device] Unable to load kernel {source.kernel_name}\n{error}\n"
        raise as_host_error(error, RuntimeError, message) from None


def _with_valid_name(definition: Definition, callers: tuple[Place, ...]) -> Definition:
    """MLX compiles only when an output is evaluated, so a program that evaluates none gets away with any name."""
    if (name := re.sub(r"[^\w$]", "_", definition.name)) != definition.name:
        message = f"the kernel name {definition.name!r} is no identifier, so on a Mac its outputs cannot be evaluated"
        warnings.warn_explicit(message, RuntimeWarning, *(callers[0] if callers else ("<unknown>", 0)))
    return definition._replace(name=name)


def _in_numpy_terms(array: Any) -> Any:
    return array.view(mx.uint16) if array.dtype == mx.bfloat16 else array


def _allocate(shape: tuple[int, ...], dtype: Any, init_value: float | None) -> NDArray[Any]:
    """NumPy does it, because to copy the result into MLX takes no longer than to have MLX evaluate an empty array."""
    if init_value is not None:
        return np.full(shape, _element(init_value.hex(), dtype))
    output = np.zeros(shape, _element("0", dtype).dtype)
    metalloid.mark_uninitialized(output)
    return output


@lru_cache(maxsize=256)
def _element(hexadecimal: str, dtype: Any) -> NDArray[Any]:
    """A float32 as MLX converts it. As a key, a float would be the same for both zeros."""
    return np.array(_in_numpy_terms(mx.array(float.fromhex(hexadecimal)).astype(dtype)))


def _span(memory: NDArray[Any]) -> NDArray[Any]:
    """From the first element to the last, with all that lies between."""
    if memory.flags.c_contiguous:
        return memory
    last = sum((size - 1) * stride for size, stride in zip(memory.shape, memory.strides, strict=True))
    return np.lib.stride_tricks.as_strided(memory, (last // memory.itemsize + 1,), (memory.itemsize,))
