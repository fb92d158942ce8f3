"""What the compile process does for coverage."""

from dataclasses import dataclass

from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.job import Input, Job


@dataclass(frozen=True)
class CompileCovered(Job[Binary]):
    variant: Variant
    machine: Machine

    def run(self, given: Input) -> Binary:
        from metalloid.backends.cpu.codegen import CpuCompilation
        from metalloid.coverage.compile import COVERED

        return CpuCompilation(given, self.variant, self.machine).run(COVERED).binary
