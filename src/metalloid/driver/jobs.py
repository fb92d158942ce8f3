"""What the compile process does for every back end."""

from dataclasses import dataclass
from functools import partial

from metalloid.backends.cpu.jobs import get_ready
from metalloid.backends.cpu.machine import host_machine
from metalloid.ir.job import Input, Job, Result, Stages
from metalloid.ir.program import Program


@dataclass(frozen=True)
class Prepare(Job[Program]):
    def run(self, given: Input) -> Program:
        from metalloid.passes.pipeline import Compilation
        from metalloid.passes.stages import PREPARE

        return Compilation(given).run(PREPARE).program


def watch(job: Job[Result], given: Input) -> Stages:
    """Runs all of a job's stages, those whose result is otherwise cached too."""
    job.run(given._replace(code=Prepare().run(given)) if job.takes_program else given)
    assert given.stages is not None
    return given.stages


def start_compile_process() -> None:
    """It gets ready for the CPU, on which instruments run whatever the kernel's device."""
    machine = host_machine()  # First, since it is what refuses an unsupported system.
    from metalloid.driver import compile_process

    compile_process.start(partial(get_ready, machine))
