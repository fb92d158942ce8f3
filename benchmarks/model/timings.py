"""Profiles the published dispatches, and fits the model's free parameters to their times."""

import dataclasses
import statistics
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

import metalloid
from benchmarks.model.published import DISPATCHES, Timing
from metalloid.profile.counts import Counts
from metalloid.profile.measurement import fit_in_caches
from metalloid.profile.timing import estimate

FOLDER = Path(__file__).parent

FREE = {"cycles_per_line": 0.5, "cycles_per_bank_pass": 1.0, "serial_share": 0.5, "round_trip_us": 300.0}
"""With the values from which a fit starts."""

_BUDGET = 1 << 13
"""The threads to run for one timing, times the depth in units of 1024."""


@cache
def gemm_kernel(name: str, target: str) -> metalloid.Kernel:
    return metalloid.load(FOLDER / "gemm.metal").kernel(name, target=target)


class Case:
    """All threadgroups of a product do the same, so only the first ones are run, and their counts are scaled."""

    def __init__(self, timing: Timing, budget: int = _BUDGET) -> None:
        self.timing = timing
        (rows, columns, depth), (threadgroup, tile, x_is_row) = timing.shape, DISPATCHES[timing.kernel]
        extent = (rows, columns) if x_is_row else (columns, rows)
        across, down = extent[0] // tile[0], extent[1] // tile[1]
        wanted = max(1024 * budget // (threadgroup[0] * threadgroup[1] * depth), 2)
        # The threadgroups that the GPU holds at once share their cache lines, so all of them run where that is cheap.
        wanted *= {32: 16, 64: 4}.get(threadgroup[0] * threadgroup[1], 1)
        part = min(across, wanted), min(max(wanted // across, 1), down)
        arrays = [np.zeros(size, np.float32) for size in (rows * depth, depth * columns, rows * columns)]
        kernel = gemm_kernel(timing.kernel, timing.target)
        profile = kernel.profile(*arrays, (*timing.shape, 1, 0), threadgroups=part, threadgroup=threadgroup, exact=True)
        (totals,) = profile._ranked()
        self.subject, (_, measurement, self.occupancy) = totals.subject, totals.longest
        counts = _scaled(measurement.counts, across * down / (part[0] * part[1]))
        self.counts = fit_in_caches(self.subject, counts, sum(each.nbytes for each in arrays))

    def gflops(self, parameters: Mapping[str, float]) -> float:
        """With the target's own figures for what `parameters` leaves out."""
        hardware = dataclasses.replace(self.subject.hardware, **parameters)
        seconds = estimate(self.subject.layout, self.counts, self.occupancy, hardware).seconds
        return 2e-9 * np.prod(self.timing.shape) / (seconds + 1e-6 * hardware.round_trip_us)


def _scaled(counts: Counts, factor: float) -> Counts:
    names = (field.name for field in dataclasses.fields(counts) if field.name != "threads_in_group")
    return dataclasses.replace(counts, **{name: getattr(counts, name) * factor for name in names})


def fit(cases: Sequence[Case]) -> dict[str, float]:
    """Minimises the sum of the absolute logarithmic errors, by a search along one parameter at a time."""

    def loss(parameters: Mapping[str, float]) -> float:
        return sum(abs(np.log(case.gflops(parameters) / case.timing.gflops)) for case in cases)

    best = dict(FREE)
    for step in (2, 2, 1.4, 1.4, 1.15, 1.15, 1.05, 1.05):
        for name in FREE:
            tries = (best | {name: best[name] * step**power} for power in (0, -1, 1, -2, 2))
            best = min((each for each in tries if each["serial_share"] <= 1), key=lambda each: round(loss(each), 2))
    return {name: float(f"{value:.2g}") for name, value in best.items()}


def judge(pairs: Iterable[tuple[float, float]]) -> tuple[float, float, float]:
    """The median and worst error of the times, and Spearman's correlation, from (model, published) rates."""
    modelled, published = np.array(list(pairs)).T
    errors = np.abs(published / modelled - 1)
    return statistics.median(errors), errors.max(), np.corrcoef(_ranks(modelled), _ranks(published))[0, 1]


def _ranks(values: np.ndarray) -> np.ndarray:
    return (values[:, None] > values).sum(axis=1) + (values[:, None] == values).sum(axis=1) / 2
