"""Where a kernel runs. A `Device` is all that a `Kernel` knows of a back end."""

import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from metalloid.backends.cpu.jobs import CompileForCpu
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import MACHINES, host_machine
from metalloid.backends.cpu.variant import Dim3, Variant, choose_variant
from metalloid.driver.compiler import Specialisation
from metalloid.errors import Error
from metalloid.ir.program import Program
from metalloid.runtime.generic_variants import find_saved_binary, has_general_code
from metalloid.wording import shown

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome

GPU_MACHINES = ("sm_75", "sm_80", "sm_90")

STAND_IN_SECONDS = 1.0
"""How long a saved library's general code runs, before code for the very dispatch is worth its time to compile."""

Launch = Callable[[list[int], list[object], float | None], "Outcome | None"]
"""Takes a dispatch's objects, their owners and its timeout, and returns when it has ended. None is a clean run."""


class Device(Protocol):
    """A back end, set up for one kernel."""

    name: str
    program: Program
    """Without its code."""
    gpu_index: int | None
    """Whose arrays can be bound, beside the host's."""

    def plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Launch:
        """For a grid that is not empty. `lengths` are those of the threadgroup parameters, in order of index."""

    def stages(self, grid: Dim3, threadgroup: Dim3, machine: str | None) -> dict[str, str]:
        """The code after each stage of compilation."""

    def on_host(self, objects: list[int], owners: list[object]) -> AbstractContextManager[None]:
        """Inside, all the objects are in the host's memory."""


def open_device(name: object, specialisation: Specialisation, guards: bool, tf32: bool) -> Device:
    if name == "cpu":
        return Cpu(specialisation, guards)
    if not (isinstance(name, str) and (match := re.fullmatch(r"cuda(?::([0-9]{1,4}))?", name))):
        raise Error(f"there is no device {shown(name)}: choose 'cpu', 'cuda', or 'cuda:1' for the second NVIDIA GPU")
    from metalloid.runtime.cuda_device import Cuda

    return Cuda(specialisation, guards, tf32, int(match[1] or 0))


def device_for(machine: str, specialisation: Specialisation, guards: bool, tf32: bool) -> Device:
    """One that can generate code for the machine, which need not be at hand."""
    if machine in MACHINES:
        return Cpu(specialisation, guards)
    if machine not in GPU_MACHINES:
        raise Error(f"there is no machine {shown(machine)}: choose from {', '.join((*MACHINES, *GPU_MACHINES))}")
    from metalloid.runtime.cuda_device import Cuda

    return Cuda(specialisation, guards, tf32, None)


class Cpu:
    name = "cpu"
    gpu_index: int | None = None

    def __init__(self, specialisation: Specialisation, guards: bool) -> None:
        self.program = specialisation.outline
        self.gang_width: int | None = None
        self._specialisation = specialisation
        self._guards = guards
        self._launchers: dict[Variant, Launcher] = {}
        self._stand_in_seconds = 0.0

    def plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Launch:
        variant = self._variant(grid, threadgroup, whole_references)
        threadgroup_lengths = list(lengths)
        if (stand_in := self._stand_in(variant, threadgroup, lengths)) is None:
            launcher = self._launcher(variant)
            return lambda objects, _, timeout: launcher(grid, threadgroup, objects, threadgroup_lengths, timeout)

        def launch(objects: list[int], _: list[object], timeout: float | None) -> "Outcome | None":
            if self._stand_in_seconds >= STAND_IN_SECONDS:
                return self._launcher(variant)(grid, threadgroup, objects, threadgroup_lengths, timeout)
            start = time.perf_counter()
            outcome = stand_in(grid, threadgroup, objects, threadgroup_lengths, timeout)
            self._stand_in_seconds += time.perf_counter() - start
            return outcome

        return launch

    @property
    def prefers_saved_code(self) -> bool:
        """Whether it has general code from a saved library, which has not yet run for long."""
        return self._stand_in_seconds < STAND_IN_SECONDS and self._has_general_code

    @cached_property
    def _has_general_code(self) -> bool:
        return has_general_code(self._specialisation)

    def _launcher(self, variant: Variant) -> Launcher:
        if variant not in self._launchers:
            binary = self._specialisation.compile(CompileForCpu(variant, host_machine()))
            self._launchers[variant] = Launcher(binary)
        return self._launchers[variant]

    def _stand_in(self, variant: Variant, threadgroup: Dim3, lengths: tuple[int, ...]) -> Launcher | None:
        if variant in self._launchers or self.gang_width is not None:
            return None
        if (saved := find_saved_binary(self._specialisation, variant, threadgroup, lengths)) is None:
            return None
        wanted = CompileForCpu(variant, host_machine())
        is_at_hand = self._specialisation.recall(wanted) or self._specialisation.is_cached(wanted)
        return None if is_at_hand else Launcher(saved)

    def stages(self, grid: Dim3, threadgroup: Dim3, machine: str | None) -> dict[str, str]:
        variant = self._variant(grid, threadgroup, whole_references=True)
        return self._specialisation.stages(CompileForCpu(variant, MACHINES[machine] if machine else host_machine()))

    def on_host(self, objects: list[int], owners: list[object]) -> AbstractContextManager[None]:
        return nullcontext()

    def _variant(self, grid: Dim3, threadgroup: Dim3, whole_references: bool) -> Variant:
        return choose_variant(
            self.program,
            grid,
            threadgroup,
            guards=self._guards,
            whole_references=whole_references,
            gang_width=self.gang_width,
        )
