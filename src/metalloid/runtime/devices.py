"""Where a kernel runs. A `Device` is all that a `Kernel` knows of a back end."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import MACHINES, host_machine
from metalloid.backends.cpu.variant import Dim3, Variant, choose_variant
from metalloid.errors import Error
from metalloid.ir.program import Program
from metalloid.runtime.compiler import Specialisation
from metalloid.runtime.wording import shown

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome

GPU_MACHINES = ("sm_75", "sm_80", "sm_90")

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

    def plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Launch:
        variant = self._variant(grid, threadgroup, whole_references)
        if variant not in self._launchers:
            binary = self._specialisation.compile("compile_variant", variant, host_machine())
            self._launchers[variant] = Launcher(binary)
        launcher, threadgroup_lengths = self._launchers[variant], list(lengths)
        return lambda objects, _, timeout: launcher(grid, threadgroup, objects, threadgroup_lengths, timeout)

    def stages(self, grid: Dim3, threadgroup: Dim3, machine: str | None) -> dict[str, str]:
        variant = self._variant(grid, threadgroup, whole_references=True)
        return self._specialisation.stages("compile_variant", variant, MACHINES[machine] if machine else host_machine())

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
