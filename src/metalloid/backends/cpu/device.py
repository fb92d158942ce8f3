"""This machine's processor as a kernel's device."""

import math
import time
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from metalloid.backends import Dim3
from metalloid.backends.cpu.generic_variants import (
    find_saved_binary,
    generic_variants,
    has_generic_code,
    has_saved_code,
)
from metalloid.backends.cpu.jobs import CompileForCpu
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import MACHINES, host_machine
from metalloid.backends.cpu.plan import Code, Plan
from metalloid.backends.cpu.pool import get_pool
from metalloid.backends.cpu.variant import choose_variant, fastest_threadgroup
from metalloid.backends.device import Device, DeviceOptions, KernelCode, Launch
from metalloid.backends.tailoring import Tailor

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome

GENERIC_SECONDS = 1.0
"""How long a saved library's generic code runs, before code for the very dispatch is worth its time to compile."""
GUESS_SECONDS = 0.002
"""The same for generic code that was compiled ahead. A program that has had time for that will have time for more."""
_SMALL_GRID = 1 << 14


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
        def plan_for(code: KernelCode) -> Plan:
            device = self if code is self.code else Cpu(code, self.options, None)
            return device._plan(grid, threadgroup, lengths, whole_references)

        if self.options.gang_width is not None or not self.code.outline.traits.gains_from_tailoring:
            return plan_for(self.code)

        def settle(general: Plan) -> None:
            if isinstance(general.code, Launcher):
                plan.threadgroup, plan.code = general.threadgroup, general.code

        plan, launch = Plan(grid, threadgroup, lengths), self._tailor.plan(plan_for, settle)
        plan.code = lambda _, __, objects, ___, timeout: launch(objects, [], timeout)
        return plan

    @cached_property
    def _tailor(self) -> Tailor:
        return Tailor(self.code, is_first=not has_saved_code(self.code))

    def _plan(self, grid: Dim3, threadgroup: Dim3, lengths: tuple[int, ...], whole_references: bool) -> Plan:
        threadgroup = self._fastest_threadgroup(grid, threadgroup)
        job = self.job(grid, threadgroup, None, whole_references)
        plan = Plan(grid, threadgroup, lengths)
        if generic := self._generic_launcher(job, threadgroup, lengths):
            plan.code = partial(self._run_saved, plan, generic, job)
        elif math.prod(grid) <= _SMALL_GRID and (guessed := self._guessed_launcher(job, threadgroup, lengths)):
            plan.code = self._until_hot(plan, guessed, job)
        else:
            plan.code = self._launcher(job)
        return plan

    def expect(self, grid: Dim3, threadgroup: Dim3) -> None:
        self._tailor.is_first = False
        job = self.job(grid, self._fastest_threadgroup(grid, threadgroup), None)
        if job in self._launchers or self.prefers_saved_code:
            return
        if math.prod(grid) > _SMALL_GRID or not self._has_guess:
            self.code.start(job)

    def guess(self, grid: Dim3, threadgroup: Dim3) -> None:
        generic = [] if self.code.outline.signature.required_threads else [self._guess]
        self.code.guess([*generic, self.job(grid, threadgroup, None)])

    def _fastest_threadgroup(self, grid: Dim3, threadgroup: Dim3) -> Dim3:
        """A saved library may have code for the very one that was asked for."""
        fastest = fastest_threadgroup(self.code.outline, grid, threadgroup)
        is_saved = fastest != threadgroup and self.code.recall(self.job(grid, threadgroup, None)) is not None
        return threadgroup if is_saved else fastest

    @property
    def _guess(self) -> CompileForCpu:
        """Code that serves any threadgroup."""
        variant = generic_variants(self.code.outline, host_machine())[-1]
        return CompileForCpu(variant._replace(guards=self.options.guards), host_machine())

    @property
    def _has_guess(self) -> bool:
        """Or will have, sooner than any other code."""
        return self.code.is_under_way(self._guess) or self.code.is_cached(self._guess)

    def _guessed_launcher(self, job: CompileForCpu, threadgroup: Dim3, lengths: tuple[int, ...]) -> Launcher | None:
        if job in self._launchers or self.code.is_cached(job) or self.code.recall(job) is not None:
            return None
        if self.options.gang_width is None and job.variant.whole_references and self._has_guess:
            launcher = self._launcher(self._guess)
            return launcher if launcher.binary.has_room(threadgroup, lengths) else None
        return None

    def _run_saved(self, plan: Plan, generic: Launcher, job: CompileForCpu, *dispatch: Any) -> "Outcome | None":
        if self._generic_seconds >= GENERIC_SECONDS:
            plan.code = self._launcher(job)
            return plan.code(*dispatch)
        start = time.perf_counter()
        outcome = generic(*dispatch)
        self._generic_seconds += time.perf_counter() - start
        return outcome

    def _until_hot(self, plan: Plan, guessed: Launcher, job: CompileForCpu) -> Code:
        """One long dispatch waits for its own code, so the next is at full speed. Short ones go on meanwhile."""
        spent = 0.0
        get_pool()  # Starting it is no part of the kernel's time.

        def launch(*dispatch: Any) -> "Outcome | None":
            nonlocal spent
            start = time.perf_counter()
            outcome = guessed(*dispatch)
            seconds = time.perf_counter() - start
            was_hot, spent = spent >= GUESS_SECONDS, spent + seconds
            if spent >= GENERIC_SECONDS or (self.code.is_cached(job) if was_hot else seconds >= GUESS_SECONDS):
                plan.code = self._launcher(job)
            elif spent >= GUESS_SECONDS and not was_hot:
                self.code.start(job)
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
