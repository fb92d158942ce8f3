"""One checked dispatch: from a call's bound arguments to the reports that gather it."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from metalloid.backends.cpu.observer import Launch
from metalloid.check.dispatch import Dispatch, with_sources
from metalloid.check.features import missing_features
from metalloid.check.finding import Finding
from metalloid.check.options import Options
from metalloid.driver.compiler import Module
from metalloid.errors import LimitError
from metalloid.ir.signature import Place, Signature
from metalloid.runtime.binding import indirect
from metalloid.runtime.binding.gpu_arrays import GpuArray
from metalloid.runtime.check_concurrency import open_concurrency
from metalloid.runtime.checked_launch import launch_checked
from metalloid.runtime.checking import Block
from metalloid.runtime.footprint import over_pipeline_limit
from metalloid.runtime.geometry import Request

if TYPE_CHECKING:
    from metalloid.runtime.kernel import Kernel


def dispatch_checked(
    kernel: "Kernel",
    blocks: Sequence[Block],
    request: Request,
    objects: list[int],
    owners: list[object],
    timeout: float | None,
) -> None:
    """One run serves all the blocks, so it checks what any of them asks for."""
    samples = [block.options.sample for block in blocks]
    options = Options(
        checks=frozenset().union(*(block.options.checks for block in blocks)),
        sample=None if None in samples else max(filter(None, samples)),
    )
    launch_races = _races_of_launch(kernel.name)
    try:
        dispatch = _launch(kernel, options, request, objects, owners, timeout)
    except LimitError as error:
        dispatch = refusal(error, kernel._program.signature, kernel._specialisation.module)
    for block in blocks:
        block.add(_preceded(dispatch, *launch_races))


def _races_of_launch(kernel: str) -> list[Dispatch]:
    if not (block := open_concurrency()):
        return []
    ranges, block._launch_reads = block._launch_reads, []
    return [block._history.races_with_launch(start, end, kernel) for start, end in ranges]


def _preceded(dispatch: Dispatch, *causes: Dispatch) -> Dispatch:
    """A race with an earlier dispatch explains what follows from the wrong data."""
    parts = (*causes, dispatch)
    findings = tuple(finding for part in parts for finding in part.findings)
    return replace(dispatch, findings=findings, allowed=tuple(finding for part in parts for finding in part.allowed))


def _launch(
    kernel: "Kernel",
    options: Options,
    request: Request,
    objects: list[int],
    owners: list[object],
    timeout: float | None,
) -> Dispatch:
    grid, threadgroup, lengths, whole_references = kernel._geometry.settle(request)
    if not all(grid):
        return Dispatch()
    launch = Launch(grid, threadgroup, objects, list(lengths), timeout)
    # An array of a GPU is checked in a copy, whose address says nothing of other dispatches.
    block = None if any(isinstance(owner, GpuArray) for owner in owners) else open_concurrency()
    findings, hazards = launch_checked(
        kernel._specialisation,
        launch,
        bound_lengths=kernel._buffers.bound_lengths(objects, owners),
        whole_references=whole_references,
        checks=options.checks,
        sample=options.sample,
        history=block._history if block else None,
        owners=owners,
    )
    indirect.finish(owners)
    is_sampled = options.sample is not None and math.prod(launch.groups) > options.sample
    findings = [*missing_features(kernel._program, kernel._target), *findings]
    findings += over_pipeline_limit(kernel, math.prod(threadgroup))
    return _preceded(with_sources(findings, kernel.name, kernel._specialisation.module.lines, is_sampled), hazards)


def refusal(error: LimitError, signature: Signature, module: Module) -> Dispatch:
    """What a plain run raises, as a finding. It stands at the kernel's name, unless the message starts with a line."""
    text, place = str(error).removeprefix(f"{signature.name}: "), signature.place
    if located := re.match(r"(.+?):(\d+): ", text):
        text, place = text[located.end() :], Place(located[1], int(located[2]), 0)
    message, _, cure = text.partition(": ")
    finding = Finding(
        "limit-exceeded",
        "error",
        place.file,
        place.line,
        place.column,
        message,
        label="the kernel did not run",
        hint=cure,
    )
    return with_sources([finding], signature.name, module.lines)
