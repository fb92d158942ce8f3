"""What the compile process does for the profiler."""

from dataclasses import dataclass

from metalloid.backends.cpu.jobs import CpuJob
from metalloid.ir.job import Input, Job
from metalloid.profile.plan import Footprint, ProfiledBinary


@dataclass(frozen=True)
class MeasureFootprint(Job[Footprint]):
    is_saved = True

    def run(self, given: Input) -> Footprint:
        from metalloid.profile.compile import SURVEY, Surveying

        return Surveying(given).run(SURVEY).footprint


class CompileProfiled(CpuJob[ProfiledBinary]):
    def run(self, given: Input) -> ProfiledBinary:
        from metalloid.profile.compile import PROFILED, Profiling

        return Profiling(given, self.variant, self.machine).run(PROFILED).profiled_binary()
