"""`metalloid.tune`: tries threadgroup sizes, defines and function constants, and ranks those that are right."""

import dataclasses
import itertools
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloid.errors import Error, FaultWarning
from metalloid.pages import Page, Viewable, text
from metalloid.profile.text import MODEL_ERROR
from metalloid.profile.units import duration
from metalloid.runtime.binding.memory import Region, view_array
from metalloid.runtime.geometry import Size
from metalloid.runtime.kernel import Kernel
from metalloid.runtime.library import Library
from metalloid.runtime.texture import Texture
from metalloid.targets import find_target
from metalloid.wording import shown, table

Choices = Mapping[Any, Iterable[Any]]

_MOST_TRIALS = 100_000
_BAR = 24


@dataclass(frozen=True)
class Trial:
    """One combination, and what came of it."""

    threadgroup: Size | None
    defines: Mapping[str, Any]
    constants: Mapping[Any, Any]
    seconds: float | None = None
    limiter: str | None = None
    """Only where the model ranks."""
    error: str | None = None
    """Why it was rejected."""

    def __str__(self) -> str:
        size = {} if self.threadgroup is None else {"threadgroup": self.threadgroup}
        return " ".join(f"{name}={value}" for name, value in {**size, **self.defines, **self.constants}.items())


@dataclass(frozen=True, repr=False)
class Tuning(Viewable):
    trials: Sequence[Trial]
    """The fastest first, and the rejected last."""
    kernel: Kernel
    """Built as the best trial's."""
    is_measured: bool

    @property
    def best(self) -> Trial:
        return self.trials[0]

    def to_text(self) -> str:
        rows = [(time, trial, remark[:100]) for time, trial, remark in self._rows()]
        return "\n".join([*table(rows, to_left=(1, 2)), self._method()])

    def _page(self) -> Page:
        title = f"{self.kernel.name}: the best is {self.best}"
        rows = (
            f'<tr class="{"error" if each.error else "clean" if each is self.best else ""}"><td>{time}</td>'
            f'<td class="text"><code>{text(trial)}</code></td><td class="text">{text(remark)}</td></tr>'
            for each, (time, trial, remark) in zip(self.trials, self._rows(), strict=True)
        )
        heading = f'<h1>{text(title)}</h1><p class="faint">{text(self._method())}</p>'
        return Page(title, f'{heading}<div class="panel wide"><table>{"".join(rows)}</table></div>')

    def _rows(self) -> list[tuple[str, str, str]]:
        return [
            (
                "rejected" if each.seconds is None else duration(each.seconds),
                str(each),
                each.error or (f"limited by {each.limiter}" if each.limiter else ""),
            )
            for each in self.trials
        ]

    def _method(self) -> str:
        return f"Timed on {self.kernel.device}." if self.is_measured else MODEL_ERROR


def tune(
    library: Library,
    name: str,
    *arguments: Any,
    threadgroup: Iterable[Size] | None = None,
    defines: Choices | None = None,
    constants: Choices | None = None,
    where: Callable[[Trial], bool] | None = None,
    verify: Callable[..., Any] | None = None,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    target: str | None = None,
    device: str | None = None,
    repeats: int = 5,
    progress: bool | None = None,
    **dispatch: Any,
) -> Tuning:
    """Runs every combination of the listed `threadgroup` sizes, `defines` and `constants` that `where` accepts.

    The other arguments are a dispatch's. Each keyword among them, and `threadgroup` too, may be a function of the
    Trial. The arrays are put back as they were after each trial.

    `verify` gets the positional arguments before that, and rejects the trial by returning False or raising
    AssertionError. Without it, all arrays must match the first trial's within `rtol` and `atol`. Trials are ranked by
    the model of `target`, or with `device` by their median time there in `repeats` runs. `progress` draws a bar, by
    default only on a terminal.
    """
    if not isinstance(library, Library):
        raise Error(f"tune() takes a library, from metalloid.load() or metalloid.compile(), not {shown(library)}")
    if not isinstance(repeats, int) or repeats < 1:
        raise Error(f"repeats= takes an integer of 1 or more, not {shown(repeats)}")
    find_target(target)
    trials = [each for each in _combinations(threadgroup, defines, constants) if where is None or where(each)]
    if not trials:
        raise Error("tune() has no combination to try")
    search = _Search(library, name, arguments, dispatch, target, device, repeats, _Judge(verify, rtol, atol))
    results = []
    draws = sys.stderr.isatty() if progress is None else progress
    for number, trial in enumerate(trials):
        if draws:
            _draw(number, len(trials))
        results.append(search.run(trial))
    if draws:
        _draw(len(trials), len(trials))
    results.sort(key=lambda each: math.inf if each.seconds is None else each.seconds)
    if results[0].error:
        raise Error(f"all {len(results)} trials of {name} failed; the first, {results[0]}: {results[0].error}")
    return Tuning(tuple(results), search.build(results[0]), is_measured=device is not None)


def _combinations(threadgroup: Any, defines: Choices | None, constants: Choices | None) -> list[Trial]:
    sizes = [None] if threadgroup is None or callable(threadgroup) else _listed("threadgroup=", threadgroup)
    groups = []
    for keyword, choices in (("defines", defines), ("constants", constants)):
        if not isinstance(choices, Mapping | None):
            raise Error(f"{keyword}= takes a dict from names to lists of values, not {shown(choices)}")
        groups.append({key: _listed(f"{keyword}[{key!r}]", values) for key, values in (choices or {}).items()})
    if len(sizes) * math.prod(len(values) for group in groups for values in group.values()) > _MOST_TRIALS:
        raise Error(f"tune() tries at most {_MOST_TRIALS:,} combinations")
    macros, values = (
        [dict(zip(group, each, strict=True)) for each in itertools.product(*group.values())] for group in groups
    )
    trials = [Trial(size, macro, value) for macro in macros for value in values for size in sizes]
    return (
        [dataclasses.replace(each, threadgroup=threadgroup(each)) for each in trials]
        if callable(threadgroup)
        else trials
    )


def _listed(subject: str, values: Any) -> list[Any]:
    # A tuple could be one threadgroup or several.
    if (
        isinstance(values, str | bytes)
        or not isinstance(values, Iterable)
        or (isinstance(values, tuple) and "=" in subject)
    ):
        raise Error(f"{subject} takes a list of the values to try, not {shown(values)}")
    return list(itertools.islice(values, _MOST_TRIALS + 1))


def _draw(done: int, total: int) -> None:
    bar = "#" * (_BAR * done // total)
    print(f"\rtuning [{bar:{_BAR}}] {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)


def _arrays(value: Any) -> Iterable[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Texture | Region):
        yield from _arrays(value._memory if isinstance(value, Texture) else value._array)
    elif isinstance(value, Mapping | tuple | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays(each)
    elif not isinstance(value, bytes | np.generic) and _shares_memory(value):
        raise Error(f"tune() works on NumPy arrays, not on {type(value).__name__}: pass numpy.asarray() of it")


def _shares_memory(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or isinstance(value, memoryview) or view_array(value) is not None


class _Judge:
    def __init__(self, verify: Callable[..., Any] | None, rtol: float, atol: float) -> None:
        self.verify, self.rtol, self.atol = verify, rtol, atol
        self.expected: list[NDArray[Any]] | None = None

    def objection(self, arguments: Sequence[Any], arrays: list[NDArray[Any]]) -> str | None:
        if self.verify:
            try:
                verdict = self.verify(*arguments)
            except AssertionError as error:
                return f"wrong result: {' '.join(str(error).split())}".removesuffix(": ")
            return None if verdict is None or verdict else "wrong result"
        if self.expected is None:
            self.expected = [each.copy() for each in arrays]
        agrees = len(arrays) == len(self.expected) and all(map(self._agree, arrays, self.expected))
        return None if agrees else "its results differ from the first trial's"

    def _agree(self, actual: NDArray[Any], expected: NDArray[Any]) -> bool:
        if actual.shape != expected.shape:
            return False
        if actual.dtype.names:
            return all(self._agree(actual[name], expected[name]) for name in actual.dtype.names)
        if actual.dtype.kind in "fc" or actual.dtype.name == "bfloat16":
            wide = [each.astype(np.result_type(each.dtype, np.float32)) for each in (actual, expected)]
            return bool(np.allclose(wide[0], wide[1], self.rtol, self.atol, equal_nan=True))
        return actual.tobytes() == expected.tobytes()


@dataclass
class _Search:
    library: Library
    name: str
    arguments: Sequence[Any]
    dispatch: Mapping[str, Any]
    target: str | None
    device: str | None
    repeats: int
    judge: _Judge

    def build(self, trial: Trial) -> Kernel:
        library = self.library
        if trial.defines:
            library = library._with_macros(trial.defines)
        return library.kernel(self.name, trial.constants, target=self.target, device=self.device or "cpu")

    def run(self, trial: Trial) -> Trial:
        options = {key: value(trial) if callable(value) else value for key, value in self.dispatch.items()}
        options["threadgroup"] = trial.threadgroup
        arrays = list(_arrays((self.arguments, options)))
        originals = [each.copy() for each in arrays]

        def restore() -> None:
            for array, original in zip(arrays, originals, strict=True):
                if array.flags.writeable:
                    array[...] = original

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", FaultWarning)
                return self._rate(trial, options, arrays, restore)
        except (Error, FaultWarning) as error:
            return dataclasses.replace(trial, error=str(error).partition("\n")[0])
        finally:
            restore()

    def _rate(
        self, trial: Trial, options: Mapping[str, Any], arrays: list[NDArray[Any]], restore: Callable[[], None]
    ) -> Trial:
        kernel = self.build(trial)
        profile = None if self.device else kernel.profile(*self.arguments, **options)
        if profile is None:
            kernel(*self.arguments, **options)
        if objection := self.judge.objection(self.arguments, arrays):
            return dataclasses.replace(trial, error=objection)
        if profile is not None:
            if (room := profile.occupancy) and not room.concurrent_threads:
                limit = room.max_total_threads_per_threadgroup
                return dataclasses.replace(trial, error=f"the pipeline is likely to allow only {limit} threads")
            return dataclasses.replace(trial, seconds=profile.estimated_seconds, limiter=profile.limiter)
        times = []
        for _ in range(self.repeats):
            restore()
            start = time.perf_counter()
            kernel(*self.arguments, **options)
            times.append(time.perf_counter() - start)
        return dataclasses.replace(trial, seconds=statistics.median(times))
