"""`torch.mps.compile_shader`."""

import math
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack
from typing import Any, NamedTuple, TypeVar

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

import metalloid
from metalloid.compat.chosen_gpu import chosen_gpu
from metalloid.compat.host_errors import as_host_error
from metalloid.compat.torch import arguments, device, reported_errors
from metalloid.compat.torch.device import HAS_CUDA, behind
from metalloid.compat.torch.doubts import find_doubts
from metalloid.dispatch import ledger
from metalloid.dispatch.gathering import open_gatherings
from metalloid.origins import Place, find_callers, with_origins

_INCLUDE_DIR = Path(torch.__file__).with_name("include")
_TRACED = (FakeTensor, FunctionalTensor)
"""They have no memory, so on a Mac a kernel gets null buffers, and nothing tells the tracer of it."""
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _opaque(function: _Function) -> _Function:
    """On a Mac this is C++, where `torch.compile` breaks its graph. `torch.compiler.disable` would cost each call."""
    frames = torch._C._dynamo.eval_frame
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(*[frames._FrameAction.SKIP] * 2))
    vars(function)["_torchdynamo_disable"] = True
    return function


@_opaque
def compile_shader(source: str) -> "ShaderLibrary":
    """A library whose attributes are the kernels of the source, as `torch.mps.compile_shader` makes it."""
    if not isinstance(source, str):
        raise AttributeError(f"{type(source).__name__!r} object has no attribute 'split': the source must be a string")
    fast_math = os.environ.get("PYTORCH_MPS_FAST_MATH", "0") != "0"
    callers = find_callers()
    with _host_errors():
        text = with_origins(source, callers)
        library = metalloid.compile(text, include_dirs=[_INCLUDE_DIR], fast_math=fast_math)
        library.validate()
    return ShaderLibrary(library, source, callers)


@_opaque
def load_metallib(source: bytes | bytearray | str | os.PathLike[str]) -> "ShaderLibrary":
    """Takes what Apple's tools or `metalloid xcrun` have built."""
    if not isinstance(source, bytes | bytearray | str | os.PathLike):
        raise TypeError(f"expected bytes or path, got {type(source).__name__}")
    with _host_errors(), tempfile.NamedTemporaryFile(suffix=".metallib") as file:
        if isinstance(source, bytes | bytearray):
            file.write(source)
            file.flush()
            source = file.name
        return ShaderLibrary(metalloid.load(source), "", find_callers())


class ShaderLibrary:
    def __init__(self, library: metalloid.Library, source: str, callers: tuple[Place, ...]) -> None:
        self.__kernels = {name: MetalKernel(library, name, source, callers) for name in library.names}
        vars(self).update(self.__kernels)

    def __dir__(self) -> list[str]:
        return list(self.__kernels)

    def __getattr__(self, name: str) -> "MetalKernel":
        if name.startswith(("__", "_ShaderLibrary")):
            raise AttributeError(name)
        raise RuntimeError(f"Failed to create function state object for: {name}")


class _Pipeline(NamedTuple):
    """A kernel for one device and target."""

    kernel: metalloid.Kernel
    parameters: dict[int, metalloid.Parameter]
    """Its buffers, by index."""
    misread: Mapping[int, type]
    """The kind of Python number whose bits each would misread."""
    most_threads: int


class MetalKernel:
    def __init__(self, library: metalloid.Library, name: str, source: str, callers: tuple[Place, ...]) -> None:
        self._library, self._name, self._source = library, name, source
        # Inductor binds a tensor for its memory alone, and writes the strides into the source.
        self._is_doubted = not _is_inductor_calling()
        self._pipelines: dict[object, _Pipeline] = {}
        self._entry = ledger.enter_kernel(name, *callers[:1] and callers[0])

    @property
    def max_threads_per_threadgroup(self) -> int:
        return self._on(None).kernel.max_total_threads_per_threadgroup

    @property
    def thread_execution_width(self) -> int:
        return self._on(None).kernel.thread_execution_width

    @property
    def static_thread_group_memory_length(self) -> int:
        return self._on(None).kernel.static_threadgroup_memory_length

    def occupancy(self, threadgroup: Any = None, *, group_size: Any = None) -> "metalloid.Occupancy":
        """As `metalloid.Kernel.occupancy`, with either name for the size. PyTorch's own kernels lack it."""
        return self._on(None).kernel.occupancy(group_size if threadgroup is None else threadgroup)

    @_opaque
    def __call__(
        self,
        *args: Any,
        threads: Any = None,
        group_size: Any = None,
        arg_casts: str | dict[int, str] | None = None,
        error_buf_idx: int | None = None,
    ) -> None:
        """Binds argument i to buffer i, and runs the kernel on the device of its tensors."""
        grid, group = arguments.read_size(threads), arguments.read_size(group_size)
        casts = arguments.read_casts(arg_casts, len(args))
        if device.stream:
            device.stream.catch_up()
        with torch._C.DisableTorchFunction():
            kernel, parameters, misread, most_threads = self._on(_gpu_of(args) if HAS_CUDA else None)
            buffers, may_mix = {}, False
            for index, value in enumerate(args):
                if isinstance(value, _TRACED):
                    return self._warn(
                        "it is called while PyTorch traces, so the compiled code lacks it: wrap it in a custom_op"
                    )
                buffers[index] = arguments.bind(value, casts[index], parameters.get(index))
                if isinstance(value, torch.Tensor):
                    grid, may_mix = grid or [value.numel()], may_mix or not value.is_mps
                elif isinstance(value, (list, tuple)):
                    may_mix = may_mix or isinstance(value[0], torch.Tensor)
                elif value and not casts[index] and isinstance(value, misread.get(index, ())):
                    self._warn(_misreading(value, parameters[index]))
            if may_mix:
                arguments.check_devices(args)
            doubts = list(find_doubts(args, parameters, self._source)) if open_gatherings and self._is_doubted else None
        if error_buf_idx is not None:
            buffers[error_buf_idx] = reported_errors.new_buffer()
        if grid is None:
            raise RuntimeError("Number of threads is undefined or has wrong dimension")
        if group is None:
            most = kernel.max_total_threads_per_threadgroup
            group = [min(max(grid[0], 1), most) if len(grid) == 1 else most]
        elif len(group) != len(grid):
            raise RuntimeError(
                "Expected !group_size.has_value() || threads->size() == group_size->size() to be true, but got false."
            )
        elif math.prod(group) > most_threads:
            raise ValueError(f"Threadgroup size exceeds {kernel.max_total_threads_per_threadgroup} limit")
        self._entry.dispatches += 1
        token = doubts and ledger.doubts.set(doubts)
        try:
            kernel(*map(buffers.get, parameters), grid=tuple(grid), threadgroup=tuple(group))
        except metalloid.LimitError as error:
            raise as_host_error(error, ValueError, str(error)) from None
        finally:
            if token:
                ledger.doubts.reset(token)
        if error_buf_idx is not None:
            reported_errors.collect(buffers[error_buf_idx])

    def _warn(self, slip: str) -> None:
        warnings.warn(f"kernel '{self._name}': {slip}", RuntimeWarning, stacklevel=3)

    def _on(self, gpu: str | None) -> _Pipeline:
        if (key := (gpu, chosen_gpu())) not in self._pipelines:
            with _host_errors(), ledger.building_for(self._entry):
                kernel = self._library.kernel(self._name, device=gpu)
            parameters = {each.index: each for each in kernel.parameters if each.role == "buffer"}
            scalars = {index: each.dtype.base for index, each in parameters.items() if each.dtype.base.itemsize > 1}
            misread = {at: int if each.kind == "f" else float for at, each in scalars.items() if each.kind in "fiu"}
            most_threads = metalloid.find_target(None).max_threads_per_threadgroup
            self._pipelines[key] = _Pipeline(kernel, parameters, misread, most_threads)
        return self._pipelines[key]


def _misreading(value: object, parameter: metalloid.Parameter) -> str:
    kind = "an int64" if isinstance(value, int) else "a float32"
    return f"'{parameter.name}' is a {parameter.type}, but PyTorch passes the bits of {kind}"


def _is_inductor_calling() -> bool:
    return any(frame.f_globals.get("__name__", "").startswith("torch._inductor") for frame, _ in walk_stack(None))


def _gpu_of(values: tuple[Any, ...]) -> str | None:
    tensors = (behind(each) for each in arguments.tensors_in(values) if not isinstance(each, _TRACED))
    return next((str(each.device) for each in tensors if each.is_cuda), None)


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
