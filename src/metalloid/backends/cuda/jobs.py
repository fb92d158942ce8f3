"""What the compile process does for an NVIDIA GPU."""

from dataclasses import dataclass

from metalloid.backends.cuda.binary import Binary
from metalloid.backends.cuda.variant import Variant
from metalloid.ir.job import Input, Job


@dataclass(frozen=True)
class CompileForCuda(Job[Binary]):
    variant: Variant

    takes_program = True

    def run(self, given: Input) -> Binary:
        from metalloid.backends.cuda.codegen import PIPELINE, CudaCompilation

        return CudaCompilation(given, self.variant).run(PIPELINE).binary
