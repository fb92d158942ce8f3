"""`mx.fast.metal_kernel`."""

import inspect
import math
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
from metalloid.compat.chosen_gpu import chosen_gpu
from metalloid.compat.host_errors import as_host_error
from metalloid.compat.mlx import arguments
from metalloid.compat.mlx.devices import PLACES, is_gpu
from metalloid.compat.mlx.source import TYPE_NAMES, Definition, Input, Instance, write_source
from metalloid.compat.mlx.transforms import run_eagerly
from metalloid.dispatch import ledger
from metalloid.dispatch.gathering import open_gatherings
from metalloid.origins import Place, find_callers, with_origins

_INCLUDE_DIR = Path(mx.__file__).with_name("include")
_PREAMBLE = '#include "mlx/backend/metal/kernels/utils.h"\n'
_LEAST_SHARED_ELEMENTS = 1 << 17
"""A smaller output is copied into MLX, which takes less time than to have MLX evaluate an array for it."""
_full = inspect.unwrap(mx.full)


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
        self._entry = ledger.enter_kernel(definition.name, *self._callers[:1] and self._callers[0])
        self._last_instance: Instance | None = None

    def occupancy(
        self,
        threadgroup: Sequence[int],
        *,
        inputs: Sequence[Any] | None = None,
        output_dtypes: Sequence[Any] = (),
        template: Sequence[tuple[str, Any]] | None = None,
        **_: Any,
    ) -> "metalloid.Occupancy":
        """As `metalloid.Kernel.occupancy`, for a call's arguments or the last call's. MLX's own kernels lack it."""
        instance = self._last_instance if inputs is None else self._read(inputs, output_dtypes, template)[-1]
        if instance is None:
            raise ValueError("[metal_kernel] occupancy() needs `inputs` and `output_dtypes`, or an earlier call.")
        return self._kernel(instance, ()).occupancy(threadgroup)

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
        shapes = read("output_shapes", "a list of shapes", output_shapes, arguments.read_shape)
        grid, threadgroup = arguments.read_size("grid", grid), arguments.read_size("threadgroup", threadgroup)
        init_value = arguments.read_init_value(init_value)
        arguments.require("verbose", verbose, bool)
        if stream is not None and not isinstance(stream, PLACES):
            raise arguments.incompatible("stream", "a stream or a device", stream)
        inputs, dtypes, instance = self._read(inputs, output_dtypes, template)
        _check_count("output_shapes", shapes, definition.output_names)
        if stream is not None and not is_gpu(stream):
            raise ValueError("[metal_kernel] Only supports the GPU.")
        if mx.float64 in dtypes:
            raise ValueError("float64 is not supported on the GPU")

        self._last_instance = instance
        if verbose:
            text = write_source(definition, instance).text
            print(f"Generated source code for `{definition.name}`:\n```\n{text}\n```", flush=True)
        clamped = [min(size, max(extent, 1)) for size, extent in zip(threadgroup, grid, strict=True)]
        inputs = [_in_numpy_terms(array) for array in inputs]

        def run() -> list[Any]:
            kernel = self._kernel(instance, threadgroup)
            outputs = [_allocate(shape, dtype, init_value) for shape, dtype in zip(shapes, dtypes, strict=True)]
            self._entry.dispatches += 1
            kernel(*self._bind(inputs), *(memory for memory, _ in outputs), grid=grid, threadgroup=clamped)
            arrays = (mx.array(memory) if array is None else array for memory, array in outputs)
            return [
                each if each.dtype == dtype else each.view(dtype) for each, dtype in zip(arrays, dtypes, strict=True)
            ]

        return run_eagerly(run, inputs, zip(shapes, dtypes, strict=True))

    def _read(self, inputs: Any, dtypes: Any, template: Any) -> tuple[Sequence[Any], Sequence[Any], Instance]:
        """The arguments that decide the kernel's source."""
        read, template = arguments.read_list, () if template is None else template
        inputs = read("inputs", "a list of arrays and numbers", inputs, arguments.read_input)
        dtypes = read("output_dtypes", "a list of MLX's dtypes", dtypes, _read_dtype)
        pairs = read("template", "a list of pairs", template, arguments.read_template_argument)
        _check_count("inputs", inputs, self._definition.input_names)
        _check_count("output_dtypes", dtypes, self._definition.output_names)
        return inputs, dtypes, Instance(tuple(map(Input.of, inputs)), tuple(map(TYPE_NAMES.__getitem__, dtypes)), pairs)

    def _kernel(self, instance: Instance, threadgroup: Sequence[int]) -> metalloid.Kernel:
        kernel, most_threads = _build(
            self._definition, instance, self._math_mode, self._callers, self._entry, chosen_gpu()
        )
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
    entry: ledger.Entry,
    _gpu: object,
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
        with ledger.building_for(entry):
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


def _allocate(shape: tuple[int, ...], dtype: Any, init_value: float | None) -> tuple[NDArray[Any], Any]:
    """The memory of an output, and MLX's array if it shares that."""
    element, array = _element("0" if init_value is None else init_value.hex(), dtype), None
    if math.prod(shape) >= _LEAST_SHARED_ELEMENTS:
        memory = np.asarray(memoryview(array := _full(shape, mx.array(element))))
    else:
        memory = np.zeros(shape, element.dtype) if init_value is None else np.full(shape, element)
    if init_value is None and open_gatherings:
        metalloid.mark_uninitialized(memory)
    return memory, array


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
