"""What one profiled dispatch hands to the profiles that gather it. It may travel between processes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from metalloid.dispatch.model import Dispatch
from metalloid.ir.signature import Place
from metalloid.profile.counts import Counts, Layout, count
from metalloid.profile.run import Trace
from metalloid.targets import Target
from metalloid.targets.hardware import Hardware
from metalloid.targets.occupancy import Demand


@dataclass(frozen=True)
class Subject:
    """A kernel on a target: all that its dispatches have in common."""

    key: str
    name: str
    place: Place
    target: Target
    hardware: Hardware
    layout: Layout
    object_names: Sequence[str]
    sources: Mapping[str, Sequence[str]]
    """The lines of each file as they were compiled."""


@dataclass(frozen=True)
class Measurement:
    counts: Counts
    demand: Demand
    object_bytes: NDArray[np.uint64]
    is_sampled: bool


def measure(subject: Subject, trace: Trace, demand: Demand, dispatch: Dispatch) -> Measurement:
    hardware = subject.hardware
    counts = count(subject.layout, trace, dispatch, hardware.line_bytes)
    if trace.is_sampled:
        counts = fit_in_caches(subject, counts, sum(each.readable for each in dispatch.bindings))
    return Measurement(counts, demand, trace.object_bytes, trace.is_sampled)


def fit_in_caches(subject: Subject, counts: Counts, bound_bytes: int) -> Counts:
    """Each part of a sample starts with cold caches. But buffers that fit in one are fetched only once."""
    hardware = subject.hardware
    most = 2 * bound_bytes / hardware.line_bytes  # fetched, and written back
    for name, room in (("l2_misses", hardware.l2_bytes), ("slc_misses", hardware.l2_bytes + hardware.slc_bytes)):
        misses = getattr(counts, name)
        if bound_bytes <= room and misses.sum() > most:
            counts = replace(counts, **{name: misses * most / misses.sum()})
    return counts
