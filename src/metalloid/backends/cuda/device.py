"""An NVIDIA GPU as a kernel's device. Generating code needs no driver, so that is imported only to run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from metalloid.backends import ON_GPU, Dim3
from metalloid.backends.cuda.abi import DispatchLayout
from metalloid.backends.cuda.jobs import CompileForCuda
from metalloid.backends.cuda.settings import gpu_settings
from metalloid.backends.cuda.variant import ARCHITECTURES, HOPPER, Variant
from metalloid.backends.device import Device, DeviceOptions, KernelCode, Launch
from metalloid.backends.gpu_array import DEFAULT_STREAM, GpuArray
from metalloid.backends.mirror import Mirror
from metalloid.backends.tailoring import Tailor

if TYPE_CHECKING:
    from metalloid.backends.cuda import driver


class Cuda(Device):
    machines = (*(f"sm_{each}" for each in ARCHITECTURES), HOPPER)
    is_numbered = changes_objects = True

    def __init__(self, code: KernelCode, options: DeviceOptions, index: int | None) -> None:
        super().__init__(code.with_settings(gpu_settings(code.settings)), options, index)
        self.name = f"cuda:{index}"
        self.gpu_index = index
        self._codes: dict[Variant, driver.Code] = {}
        self._tailored: dict[KernelCode, Cuda] = {}
        if index is not None:
            from metalloid.backends.cuda.driver import open_gpu

            self._gpu = open_gpu(index)

    def plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Launch:
        def plan_for(code: KernelCode) -> Launch:
            if code is not self.code and code not in self._tailored:
                self._tailored[code] = Cuda(code, self.options, self.gpu_index)
            return self._tailored.get(code, self)._plan(grid, threadgroup, lengths)

        # Unrolling decides which products of tiles are fused, and so how they round.
        traits = self.code.outline.traits
        if not traits.gains_from_tailoring or "simdgroup_matrix" in dict(traits.features):
            return plan_for(self.code)
        launches = list[Launch]()
        launches.append(self._tailor.plan(plan_for, settle=launches.append))
        return lambda objects, owners, timeout: launches[-1](objects, owners, timeout)

    @cached_property
    def _tailor(self) -> Tailor:
        return Tailor(self.code, is_first=True)

    def expect(self, grid: Dim3, threadgroup: Dim3) -> None:
        self._tailor.is_first = False
        super().expect(grid, threadgroup)

    def _plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...]) -> Launch:
        from metalloid.backends.cuda.launch import Launcher

        variant = self._variant(self._gpu.machine, grid, threadgroup)
        parameters = enumerate(self.code.outline.signature.parameters)
        slots = sorted((each.index or 0, at) for at, each in parameters if each.role == "threadgroup" and each.enabled)
        memory = {position: length for (_, position), length in zip(slots, lengths, strict=False)}
        launcher = Launcher(self._gpu, self.code.outline, self._load, variant, grid, memory)
        return lambda objects, owners, timeout: launcher(objects, _streams_of(owners, self._gpu.index), timeout)

    def job(self, grid: Dim3, threadgroup: Dim3, machine: str | None) -> CompileForCuda:
        inlined = sum(1 << position for position in DispatchLayout(self.code.outline.signature).slots)
        variant = self._variant(machine or self._gpu.machine, grid, threadgroup)._replace(inlined=inlined)
        return CompileForCuda(variant)

    @contextmanager
    def on_host(self, objects: list[int], owners: list[object]) -> Iterator[None]:
        from metalloid.backends.cuda.driver import call, cu

        mirror = Mirror(objects, (at for at in range(0, len(objects), 3) if objects[at] >= ON_GPU))
        copies = np.empty(mirror.size, np.uint8)
        base = copies.ctypes.data
        mirror.redirect(objects, base)
        with self._gpu.current():
            for stream in _streams_of(owners, self._gpu.index):
                call(cu.cuStreamSynchronize, stream)
            for address, size, offset in mirror.spans:
                call(cu.cuMemcpyDtoH, base + offset, address - ON_GPU, size)
        try:
            yield
        finally:
            with self._gpu.current():
                for address, size, offset in set(mirror.parts.values()):
                    call(cu.cuMemcpyHtoD, address - ON_GPU, base + offset, size)
                call(cu.cuStreamSynchronize, 0)

    def _variant(self, machine: str, grid: Dim3, threadgroup: Dim3) -> Variant:
        ragged = tuple(threads % size != 0 for threads, size in zip(grid, threadgroup, strict=True))
        guards, tf32, _ = self.options
        return Variant(machine, threadgroup, ragged, guards, stoppable=guards, tf32=tf32)

    def _load(self, variant: Variant) -> "driver.Code":
        from metalloid.backends.cuda import driver

        if variant not in self._codes:
            self._codes[variant] = driver.Code(self.code.compile(CompileForCuda(variant)))
        return self._codes[variant]


def _streams_of(owners: list[object], gpu_index: int) -> list[int]:
    """Those whose work the kernel must wait for."""
    kinds, torch = {*map(type, owners)}, sys.modules.get("torch")
    streams = [torch._C._cuda_getCurrentRawStream(gpu_index)] if torch and torch.Tensor in kinds else []
    return [*streams, DEFAULT_STREAM] if GpuArray in kinds else streams
