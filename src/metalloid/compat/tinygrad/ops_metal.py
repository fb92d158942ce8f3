"""Stands in for `tinygrad.runtime.ops_metal`, so that what tinygrad's Metal renderer writes runs here."""

import ctypes
import functools
import inspect
import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tinygrad import device as host
from tinygrad import helpers
from tinygrad.renderer.cstyle import MetalRenderer

import metalloid

Dim3 = tuple[int, int, int]

_profiled = getattr(helpers, "cpu_profile", None) or host.cpu_profile  # It moved in 0.11.
_AS_COPY = {"is_copy": True} if "is_copy" in inspect.signature(_profiled).parameters else {}
"""Up to 0.12 a profile marks its copies. Later they have a device of their own."""


def _library(source: bytes) -> metalloid.Library:
    return metalloid.compile(source, fast_math=False)


class MetalCompiler(host.Compiler):  # type: ignore[misc]
    """A binary is its source. Compiling fills metalloid's cache, which tinygrad's workers share with their parent."""

    def __init__(self) -> None:
        super().__init__(None)  # Out of tinygrad's own cache, where a Mac keeps real binaries.

    def compile(self, src: str) -> bytes:
        try:
            library = _library(src.encode())
            for name in library.names:
                library.kernel(name)
        except metalloid.CompileError as error:
            raise host.CompileError(str(error)) from None
        except metalloid.LimitError:
            pass  # Metal refuses the pipeline, and not the library.
        return src.encode()

    def disassemble(self, lib: bytes) -> None:
        library = _library(lib)
        for name in library.names:
            print(library.kernel(name).stages()["ir"])


class MetalBuffer:
    def __init__(self, buf: NDArray[np.uint8], size: int, offset: int = 0) -> None:
        self.buf, self.size, self.offset = buf, size, offset
        self.memory = buf[offset : offset + size]


class MetalProgram:
    def __init__(self, dev: "MetalDevice", name: Any, lib: bytes = b"", **_: Any) -> None:
        """From 0.14 on, the second argument holds both the name and the binary."""
        if not isinstance(name, str):
            name, lib = name.name, name.lib
        self.dev, self.name, self.lib = dev, name, lib
        try:
            self._kernel = _library(self.lib).kernel(self.name, target=dev.target.name)
        except metalloid.Error as error:
            raise RuntimeError(str(error)) from error
        self.max_total_threads = dev.target.max_threads_per_threadgroup

    def __call__(
        self,
        *bufs: MetalBuffer,
        global_size: Dim3 = (1, 1, 1),
        local_size: Dim3 = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        **_: Any,
    ) -> float | None:
        kernel = self._kernel
        if math.prod(local_size) > self.max_total_threads:
            raise RuntimeError(
                f"local size {local_size} bigger than {self.max_total_threads} with exec width "
                f"{kernel.thread_execution_width} memory length {kernel.static_threadgroup_memory_length}"
            )
        # As bytes, because tinygrad lets a value wrap to its parameter's width.
        arguments = [*(each.memory for each in bufs), *(bytes(ctypes.c_int64(value)) for value in vals)]
        start = time.perf_counter()
        with _profiled(self.name, self.dev.device):
            kernel(*arguments, threadgroups=tuple(global_size), threadgroup=tuple(local_size))
        return time.perf_counter() - start if wait else None


class MetalAllocator(host.LRUAllocator):  # type: ignore[misc]
    def _alloc(self, size: int, options: Any) -> MetalBuffer:
        if options.external_ptr:
            raise metalloid.Error("external_ptr names an MTLBuffer of Apple's, which is not supported: copy the data")
        return MetalBuffer(np.zeros(size, np.uint8), size)

    def _transfer(self, dest: MetalBuffer, src: MetalBuffer, sz: int, src_dev: Any, dest_dev: Any) -> None:
        with _profiled(f"COPY {src_dev.device} -> {dest_dev.device}", src_dev.device, **_AS_COPY):
            dest.memory[:sz] = src.memory[:sz]

    def _as_buffer(self, src: MetalBuffer) -> memoryview:
        return src.memory.data

    def _copyin(self, dest: MetalBuffer, src: memoryview) -> None:
        with self._copying("TINY -> METAL"):
            self._as_buffer(dest)[:] = src

    def _copyout(self, dest: memoryview, src: MetalBuffer) -> None:
        with self._copying("METAL -> TINY"):
            dest[:] = self._as_buffer(src)

    def _copying(self, title: str) -> Any:
        return _profiled(title, self.dev.device + ":COPY" * (not _AS_COPY), **_AS_COPY)

    def _offset(self, buf: MetalBuffer, size: int, offset: int) -> MetalBuffer:
        return MetalBuffer(buf.buf, size, offset)


class MetalDevice(host.Compiled):  # type: ignore[misc]
    """It has no graphs, like the virtual GPUs of macOS, so `TinyJit` replays kernels one by one."""

    def __init__(self, device: str) -> None:
        self.target = metalloid.find_target()
        host.Compiled.profile_events += [host.ProfileDeviceEvent(device)]
        allocator, runtime = MetalAllocator(self), functools.partial(MetalProgram, self)
        parameters = inspect.signature(host.Compiled).parameters
        if "arch" in parameters:
            program = MetalProgram if hasattr(host, "TinyELF") else runtime
            super().__init__(device, allocator, [MetalRenderer], program, arch=self.target.family)
        elif "compilers" in parameters:
            super().__init__(
                device, allocator, host.CompilerSet([host.CompilerPair(_renderer, MetalCompiler)]), runtime
            )
        else:
            super().__init__(device, allocator, _renderer(), MetalCompiler(), runtime)


def _renderer() -> Any:
    """Before 0.13 the renderer uses SIMD-group matrices only if the host's processor is called arm64."""
    from tinygrad.renderer import cstyle

    renderer = MetalRenderer()
    has_matrices = "simdgroup_matrix" in metalloid.find_target().features
    renderer.tensor_cores = (MetalRenderer.tensor_cores or cstyle.tc.metal) if has_matrices else []
    return renderer
