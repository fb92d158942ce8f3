"""This machine's processor as a kernel's device."""

import time
from functools import cached_property
from typing import TYPE_CHECKING

from metalloid.backends import Dim3
from metalloid.backends.cpu.generic_variants import find_saved_binary, has_generic_code
from metalloid.backends.cpu.jobs import CompileForCpu
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import MACHINES, host_machine
from metalloid.backends.cpu.variant import choose_variant
from metalloid.backends.device import Device, DeviceOptions, KernelCode, Launch

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome

GENERIC_SECONDS = 1.0
"""How long a saved library's generic code runs, before code for the very dispatch is worth its time to compile."""


class Cpu(Device):
    machines = MACHINES
    name = "cpu"

    def __init__(self, code: KernelCode, options: DeviceOptions, index: int | None) -> None:
        super().__init__(code, options, index)
        self._launchers: dict[CompileForCpu, Launcher] = {}
        self._generic_seconds = 0.0

    def job(self, grid: Dim3, threadgroup: Dim3, machine: str | None, whole_references: bool = True) -> CompileForCpu:
        processor = MACHINES[machine] if machine else host_machine()
        variant = choose_variant(
            self.code.outline,
            grid,
            threadgroup,
            guards=self.options.guards,
            whole_references=whole_references,
            gang_width=self.options.gang_width,
            machine=processor,
        )
        return CompileForCpu(variant, processor)

    def plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Launch:
        job = self.job(grid, threadgroup, None, whole_references)
        if (generic := self._generic_launcher(job, threadgroup, lengths)) is None:
            launcher = self._launcher(job)
            return lambda objects, _, timeout: launcher(grid, threadgroup, objects, lengths, timeout)

        def launch(objects: list[int], _: list[object], timeout: float | None) -> "Outcome | None":
            if self._generic_seconds >= GENERIC_SECONDS:
                return self._launcher(job)(grid, threadgroup, objects, lengths, timeout)
            start = time.perf_counter()
            outcome = generic(grid, threadgroup, objects, lengths, timeout)
            self._generic_seconds += time.perf_counter() - start
            return outcome

        return launch

    @property
    def prefers_saved_code(self) -> bool:
        return self._generic_seconds < GENERIC_SECONDS and self._has_generic_code

    @cached_property
    def _has_generic_code(self) -> bool:
        return has_generic_code(self.code)

    def _launcher(self, job: CompileForCpu) -> Launcher:
        if job not in self._launchers:
            self._launchers[job] = Launcher(self.code.compile(job))
        return self._launchers[job]

    def _generic_launcher(self, job: CompileForCpu, threadgroup: Dim3, lengths: tuple[int, ...]) -> Launcher | None:
        if job in self._launchers or self.options.gang_width is not None:
            return None
        saved = find_saved_binary(self.code, job.variant, threadgroup, lengths)
        if saved is None or self.code.recall(job) is not None or self.code.is_cached(job):
            return None
        return Launcher(saved)
