"""One profiled dispatch: from a call's bound arguments to the profiles that gather it."""

import ctypes
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from metalloid import cache
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import host_machine
from metalloid.backends.cpu.observer import Launch
from metalloid.backends.cpu.variant import Variant, choose_variant
from metalloid.backends.outcome import Outcome
from metalloid.errors import LimitError
from metalloid.profile.counts import Layout
from metalloid.profile.jobs import CompileProfiled
from metalloid.profile.measurement import Subject, measure
from metalloid.profile.plan import ProfiledBinary
from metalloid.profile.run import run_profiled
from metalloid.runtime.binding import indirect
from metalloid.runtime.checking import listening_blocks
from metalloid.runtime.footprint import demand_of
from metalloid.runtime.geometry import Request
from metalloid.runtime.objects import OBJECT_WORDS
from metalloid.runtime.profiling import Gatherer
from metalloid.targets.hardware import hardware_of
from metalloid.targets.occupancy import occupancy

if TYPE_CHECKING:
    from metalloid.runtime.kernel import Kernel

_loaded: "WeakKeyDictionary[Kernel, dict[Variant, tuple[ProfiledBinary, Launcher, Subject]]]" = WeakKeyDictionary()


def dispatch_profiled(
    kernel: "Kernel",
    gatherers: Sequence[Gatherer],
    request: Request,
    objects: list[int],
    owners: list[object],
    timeout: float | None,
) -> Outcome | None:
    """Inside `checking`, the dispatch is checked as well. Returns what is left for the caller to report."""
    with kernel._device.on_host(objects, owners):
        if not (blocks := listening_blocks()):
            outcome = _launch(kernel, gatherers, request, objects, timeout)
            indirect.finish(owners)
            return outcome
        from metalloid.runtime.checked_dispatch import dispatch_checked

        rehearse(kernel, gatherers, request, objects, timeout)
        dispatch_checked(kernel, blocks, request, objects, owners, timeout)
        return None


def rehearse(
    kernel: "Kernel", gatherers: Sequence[Gatherer], request: Request, objects: list[int], timeout: float | None
) -> None:
    """Profiles a dispatch and undoes its writes, so that the checker can run it. Faults are the checker's to tell."""
    extents = zip(objects[::OBJECT_WORDS], objects[2::OBJECT_WORDS], strict=True)
    saved = [
        (address, bytes((ctypes.c_char * size).from_address(address))) for address, size in extents if address and size
    ]
    try:
        with suppress(LimitError):
            _launch(kernel, gatherers, request, objects, timeout)
    finally:
        for address, content in saved:
            ctypes.memmove(address, content, len(content))


def _launch(
    kernel: "Kernel", gatherers: Sequence[Gatherer], request: Request, objects: list[int], timeout: float | None
) -> Outcome | None:
    grid, threadgroup, lengths, whole_references = kernel._geometry.settle(request)
    if not all(grid):
        return None
    variant = choose_variant(kernel._program, grid, threadgroup, whole_references=whole_references, observed=True)
    profiled, launcher, subject = _load(kernel, variant)
    launch, threads = Launch(grid, threadgroup, objects, list(lengths), timeout), math.prod(threadgroup)
    demand = demand_of(kernel._program, profiled.plan.footprint, sum(lengths))
    groups_in_core = max(occupancy(demand, threads, kernel._target).threadgroups_per_core, 1)
    exact = any(each.exact for each in gatherers)
    trace, outcome = run_profiled(profiled, launcher, launch, subject.hardware, groups_in_core, exact)
    if outcome is None or outcome.stop is None:
        measurement = measure(subject, trace, demand, launch, sum(objects[1::OBJECT_WORDS]))
        for gatherer in gatherers:
            gatherer.add(subject, measurement)
    return outcome


def _load(kernel: "Kernel", variant: Variant) -> tuple[ProfiledBinary, Launcher, Subject]:
    loaded = _loaded.setdefault(kernel, {})
    if variant not in loaded:
        specialisation, signature = kernel._specialisation, kernel._program.signature
        module = specialisation.module
        profiled = specialisation.compile(CompileProfiled(variant, host_machine(), module.source.fast_math))
        layout = Layout(profiled.plan)
        subject = Subject(
            # The plan does not depend on the variant, so all of a kernel's dispatches add up.
            key=cache.key(module.key, signature.name, repr((profiled.plan, kernel._target.name))),
            name=signature.name,
            place=signature.place,
            target=kernel._target,
            hardware=hardware_of(kernel._target),
            layout=layout,
            object_names=profiled.binary.object_names,
            sources={file: module.lines(file) for file in {file for file, _ in layout.lines}},
        )
        loaded[variant] = profiled, Launcher(profiled.binary), subject
    return loaded[variant]
