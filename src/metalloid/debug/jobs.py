"""What the compile process does for the debugger."""

from metalloid.backends.cpu.jobs import CpuJob
from metalloid.debug.probes import TracedBinary, WatchedBinary
from metalloid.ir.job import Input


class CompileWatched(CpuJob[WatchedBinary]):
    takes_program = True

    def run(self, given: Input) -> WatchedBinary:
        from metalloid.debug.compile import WATCHED, Watching

        done = Watching(given, self.variant, self.machine).run(WATCHED)
        return WatchedBinary(done.binary, done.read)


class CompileTraced(CpuJob[TracedBinary]):
    def run(self, given: Input) -> TracedBinary:
        from metalloid.debug.compile import TRACED, Tracing

        return Tracing(given, self.variant, self.machine).run(TRACED).traced_binary()
