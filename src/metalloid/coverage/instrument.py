"""Coverage as an instrument, and `metalloid.covering`: blocks in which every dispatch counts the lines that it reaches.

A twin of the kernel, with a mark before each statement, runs on copies of the buffers, with `coverage.c` as its
observer. So the real dispatch, whether plain, checked or profiled, gives what it would without coverage.
"""

import copy
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import Machine, host_machine
from metalloid.backends.cpu.observer import OBSERVER_WORDS, start_observer
from metalloid.backends.cpu.variant import Variant
from metalloid.coverage.jobs import CompileCovered
from metalloid.coverage.report import Coverage
from metalloid.coverage.sources import Sources, read_roots
from metalloid.coverage.tally import Subject, Tally, describe, sum_up
from metalloid.dispatch.gathering import gathering
from metalloid.dispatch.instrument import Instrument, Observation, Role
from metalloid.dispatch.model import Dispatch
from metalloid.driver.producer import Producer
from metalloid.driver.source_module import SourceModule
from metalloid.driver.specialisation import Specialisation
from metalloid.errors import CompileError, LibraryError
from metalloid.frontend.statements import mark_statements
from metalloid.ir.marks import NO_MARKS

_SOURCE = Path(__file__).with_name("coverage.c")

_NO_SOURCE = "it was compiled by Apple's tools, and has no source"
_marked: WeakKeyDictionary[SourceModule, tuple[SourceModule, Subject]] = WeakKeyDictionary()


@contextmanager
def covering(sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ".") -> Iterator[Coverage]:
    """Counts the lines that the dispatches inside the block reach, those of other threads and of child processes too.

    `sources` are the files to report on, and folders that hold them. The result is filled in when the block ends.
    """
    roots, coverage, process = read_roots(sources), Coverage(), os.getpid()
    tallies: dict[str, Tally] = {}

    def gather(observation: Observation) -> None:
        (kernel, counts, failure), subject, _ = observation
        tally = tallies.setdefault(subject.key, Tally(subject))
        tally.counts.update(counts)
        tally.dispatches[kernel] += 1
        coverage.dispatches += 1
        if failure and (note := f"{kernel} was not counted: {failure}") not in coverage.notes:
            coverage.notes.append(note)

    try:
        with gathering(CoverageInstrument(), gather, subprocesses=True):
            yield coverage
    finally:
        if process == os.getpid():
            sum_up(coverage, tallies.values(), Sources(roots))


class CoverageInstrument(Instrument):
    role = Role.FOLLOWS

    @staticmethod
    def typical_job(code: Specialisation, variant: Variant, machine: Machine) -> tuple[Specialisation, CompileCovered]:
        twin = Specialisation(_mark(code.module)[0], code.name, code.constants, code.settings)
        return twin, CompileCovered(variant, machine)

    def run(self, dispatch: Dispatch) -> Observation:
        """Its data are the kernel's name, the threads at each mark, and why nothing could be counted."""
        if not isinstance(module := dispatch.code.module, SourceModule):
            return Observation((dispatch.name, {}, _NO_SOURCE), Subject(module.key, NO_MARKS, {}))
        _, subject = _mark(module)
        twin = dispatch.load(_load, dispatch.variant()) if all(dispatch.grid) else ""
        if isinstance(twin, str):
            return Observation((dispatch.name, {}, twin), subject)
        state = np.zeros(OBSERVER_WORDS + len(subject.marks.lines), np.uint64)
        start_observer(_SOURCE, state.ctypes.data)
        dispatch.launch(twin, state.ctypes.data)
        (reached,) = state[OBSERVER_WORDS:].nonzero()
        counts = dict(zip(reached.tolist(), state[OBSERVER_WORDS + reached].tolist(), strict=True))
        return Observation((dispatch.name, counts, ""), subject)


def _mark(module: Producer) -> tuple[SourceModule, Subject]:
    if not isinstance(module, SourceModule):
        raise LibraryError(f"{module.path} has no covered code: {_NO_SOURCE}")
    if module not in _marked:
        parts, marks = [copy.copy(each) for each in (module, *module.partners)], NO_MARKS
        for part in parts:
            part._unit, marks = mark_statements(part._load_unit(), marks)
        marked = parts[0]
        marked.key, marked.partners = f"marked {module.key}", tuple(parts[1:])
        _marked[module] = marked, describe(module.key, [each._load_unit() for each in parts], marks)
    return _marked[module]


def _load(dispatch: Dispatch, variant: Variant) -> Launcher | str:
    """The twin's code, or else why there is none."""
    twin, job = CoverageInstrument.typical_job(dispatch.code, variant, host_machine())
    try:
        return Launcher(twin.compile(job))
    except CompileError as error:
        return str(error).partition("\n")[0]
