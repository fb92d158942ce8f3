"""Compiles a kernel with its switches: a plain run's stages, and one more."""

from dataclasses import dataclass, field

from metalloid.backends.cpu.codegen import FLATTENED, VECTORISE, CpuCompilation
from metalloid.check.passes.written import Written
from metalloid.check.thorough.passes.board import Board
from metalloid.check.thorough.passes.fold_maths import fold_maths
from metalloid.check.thorough.passes.raise_precision import raise_precision
from metalloid.check.thorough.passes.vary_lanes import list_atomics, reverse_gangs, vary_reductions
from metalloid.check.thorough.switches import Experiments
from metalloid.ir.operations import Level
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.pipeline import Pipeline, Stage, on_functions, step
from metalloid.passes.stages import CLANG, DECIDED, DEFINED, INLINED, UNPIN, simplified


@dataclass
class Switching(CpuCompilation):
    written: Written = field(init=False)
    board: Board = field(init=False)

    def experiments(self) -> Experiments:
        binary = self.run(VECTORISE).binary if self.run(SWITCHED).board.switches else None
        return Experiments(binary, tuple(self.board.switches), self.objects.first_shadow)


def _read_source(c: Switching) -> None:
    c.written = Written(c.module, c.translation.builtins.functions)


def _add_board(c: Switching) -> None:
    c.objects.has_shadows = True
    c.board = Board(c.objects, c.written)


def _vary_reductions(c: Switching) -> None:
    vary_reductions(c.module.kernel, c.board, c.variant)


SWITCHED: Pipeline[Switching] = (
    CLANG,
    Stage("surveyed", None, step(_read_source), show=None),
    DECIDED,
    DEFINED,
    INLINED,
    simplified(),
    Stage("unpinned", None, UNPIN, show=None),
    FLATTENED,
    Stage(
        "switched",
        Level.OBJECTS,
        on_functions(cse_and_dce),
        step(_add_board),
        on_functions(list_atomics, lambda c, _: (c.board,)),
        step(_vary_reductions),
        on_functions(fold_maths, lambda c, _: (c.board, c.translation.builtins.math_mode)),
        on_functions(raise_precision, lambda c, _: (c.board,)),
        on_functions(reverse_gangs, lambda c, _: (c.board, c.variant)),
    ),
)
