"""What the compile process does for the CPU."""

from dataclasses import dataclass

from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.job import Input, Job, Result


@dataclass(frozen=True)
class CpuJob(Job[Result]):
    variant: Variant
    machine: Machine


class CompileForCpu(CpuJob[Binary]):
    takes_program = is_saved = True

    def run(self, given: Input) -> Binary:
        from metalloid.backends.cpu.codegen import PLAIN, CpuCompilation

        return CpuCompilation(given, self.variant, self.machine).run(PLAIN).binary


def get_ready(machine: Machine) -> None:
    """Imports the passes, and builds the pool and the support routines, while the first kernel is on its way."""
    import threading
    from importlib import import_module

    from metalloid.backends.cpu.pool import pool_code

    import_module("metalloid.backends.cpu.codegen")
    threading.Thread(target=pool_code, args=(machine,), daemon=True).start()
