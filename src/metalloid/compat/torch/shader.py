"""`torch.mps.compile_shader`."""

import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

import metalloid
from metalloid.compat.host_errors import as_host_error
from metalloid.compat.torch import arguments, mode, reported_errors
from metalloid.compat.torch.placement import tensors_in
from metalloid.origins import find_callers, with_origins

_INCLUDE_DIR = Path(torch.__file__).with_name("include")


def compile_shader(source: str) -> "ShaderLibrary":
    """A library whose attributes are the kernels of the source, as `torch.mps.compile_shader` makes it."""
    if not isinstance(source, str):
        raise AttributeError(f"{type(source).__name__!r} object has no attribute 'split': the source must be a string")
    fast_math = os.environ.get("PYTORCH_MPS_FAST_MATH", "0") != "0"
    with _host_errors():
        text = with_origins(source, find_callers())
        library = metalloid.compile(text, include_dirs=[_INCLUDE_DIR], fast_math=fast_math)
        library.validate()
    return ShaderLibrary(library)


def load_metallib(source: bytes | bytearray | str | os.PathLike[str]) -> "ShaderLibrary":
    """Takes what `metalloid xcrun` has built. Apple's own files are refused."""
    if not isinstance(source, bytes | bytearray | str | os.PathLike):
        raise TypeError(f"expected bytes or path, got {type(source).__name__}")
    with _host_errors(), tempfile.NamedTemporaryFile(suffix=".metallib") as file:
        if isinstance(source, bytes | bytearray):
            file.write(source)
            file.flush()
            source = file.name
        return ShaderLibrary(metalloid.load(source))


class ShaderLibrary:
    def __init__(self, library: metalloid.Library) -> None:
        self.__library = library

    def __dir__(self) -> list[str]:
        return self.__library.names

    def __getattr__(self, name: str) -> "MetalKernel":
        if name.startswith(("__", "_ShaderLibrary")):
            raise AttributeError(name)
        if name not in self.__library.names:
            raise RuntimeError(f"Failed to create function state object for: {name}")
        kernel = vars(self)[name] = MetalKernel(self.__library, name)
        return kernel


class MetalKernel:
    def __init__(self, library: metalloid.Library, name: str) -> None:
        self._library, self._name = library, name
        self._kernels: dict[object, tuple[metalloid.Kernel, dict[int, metalloid.Parameter]]] = {}

    @property
    def max_threads_per_threadgroup(self) -> int:
        return self._on(None)[0].max_total_threads_per_threadgroup

    @property
    def thread_execution_width(self) -> int:
        return self._on(None)[0].thread_execution_width

    @property
    def static_thread_group_memory_length(self) -> int:
        return self._on(None)[0].static_threadgroup_memory_length

    def __call__(
        self,
        *args: Any,
        threads: Any = None,
        group_size: Any = None,
        arg_casts: str | dict[int, str] | None = None,
        error_buf_idx: int | None = None,
    ) -> None:
        """Binds argument i to buffer i, and runs the kernel on the device of its tensors."""
        with torch._C.DisableTorchFunction():
            self._dispatch(
                args, arguments.read_size(threads), arguments.read_size(group_size), arg_casts, error_buf_idx
            )
        if not mode.is_patched:
            reported_errors.raise_pending()  # No later call would.

    def _dispatch(
        self,
        args: tuple[Any, ...],
        grid: list[int] | None,
        group: list[int] | None,
        casts: object,
        errors_at: int | None,
    ) -> None:
        kernel, parameters = self._on(next((str(each.device) for each in tensors_in(args) if each.is_cuda), None))
        casts = arguments.read_casts(casts, len(args))
        pairs = enumerate(zip(args, casts, strict=True))
        buffers = {index: arguments.bind(value, cast, parameters.get(index)) for index, (value, cast) in pairs}
        for slip in arguments.find_slips(args, casts, parameters):
            warnings.warn(f"kernel '{self._name}': {slip}", RuntimeWarning, stacklevel=3)
        if errors_at is not None:
            buffers[errors_at] = reported_errors.new_buffer()
        grid = grid or next(([value.numel()] for value in args if isinstance(value, torch.Tensor)), None)
        if grid is None:
            raise RuntimeError("Number of threads is undefined or has wrong dimension")
        if group is None:
            most = kernel.max_total_threads_per_threadgroup
            group = [min(max(grid[0], 1), most) if len(grid) == 1 else most]
        elif len(group) != len(grid):
            raise RuntimeError(
                "Expected !group_size.has_value() || threads->size() == group_size->size() to be true, but got false."
            )
        elif math.prod(group) > metalloid.find_target(None).max_threads_per_threadgroup:
            raise ValueError(f"Threadgroup size exceeds {kernel.max_total_threads_per_threadgroup} limit")
        try:
            kernel(*map(buffers.get, parameters), grid=grid, threadgroup=group)
        except metalloid.LimitError as error:
            raise as_host_error(error, ValueError, str(error)) from None
        if errors_at is not None:
            reported_errors.collect(buffers[errors_at])

    def _on(self, device: str | None) -> tuple[metalloid.Kernel, dict[int, metalloid.Parameter]]:
        """The kernel for a device, and its buffer parameters by index."""
        key = device or os.environ.get("METALLOID_DEVICE"), os.environ.get("METALLOID_TARGET")
        if key not in self._kernels:
            with _host_errors():
                kernel = self._library.kernel(self._name, device=device)
            self._kernels[key] = kernel, {each.index: each for each in kernel.parameters if each.role == "buffer"}
        return self._kernels[key]


@contextmanager
def _host_errors() -> Iterator[None]:
    try:
        yield
    except metalloid.CompileError as error:
        raise as_host_error(error, SyntaxError, str(error)) from None
    except metalloid.LibraryError as error:
        raise as_host_error(error, RuntimeError, f"Failed to create metal library, error: {error}") from None
    except (metalloid.LimitError, metalloid.DispatchError) as error:
        raise as_host_error(error, RuntimeError, f"Failed to created pipeline state object, error: {error}") from None
