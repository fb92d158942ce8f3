"""The job that all back ends build on."""

from dataclasses import dataclass

from metalloid.ir.program import Program
from metalloid.passes.job import Input, Job


@dataclass(frozen=True)
class Prepare(Job[Program]):
    def run(self, given: Input) -> Program:
        from metalloid.passes.pipeline import Compilation
        from metalloid.passes.stages import PREPARE

        return Compilation(given).run(PREPARE).program
