"""What the compile process does for the checker."""

from dataclasses import dataclass

from metalloid.backends.cpu.jobs import CpuJob
from metalloid.check.probes import CheckedBinary, Watch
from metalloid.check.thorough.switches import Experiments
from metalloid.ir.job import Input


@dataclass(frozen=True)
class CompileChecked(CpuJob[CheckedBinary]):
    watch: Watch

    def run(self, given: Input) -> CheckedBinary:
        from metalloid.check.compile import CHECKED, Checking

        return Checking(given, self.variant, self.machine, self.watch).run(CHECKED).checked_binary()


class CompileExperiments(CpuJob[Experiments]):
    def run(self, given: Input) -> Experiments:
        from metalloid.check.thorough.compile import Switching

        return Switching(given, self.variant, self.machine).experiments()
