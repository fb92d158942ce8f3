"""Counts the lines that one dispatch reaches.

A twin of the kernel, with a mark before each statement, runs first and on copies of the buffers. So the real dispatch,
whether plain, checked or profiled, gives what it would without coverage.
"""

import copy
import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from metalloid import journal
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import host_machine
from metalloid.backends.cpu.observer import Launch
from metalloid.backends.cpu.variant import Variant, choose_variant
from metalloid.backends.mirror import Mirror
from metalloid.coverage.jobs import CompileCovered
from metalloid.coverage.run import run_covered
from metalloid.coverage.tally import Subject
from metalloid.driver.compiler import Module, Specialisation
from metalloid.errors import CompileError, LimitError
from metalloid.frontend.statements import mark_statements
from metalloid.runtime.binding.memory import array_address
from metalloid.runtime.checking import listening_blocks
from metalloid.runtime.covered_sources import Visit, describe
from metalloid.runtime.covering import open_coverages
from metalloid.runtime.geometry import Request
from metalloid.runtime.objects import OBJECT_WORDS

if TYPE_CHECKING:
    from metalloid.runtime.kernel import Kernel

_PATIENCE = 1.0
"""The seconds after which the checker is asked whether a checked dispatch ends at all."""

_marked: WeakKeyDictionary[Module, tuple[Module, Subject]] = WeakKeyDictionary()
_twins: WeakKeyDictionary[Specialisation, Callable[[Variant], Launcher | str]] = WeakKeyDictionary()
_described: set[tuple[str, str]] = set()


def count_lines(
    kernel: "Kernel",
    request: Request,
    objects: list[int],
    owners: list[object],
    timeout: float | None,
    is_checked: bool,
) -> None:
    with suppress(LimitError):  # The real dispatch tells of it.
        grid, threadgroup, lengths, whole_references = kernel._geometry.settle(request)
        _, subject = _mark(kernel._specialisation.module)
        visit = Visit(subject.key, kernel.name, {})
        if all(grid):
            variant = choose_variant(
                kernel._program, grid, threadgroup, whole_references=whole_references, observed=True
            )
            twin = _twin(kernel._specialisation)(variant)
            if isinstance(twin, str):
                visit = visit._replace(failure=twin)
            else:
                with kernel._device.on_host(objects, owners):
                    launch = Launch(grid, threadgroup, objects, list(lengths), timeout)
                    is_checked = is_checked or bool(listening_blocks())
                    visit = visit._replace(counts=_count(kernel, twin, launch, len(subject.marks.lines), is_checked))
        for path in open_coverages.copy():
            if (path, subject.key) not in _described and journal.read_options(path):
                journal.append(path, subject)
                _described.add((path, subject.key))
            if (path, subject.key) in _described:
                journal.append(path, visit)


def _count(kernel: "Kernel", twin: Launcher, launch: Launch, marks: int, is_checked: bool) -> dict[int, int]:
    """The checker stops an endless loop, and the twin would not."""
    if is_checked and launch.timeout is None:
        with _on_copies(kernel, launch._replace(timeout=_PATIENCE)) as hurried:
            counts, is_late = run_covered(twin, hurried, marks)
        if not is_late or _is_endless(kernel, launch):
            return counts
    with _on_copies(kernel, launch) as copied:
        return run_covered(twin, copied, marks)[0]


def _is_endless(kernel: "Kernel", launch: Launch) -> bool:
    from metalloid.runtime.checked_launch import launch_checked

    with _on_copies(kernel, launch) as copied:
        findings, _ = launch_checked(
            kernel._specialisation,
            copied,
            bound_lengths=copied.objects[1::OBJECT_WORDS],
            whole_references=False,
            checks=frozenset({"deadlock"}),
            sample=None,
            history=None,
            owners=None,
        )
    return any(finding.kind == "deadlock" and finding.severity == "error" for finding in findings)


@contextmanager
def _on_copies(kernel: "Kernel", launch: Launch) -> Iterator[Launch]:
    """Copies what the kernel may write, with all that overlaps it."""
    objects, program = launch.objects.copy(), kernel._program
    for position, parameter in enumerate(program.signature.parameters):
        if parameter.role == "buffer" and position not in program.traits.written_parameters:
            objects[position * OBJECT_WORDS + 2] = 0
    starts = [start for start in range(0, len(objects), OBJECT_WORDS) if objects[start]]
    written = [
        range(address, address + size)
        for address, size, _ in Mirror(objects, starts).spans
        if any(objects[start + 2] and address <= objects[start] < address + size for start in starts)
    ]
    mirror = Mirror(objects, (start for start in starts if any(objects[start] in span for span in written)))
    memory = np.empty(mirror.size, np.uint8)
    for address, size, offset in mirror.spans:
        ctypes.memmove(array_address(memory) + offset, address, size)
    mirror.redirect(objects, array_address(memory))
    yield launch._replace(objects=objects)


def _mark(module: Module) -> tuple[Module, Subject]:
    if module not in _marked:
        unit, marks = mark_statements(module._load_unit())
        marked = copy.copy(module)
        marked.key, marked._unit = f"marked {module.key}", unit
        _marked[module] = marked, describe(module.key, unit, marks)
    return _marked[module]


def _twin(specialisation: Specialisation) -> Callable[[Variant], Launcher | str]:
    """Gives the twin's code for a variant, or else why there is none."""
    if specialisation not in _twins:
        marked, _ = _mark(specialisation.module)
        twin = Specialisation(marked, specialisation.name, specialisation.constants, specialisation.settings)

        @cache
        def load(variant: Variant) -> Launcher | str:
            try:
                return Launcher(twin.compile(CompileCovered(variant, host_machine())))
            except CompileError as error:
                return str(error).partition("\n")[0]

        _twins[specialisation] = load
    return _twins[specialisation]
