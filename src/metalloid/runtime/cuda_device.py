"""An NVIDIA GPU as a kernel's device. Generating code needs no driver, so that is imported only to run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from metalloid.backends import ON_GPU
from metalloid.backends.cuda.abi import DispatchLayout
from metalloid.backends.cuda.jobs import CompileForCuda
from metalloid.backends.cuda.settings import gpu_settings
from metalloid.backends.cuda.variant import Dim3, Variant
from metalloid.backends.mirror import Mirror
from metalloid.driver.compiler import Specialisation
from metalloid.runtime.binding.gpu_arrays import streams_of
from metalloid.runtime.binding.memory import array_address
from metalloid.runtime.devices import Launch
from metalloid.runtime.objects import OBJECT_WORDS
from metalloid.runtime.parameters import Slots

if TYPE_CHECKING:
    from metalloid.backends.cuda.driver import Code


class Cuda:
    def __init__(self, specialisation: Specialisation, guards: bool, tf32: bool, index: int | None) -> None:
        """With no index, it can only generate code."""
        self.name = f"cuda:{index}"
        self.gpu_index = index
        self._specialisation = specialisation.with_settings(gpu_settings(specialisation.settings))
        self._guards = guards
        self._tf32 = tf32
        self._codes: dict[Variant, Code] = {}
        if index is not None:
            from metalloid.backends.cuda.driver import open_gpu

            self._gpu = open_gpu(index)
        self.program = self._specialisation.outline

    def plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Launch:
        from metalloid.backends.cuda.launch import Launcher

        variant = self._variant(self._gpu.architecture, grid, threadgroup)
        memory = dict(zip(Slots(self.program.signature, "threadgroup").positions, lengths, strict=False))
        launcher = Launcher(self._gpu, self.program, self._load, variant, grid, memory)
        return lambda objects, owners, timeout: launcher(objects, streams_of(owners, self._gpu.index), timeout)

    def stages(self, grid: Dim3, threadgroup: Dim3, machine: str | None) -> dict[str, str]:
        architecture = int(machine.removeprefix("sm_")) if machine else self._gpu.architecture
        inlined = sum(1 << position for position in DispatchLayout(self.program.signature).slots)
        variant = self._variant(architecture, grid, threadgroup)._replace(inlined=inlined)
        return self._specialisation.stages(CompileForCuda(variant))

    @contextmanager
    def on_host(self, objects: list[int], owners: list[object]) -> Iterator[None]:
        from metalloid.backends.cuda.driver import call, cu

        mirror = Mirror(objects, (at for at in range(0, len(objects), OBJECT_WORDS) if objects[at] >= ON_GPU))
        copies = np.empty(mirror.size, np.uint8)
        base = array_address(copies)
        mirror.redirect(objects, base)
        with self._gpu.current():
            for stream in streams_of(owners, self._gpu.index):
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

    def _variant(self, architecture: int, grid: Dim3, threadgroup: Dim3) -> Variant:
        ragged = tuple(threads % size != 0 for threads, size in zip(grid, threadgroup, strict=True))
        return Variant(architecture, threadgroup, ragged, self._guards, stoppable=self._guards, tf32=self._tf32)

    def _load(self, variant: Variant) -> "Code":
        from metalloid.backends.cuda.driver import Code

        if variant not in self._codes:
            self._codes[variant] = Code(self._specialisation.compile(CompileForCuda(variant)))
        return self._codes[variant]
