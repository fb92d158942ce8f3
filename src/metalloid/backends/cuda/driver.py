"""NVIDIA's driver: GPUs, their errors, and loaded code. Only this module imports `cuda-bindings`."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from metalloid.backends.cuda.binary import Binary
from metalloid.backends.cuda.variant import ARCHITECTURES, HOPPER
from metalloid.errors import Error, KernelError

try:
    cu: Any = import_module("cuda.bindings.driver")
except ImportError:
    raise Error("running on an NVIDIA GPU needs cuda-bindings: pip install 'metalloid[cuda]'") from None

_OLDEST_DRIVER = 12010
_LOG_BYTES = 4096
_USUAL_SHARED_BYTES = 48 << 10
_ADVICE = {
    "OUT_OF_MEMORY": "the GPU is out of memory",
    **dict.fromkeys(
        ("ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE", "LAUNCH_FAILED"),
        "a kernel without guards has gone astray, and this process cannot use the GPU again",
    ),
    "NOT_INITIALIZED": "a process that was forked cannot use the GPU: start it with the method 'spawn'",
}


def call(function: Any, *arguments: object) -> Any:
    """Calls the driver, and gives its result if it has one."""
    code, *results = function(*arguments)
    if code:
        raise failure(code)
    return results[0] if results else None


def failure(code: Any) -> KernelError:
    advice = _ADVICE.get(code.name.removeprefix("CUDA_ERROR_"), "NVIDIA's driver reports an error")
    return KernelError(f"{advice} ({code.name})")


class Gpu:
    """We share its primary context with PyTorch, CuPy and JAX."""

    def __init__(self, index: int) -> None:
        self.index = index
        self._device = call(cu.cuDeviceGet, index)
        self.name = call(cu.cuDeviceGetName, 256, self._device).partition(b"\0")[0].decode()
        capability = 10 * self._attribute("COMPUTE_CAPABILITY_MAJOR") + self._attribute("COMPUTE_CAPABILITY_MINOR")
        if capability < ARCHITECTURES[0]:
            raise Error(f"the {self.name} has compute capability {capability / 10}, and 7.5 or later is needed")
        architecture = max(each for each in ARCHITECTURES if each <= capability)
        self.machine = HOPPER if capability == 90 else f"sm_{architecture}"
        self.resident_threads = self._attribute("MULTIPROCESSOR_COUNT")
        self.resident_threads *= self._attribute("MAX_THREADS_PER_MULTIPROCESSOR")
        self.context = call(cu.cuDevicePrimaryCtxRetain, self._device)
        self.stack_lock = threading.Lock()

    def _attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(cu.cuDeviceGetAttribute, attribute, self._device))

    @contextmanager
    def current(self) -> Iterator[None]:
        call(cu.cuCtxPushCurrent, self.context)
        try:
            yield
        finally:
            cu.cuCtxPopCurrent()


@cache
def open_gpu(index: int) -> Gpu:
    try:
        (code,) = cu.cuInit(0)
    except RuntimeError:
        raise Error("there is no NVIDIA GPU to run on: NVIDIA's driver is not installed") from None
    if code == cu.CUresult.CUDA_ERROR_NOT_INITIALIZED:
        raise failure(code)
    if code:
        raise Error(f"there is no NVIDIA GPU to run on ({code.name})")
    if call(cu.cuDriverGetVersion) < _OLDEST_DRIVER:
        raise Error("NVIDIA's driver is too old: one for CUDA 12.1 or later is needed")
    if index >= (count := call(cu.cuDeviceGetCount)):
        raise Error(f"there is no device 'cuda:{index}': the last NVIDIA GPU is 'cuda:{count - 1}'")
    return Gpu(index)


class Code:
    """A binary that the driver has compiled for the current GPU. The driver keeps a cache of its own."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        log, option = bytearray(_LOG_BYTES), cu.CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        code, module = cu.cuModuleLoadDataEx(binary.ptx.encode() + b"\0", len(options), options, [log, len(log)])
        if code:
            error = failure(code)
            error.add_note(log.partition(b"\0")[0].decode(errors="replace"))
            raise error
        weakref.finalize(self, cu.cuModuleUnload, module).atexit = False
        self.function = call(cu.cuModuleGetFunction, module, binary.entry.encode())
        self._shared_bytes = _USUAL_SHARED_BYTES

    def allow_shared_memory(self, size: int) -> None:
        if size > self._shared_bytes:
            attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call(cu.cuFuncSetAttribute, self.function, attribute, size)
            self._shared_bytes = size

    @property
    def frame_bytes(self) -> int:
        attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
        return int(call(cu.cuFuncGetAttribute, attribute, self.function))


os.register_at_fork(after_in_child=open_gpu.cache_clear)
