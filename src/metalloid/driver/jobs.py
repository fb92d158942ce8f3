"""What the compile process does for every back end."""

from dataclasses import dataclass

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
