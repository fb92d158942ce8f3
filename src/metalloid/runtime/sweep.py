"""`metalloid.sweep`: holds a kernel to a reference over the shapes that break kernels, and shrinks what fails."""

import bisect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, find, settings, strategies
from hypothesis.errors import NoSuchExample
from numpy.typing import DTypeLike, NDArray

from metalloid.check.checking import checking
from metalloid.dispatch.results import leaves, to_numpy
from metalloid.errors import Error, SweepError
from metalloid.wording import shown

_EDGES = (0, 1, 2, 3, 7, 2**15 + 1, 2**16 + 1)
_SIZES = range(2**16 + 2)
_SMALL = 3
"""The size of the other dimensions while one is swept."""
_MOST_ELEMENTS = 1 << 20
"""In one input. A checked run takes time."""
_MOST_WORK = 1 << 22
"""The product of all sizes, which is what a matrix product costs."""
_TOLERANCES = {"float16": 5e-3, "bfloat16": 3e-2}
_TOLERANCE = 1e-4
_SHRINKING_TRIES = 100

_Case = tuple[int, ...]


def sweep(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    *shapes: str,
    dtype: DTypeLike | list[DTypeLike] = np.float32,
    sizes: Mapping[str, Iterable[int]] | None = None,
    tiles: Iterable[int] = (32, 256, 1024),
    rtol: float | None = None,
    atol: float | None = None,
    examples: int = 20,
    **checks: Any,
) -> list[dict[str, int]]:
    """Calls both functions with random NumPy arrays, one for each of the `shapes`, and compares what they return.

    A shape names its dimensions, as "m k" does, or fixes them, as in "n 4". Each is tried empty, at 1, odd, around each
    of the `tiles` and past 2^15, within the `sizes` that it may have, and then in `examples` random combinations.
    Every dispatch is checked, with the remaining options. The result is the sizes that passed, and the smallest
    that fails raises SweepError.
    """
    if not (callable(function) and callable(reference)):
        raise Error("sweep() takes two functions: one that runs the kernel, and its reference")
    with checking(**checks):  # which refuses wrong options, before they could count as a failure
        inputs = _read_inputs(shapes or ("n",), dtype)
    allowed = _read_sizes(inputs, sizes or {})
    tiles = list(tiles) if isinstance(tiles, Iterable) else [tiles]
    if not all(isinstance(each, int) and each > 0 for each in tiles):
        raise Error(f"tiles= takes positive integers, not {shown(tiles)}")
    edges = sorted({*_EDGES, *(tile + step for tile in tiles for step in (-1, 0, 1))})
    trials = _Trials(function, reference, inputs, list(allowed), rtol, atol, checks)
    choices = list(allowed.values())
    if not any(map(trials.fails, _edge_cases(choices, edges))) and examples:
        near = [strategies.sampled_from(_nearest(each, edges)) | strategies.sampled_from(each[:70]) for each in choices]
        _search(near, trials.fails, examples, Phase.generate)
    if trials.failures:
        # Half of each range stands for the size that is known to fail, so that Hypothesis finds it and shrinks it.
        below = [each[: each.index(size) + 1] for each, size in zip(choices, trials.smallest_failure(), strict=True)]
        _search(list(map(_up_to_last, below)), trials.fails, _SHRINKING_TRIES, Phase.generate, Phase.shrink)
        raise trials.error()
    if not trials.dispatches:
        raise Error("sweep(): the function dispatched no kernel, so nothing was tested")
    return [trials.named(case) for case in trials.passes]


@dataclass(frozen=True)
class _Input:
    dimensions: tuple[str, ...]
    dtype: np.dtype[Any]

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(int(each) if each.isdecimal() else sizes[each] for each in self.dimensions)

    def make(self, sizes: Mapping[str, int], random: np.random.Generator) -> NDArray[Any]:
        shape, kind = self.shape(sizes), self.dtype.kind
        if kind in "biu":
            return np.asarray(random.integers(0, 2 if kind == "b" else 100, shape), self.dtype)
        return np.asarray(
            random.standard_normal(shape) + (1j * random.standard_normal(shape) if kind == "c" else 0), self.dtype
        )


def _read_inputs(shapes: Sequence[str], dtype: Any) -> list[_Input]:
    dtypes = dtype if isinstance(dtype, list) else [dtype] * len(shapes)
    if not all(isinstance(each, str) and all(map(_is_dimension, each.replace(",", " ").split())) for each in shapes):
        raise Error(f'sweep() takes a shape such as "m k" for each input, not {shown(shapes)}')
    try:
        pairs = zip(shapes, map(np.dtype, dtypes), strict=True)
        return [_Input(tuple(shape.replace(",", " ").split()), kind) for shape, kind in pairs]
    except (TypeError, ValueError):
        raise Error(f"dtype= takes a NumPy type, or a list with one for each input, not {shown(dtype)}") from None


def _is_dimension(word: str) -> bool:
    return word.isidentifier() or word.isdecimal()


def _read_sizes(inputs: list[_Input], sizes: Mapping[str, Iterable[int]]) -> dict[str, Sequence[int]]:
    allowed: dict[str, Sequence[int]] = {
        name: _SIZES for each in inputs for name in each.dimensions if name.isidentifier()
    }
    for name, given in sizes.items():
        if name not in allowed:
            raise Error(f"sizes= names {name!r}, which is in no shape")
        values = given if isinstance(given, range) else list(given) if isinstance(given, Iterable) else [given]
        if not (values and all(isinstance(each, int) and each >= 0 for each in (*values[:_MOST_WORK], values[-1]))):
            raise Error(f"sizes[{name!r}] takes a range or a list of sizes, not {shown(given)}")
        allowed[name] = sorted({*values[:_MOST_WORK]})
    return allowed


def _nearest(allowed: Sequence[int], wanted: Iterable[int]) -> list[int]:
    return sorted({allowed[min(bisect.bisect_left(allowed, size), len(allowed) - 1)] for size in wanted})


def _edge_cases(choices: list[Sequence[int]], edges: list[int]) -> list[_Case]:
    """Each dimension alone at each edge, and all together. The smallest come first."""
    small = [_nearest(each, [_SMALL])[0] for each in choices]
    cases = {(*small[:at], size, *small[at + 1 :]) for at, each in enumerate(choices) for size in _nearest(each, edges)}
    cases |= {tuple(_nearest(each, [edge])[0] for each in choices) for edge in edges}
    return sorted(cases, key=_order)


def _order(case: _Case) -> tuple[int, _Case]:
    return sum(case), case


def _up_to_last(sizes: Sequence[int]) -> strategies.SearchStrategy[int]:
    return strategies.integers(0, 2 * len(sizes)).map(lambda at: sizes[min(at, len(sizes) - 1)])


def _search(
    sizes: list[strategies.SearchStrategy[int]], fails: Callable[[_Case], bool], tries: int, *phases: Phase
) -> None:
    rules = settings(
        max_examples=tries, phases=phases, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    with suppress(NoSuchExample):
        find(strategies.tuples(*sizes), fails, settings=rules, random=Random(0))


@dataclass
class _Trials:
    function: Callable[..., Any]
    reference: Callable[..., Any]
    inputs: list[_Input]
    names: list[str]
    rtol: float | None
    atol: float | None
    checks: Mapping[str, Any]
    passes: dict[_Case, None] = field(default_factory=dict)
    failures: dict[_Case, str | Exception] = field(default_factory=dict)
    dispatches: int = 0

    def named(self, case: _Case) -> dict[str, int]:
        return dict(zip(self.names, case, strict=True))

    def fails(self, case: _Case) -> bool:
        largest = max(math.prod(each.shape(self.named(case))) for each in self.inputs)
        is_new = case not in self.passes and case not in self.failures
        if is_new and largest <= _MOST_ELEMENTS and math.prod(case) <= _MOST_WORK:
            self._run(case)
        return case in self.failures

    def smallest_failure(self) -> _Case:
        return min(self.failures, key=_order)

    def error(self) -> SweepError:
        problem = self.failures[case := self.smallest_failure()]
        sizes = ", ".join(f"{name}={size}" for name, size in self.named(case).items())
        words = problem if isinstance(problem, str) else f"{type(problem).__name__}: {problem}"
        error = SweepError(f"the smallest failure is at {sizes}:\n{words}")
        error.sizes, error.inputs = self.named(case), self._arrays(case)
        error.__cause__ = None if isinstance(problem, str) else problem
        return error

    def _arrays(self, case: _Case) -> list[NDArray[Any]]:
        random = np.random.default_rng([0, *case])
        return [each.make(self.named(case), random) for each in self.inputs]

    def _run(self, case: _Case) -> None:
        try:
            expected = list(leaves(self.reference(*self._arrays(case))))
        except Exception:
            if all(case):
                raise
            return  # What has no meaning when empty, as a maximum has none.
        if not expected:
            raise Error("sweep(): the reference must return its results")
        problem: str | Exception
        with checking(**self.checks) as report:
            try:
                problem = "\n".join(self._differences(list(leaves(self.function(*self._arrays(case)))), expected))
            except Exception as error:
                problem = error
        self.dispatches += report.dispatches
        if errors := [str(each) for each in report.findings if each.severity == "error"]:
            problem = "\n\n".join(errors)
        if problem:
            self.failures[case] = problem
        else:
            self.passes[case] = None

    def _differences(self, results: list[Any], expected: list[Any]) -> Iterator[str]:
        if len(results) != len(expected):
            yield f"the function returns {len(results)} results, and the reference {len(expected)}"
            return
        for number, (result, wanted) in enumerate(zip(results, map(to_numpy, expected), strict=True)):
            name, actual = f"result {number}" if len(results) > 1 else "the result", to_numpy(result)
            if actual.shape != wanted.shape and not actual.size == wanted.size == 1:
                yield f"{name} has shape {actual.shape}, and the reference's {wanted.shape}"
                continue
            actual = actual.reshape(wanted.shape)
            if len(wrong := np.argwhere(~self._agreement(actual, wanted, str(getattr(result, "dtype", ""))))):
                first = tuple(wrong[0].tolist())
                yield (
                    f"{name} differs in {len(wrong):,} of {actual.size:,} elements: "
                    f"at {list(first)} it is {actual[first]}, and should be {wanted[first]}"
                )

    def _agreement(self, actual: NDArray[Any], wanted: NDArray[Any], type_name: str) -> NDArray[np.bool_]:
        if actual.dtype.kind in "biu" and self.rtol is None and self.atol is None:
            return np.asarray(actual == wanted)
        rtol = _TOLERANCES.get(type_name.rpartition(".")[2], _TOLERANCE) if self.rtol is None else self.rtol
        # Where terms cancel, the error is that of a typical element.
        finite = np.abs(wanted[np.isfinite(wanted)].astype(np.complex128))
        atol = rtol * float(np.median(finite) if finite.size else 0) if self.atol is None else self.atol
        return np.asarray(
            np.isclose(actual, wanted.astype(np.result_type(wanted, np.float64)), rtol, atol, equal_nan=True)
        )
