"""What the compile process does for coverage."""

from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.jobs import CpuJob
from metalloid.ir.job import Input


class CompileCovered(CpuJob[Binary]):
    def run(self, given: Input) -> Binary:
        from metalloid.backends.cpu.codegen import CpuCompilation
        from metalloid.coverage.compile import COVERED

        return CpuCompilation(given, self.variant, self.machine).run(COVERED).binary
