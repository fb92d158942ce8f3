"""Runs a random kernel through metalloid, and compares what it wrote with the oracle's."""

import multiprocessing
import re
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

import numpy as np

import metalloid
from tests.random_kernels import oracle, printer
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import Undefined
from tests.random_kernels.memory import dtype_of, first_contents

TARGETS = {32: "m1", 64: "radeon-pro-vega-64"}
GANG_WIDTHS = (4, 8, 16, 32, 64)
_TIMEOUT_SECONDS = 10
_MARGIN = 64
"""Elements on each side of a buffer, in which a stray write shows."""


class Configuration(NamedTuple):
    simd_width: int
    gang_width: int | None
    guards: bool
    checked: bool = False

    def __str__(self) -> str:
        width = f"gang width {self.gang_width}" if self.gang_width else f"target {TARGETS[self.simd_width]}"
        return f"{width}, " + ("checked" if self.checked else f"guards {'on' if self.guards else 'off'}")


class FalseAlarm(Exception):
    pass


class Failure(NamedTuple):
    configuration: Configuration
    kind: str
    """The same for failures that may have the same cause."""
    detail: str


def configurations(program: s.Program) -> list[Configuration]:
    widths = [(width, None) for width in TARGETS] if s.sees_simd_width(program) else [(32, w) for w in GANG_WIDTHS]
    return [Configuration(*pair, guards) for pair in widths for guards in (True, False)]


def checked_configurations(program: s.Program) -> list[Configuration]:
    widths = TARGETS if s.sees_simd_width(program) else [32]
    return [Configuration(width, None, guards=True, checked=True) for width in widths]


def dispatch_arguments(program: s.Program) -> dict[str, Any]:
    grid, threadgroup = program.dispatch.grid, program.dispatch.threadgroup
    groups = tuple(threads // size for threads, size in zip(grid, threadgroup, strict=True))
    arguments = {"threadgroups": groups} if program.dispatch.by_threadgroups else {"grid": grid}
    lengths = [-(-tile.length * dtype_of(tile.element).itemsize // 16) * 16 for tile in program.tiles if tile.dynamic]
    return arguments | {"threadgroup": threadgroup} | ({"threadgroup_memory": tuple(lengths)} if lengths else {})


def compare(program: s.Program, chosen: Sequence[Configuration]) -> list[Failure]:
    try:
        expected = {width: oracle.run(program, width).buffers for width in {each.simd_width for each in chosen}}
    except Undefined as error:
        return [Failure(chosen[0], "the kernel is not well defined", str(error))]
    failures, library = [], None
    for configuration in chosen:
        try:
            library = library or metalloid.compile(printer.source(program))
            if difference := _run(library, program, configuration, expected[configuration.simd_width]):
                failures.append(Failure(configuration, "wrong values", difference))
        except Exception as error:
            gist = re.sub(r"%[\w.]+|\d+", "N", str(error).strip().partition("\n")[0])[:60]
            failures.append(Failure(configuration, f"{type(error).__name__}: {gist}", str(error)))
    return failures


def _run(library: Any, program: s.Program, configuration: Configuration, expected: dict[str, np.ndarray]) -> str:
    kernel = library.kernel(printer.KERNEL_NAME, target=TARGETS[configuration.simd_width], guards=configuration.guards)
    kernel._force_gang_width(configuration.gang_width)
    padded = {b.name: _with_margins(first_contents(b)[: len(expected[b.name])]) for b in program.buffers}
    buffers = [array[_MARGIN:-_MARGIN] for array in padded.values()]
    uniforms = [uniform.value for uniform in program.uniforms]
    with warnings.catch_warnings(action="error", category=metalloid.FaultWarning):
        dispatch = kernel.check if configuration.checked else kernel
        report = dispatch(*buffers, *uniforms, **dispatch_arguments(program), timeout=_TIMEOUT_SECONDS)
    if configuration.checked and (alarms := [each for each in report.findings if not _is_provoked(each)]):
        raise FalseAlarm("\n".join(f"{each.kind} at line {each.line}: {each.message}: {each.label}" for each in alarms))
    for name, actual in padded.items():
        right = _with_margins(expected[name])
        wrong = np.flatnonzero(actual != right)
        if wrong.size:
            shown = wrong[:8]
            return (
                f"{wrong.size} of {len(expected[name])} elements of {name} differ: at {(shown - _MARGIN).tolist()} "
                f"it has {actual[shown].tolist()} for {right[shown].tolist()}"
            )
    return ""


def _is_provoked(finding: Any) -> bool:
    """The generator means to return before barriers and to let indices wrap, which is well defined but suspect."""
    return finding.kind == "index-overflow" or (finding.kind, finding.severity) == ("divergent-barrier", "warning")


def _with_margins(array: np.ndarray) -> np.ndarray:
    return np.pad(array, _MARGIN, constant_values=77)


class Sandbox:
    """Compares in another process, since wrong code without guards may crash."""

    def __init__(self) -> None:
        self._process: ProcessPoolExecutor | None = None

    def compare(self, program: s.Program, chosen: Sequence[Configuration]) -> list[Failure]:
        self._process = self._process or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._process.submit(compare, program, chosen).result()
        except BrokenProcessPool:
            self.close()
        if len(chosen) == 1:
            return [Failure(chosen[0], "crash", "the process died")]
        failures = [failure for configuration in chosen for failure in self.compare(program, [configuration])]
        return failures or [Failure(chosen[0], "crash", "the process died, but not when it was tried again")]

    def close(self) -> None:
        if self._process:
            self._process.shutdown()
        self._process = None
