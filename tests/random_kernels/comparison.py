"""Runs a random kernel through metalloid, and compares what it wrote with the oracle's, and between modes."""

import io
import multiprocessing
import re
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import cycle
from typing import Any, NamedTuple
from unittest import mock

import metalloid
from metalloid.backends.tailoring import Tailor
from tests.random_kernels import oracle, printer
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import OPEN, Undefined
from tests.random_kernels.configurations import TARGETS, Configuration
from tests.random_kernels.fenced import Fenced
from tests.random_kernels.layout import decoded, dtype_of, encoded, layout_of, rounded_up
from tests.random_kernels.memory import first_contents
from tests.random_kernels.rounding import is_nan

NAN_BITS = "the bits of a NaN differ between modes"
"""That is counted, but is no fault."""
_TIMEOUT_SECONDS = 10
_PROVOKED = {
    "out-of-bounds": {"stray read", "stray write"},
    "oversized-shift": {"oversized shift"},
    "non-finite": {"real float"},
    "data-race": {"race"},
}
"""The findings that the generator means, with the oracle's events that allow them."""

Contents = dict[str, list[Any]]


class Mismatch(Exception):
    """Its arguments are a failure's kind and detail."""


class Failure(NamedTuple):
    configuration: Configuration
    kind: str
    """The same for failures that may have the same cause."""
    detail: str
    reference: Configuration | None = None
    """The one from which it differs, if that is not the oracle."""


def dispatch_arguments(program: s.Program) -> dict[str, Any]:
    grid, threadgroup = program.dispatch.grid, program.dispatch.threadgroup
    groups = tuple(threads // size for threads, size in zip(grid, threadgroup, strict=True))
    arguments = {"threadgroups": groups} if program.dispatch.by_threadgroups else {"grid": grid}
    lengths = [rounded_up(tile.length * layout_of(tile.element).size, 16) for tile in program.tiles if tile.dynamic]
    return arguments | {"threadgroup": threadgroup} | ({"threadgroup_memory": tuple(lengths)} if lengths else {})


def compare(program: s.Program, chosen: Sequence[Configuration]) -> list[Failure]:
    try:
        expected = {width: oracle.run(program, width) for width in {each.simd_width for each in chosen}}
    except Undefined as error:
        return [Failure(chosen[0], "the kernel is not well defined", str(error))]
    failures, library = [], None
    first_on_cpu: dict[int, tuple[Configuration, Contents]] = {}
    for configuration in chosen:
        outcome, reference = expected[configuration.simd_width], None
        try:
            library = library or metalloid.compile(printer.source(program))
            actual = _run(library, program, configuration, outcome)
            _hold_to(outcome.buffers, actual, program, "wrong values")
            if not configuration.device:
                reference, other = first_on_cpu.setdefault(configuration.simd_width, (configuration, actual))
                _hold_to(other, actual, program, "modes disagree")
                if other != actual:
                    raise Mismatch(NAN_BITS, "")
        except Mismatch as mismatch:
            failures.append(Failure(configuration, *mismatch.args, reference))
        except Exception as error:
            gist = re.sub(r"%[\w.]+|\d+", "N", str(error).strip().partition("\n")[0])[:60]
            failures.append(Failure(configuration, f"{type(error).__name__}: {gist}", str(error)))
    return failures


def _run(library: Any, program: s.Program, configuration: Configuration, expected: oracle.Outcome) -> Contents:
    kernel = _kernel(library, program, configuration)
    buffers = {
        each: _fenced(each, len(expected.buffers[each.name]), s.HOST_ADDRESS + (number << 32))
        for number, each in enumerate(program.buffers)
        if not each.within
    }
    memory = {each.name: fenced.array for each, fenced in buffers.items()}
    arrays = [
        memory[name][start * layout_of(each.type.element).size :]
        for each in program.buffers
        if not isinstance(each.type, s.Texture)
        for name, start in [each.within or (each.name, 0)]
    ]
    textures = [_pixels(each.type, buffers[each]) for each in buffers if isinstance(each.type, s.Texture)]
    uniforms = map(printer.number, printer.bound_uniforms(program))
    eagerness = mock.patch.object(Tailor, "_is_due", return_value=configuration.mode == "tailored")
    with warnings.catch_warnings(record=True) as caught, eagerness:
        warnings.simplefilter("ignore")
        strays = expected.events & _PROVOKED["out-of-bounds"]
        warnings.simplefilter("always" if strays else "error", metalloid.FaultWarning)
        dispatch = {"checked": kernel.check, "profiled": kernel.profile}.get(configuration.mode, kernel)
        report = dispatch(
            *arrays, *uniforms, textures=textures, **dispatch_arguments(program), timeout=_TIMEOUT_SECONDS
        )
    findings = report.findings if configuration.mode == "checked" else []
    for each in findings:
        if not _is_provoked(each, expected.events):
            raise Mismatch(f"false alarm: {each.kind}", f"line {each.line}: {each.message}: {each.label}")
    if "stray write" in expected.events and not caught and "out-of-bounds" not in {each.kind for each in findings}:
        raise Mismatch("a write out of bounds is not reported", "")
    for each, fenced in buffers.items():
        if not fenced.is_intact():
            raise Mismatch("memory beside a buffer was written", each.name)
    return {each.name: decoded(each.type.element, fenced.array) for each, fenced in buffers.items()}


def _kernel(library: Any, program: s.Program, configuration: Configuration) -> Any:
    options = {"constants": printer.constants(program), "target": TARGETS[configuration.simd_width]}
    if configuration.mode == "saved":
        library.save(file := io.BytesIO(), printer.KERNEL_NAME, **options)
        library = metalloid.compile(file.getvalue())
    guards = configuration.guards or s.needs_guards(program)
    kernel = library.kernel(printer.KERNEL_NAME, **options, device=configuration.device, guards=guards)
    if configuration.gang_width:
        kernel._force_gang_width(configuration.gang_width)
    return kernel


def _fenced(buffer: s.Buffer, cells: int, address: int) -> Fenced:
    return Fenced(encoded(buffer.type.element, first_contents(buffer, cells)), (buffer.seed or 0) % 4 > 0, address)


def _pixels(type: s.Texture, fenced: Fenced) -> metalloid.Texture:
    return metalloid.Texture(fenced.array.view(dtype_of(type.element.element)).reshape(type.height, type.width, 4))


def _hold_to(expected: Contents, actual: Contents, program: s.Program, kind: str) -> None:
    """Any NaN is as good as another."""
    for buffer in (each for each in program.buffers if actual.get(each.name) != expected.get(each.name)):
        scalars = cycle(scalar for _, scalar in layout_of(buffer.type.element).cells)
        wrong = [
            f"[{at}] is {cell:#x}, not {right:#x}" if isinstance(type, s.Real) else f"[{at}] is {cell}, not {right}"
            for at, (cell, right, type) in enumerate(
                zip(actual[buffer.name], expected[buffer.name], scalars, strict=False)
            )
            if right is not OPEN and cell != right and not (is_nan(type, cell) and is_nan(type, right))
        ]
        if wrong:
            detail = f"{len(wrong)} of {len(actual[buffer.name])} scalars of {buffer.name}: {'; '.join(wrong[:5])}"
            raise Mismatch(f"{kind} in {buffer.name.rstrip('0123456789')}", detail)


def _is_provoked(finding: Any, events: set[str]) -> bool:
    """The generator also means to return before barriers and to let integers wrap, which is defined but suspect."""
    if finding.kind == "undefined-behavior":
        return "overflows" in finding.message or "cannot hold it" in finding.message
    if finding.kind in _PROVOKED:
        return bool(events & _PROVOKED[finding.kind])
    return finding.kind == "index-overflow" or (finding.kind, finding.severity) == ("divergent-barrier", "warning")


class Sandbox:
    """Compares in another process, since wrong code without guards may crash."""

    def __init__(self) -> None:
        self._process: ProcessPoolExecutor | None = None

    def compare(self, program: s.Program, chosen: Sequence[Configuration]) -> list[Failure]:
        self._process = self._process or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            failures = self._process.submit(compare, program, chosen).result()
        except BrokenProcessPool:
            self.close()
        else:
            if any(each.configuration.device for each in failures):
                self.close()  # It may have lost its GPU.
            return failures
        if len(chosen) == 1:
            return [Failure(chosen[0], "crash", "the process died")]
        failures = [failure for configuration in chosen for failure in self.compare(program, [configuration])]
        return failures or [Failure(chosen[0], "crash", "the process died, but not when it was tried again")]

    def close(self) -> None:
        if self._process:
            self._process.shutdown()
        self._process = None
