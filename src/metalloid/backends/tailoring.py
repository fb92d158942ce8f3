"""Compiles a kernel for the very strides and loop counts among its arguments, where that is worth the time.

With those known, gathers become whole vectors, divisions become products and short loops unroll. And where its inputs
overlap no output, loops need not read them again. A large first dispatch gets such code at once, since it has to wait
for some code anyway. Other sizes earn theirs by running long.
"""

import ctypes
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

from metalloid.backends import ON_GPU
from metalloid.backends.device import KernelCode, Launch
from metalloid.errors import CompileError, Error
from metalloid.ir.program import KnownBytes

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome

Planned = TypeVar("Planned", bound=Launch)

LARGE_BYTES = 1 << 19
"""Of all the buffers of a dispatch."""
HOT_SECONDS = 3.0
SHORT_SECONDS = 0.0002
"""A dispatch that takes less does not gain what it costs to look at its arguments."""
_LONGEST_LOOP = 64
_MOST_FIRST_SIZES = 3
"""For a kernel, in all the processes that share a cache."""
_MOST_REGRETS = 2
_MOST_SIZES, _MOST_ARGUMENTS = 64, 48


class _Known(NamedTuple):
    """Of a dispatch."""

    arguments: KnownBytes
    apart_inputs: tuple[int, ...]


class Tailor:
    """For one kernel."""

    regrets: ClassVar[int] = 0
    """How many kernels have needed other code after their first. A test suite goes on like that."""

    def __init__(self, code: KernelCode, is_first: bool) -> None:
        self._code = code
        self._arguments = code.outline.traits.size_arguments
        self._seconds = defaultdict[_Known, float](float)
        self.is_first = is_first
        """Whether no code is at hand, or has been asked for."""
        self._was_eager = False

    def plan(self, plan_for: Callable[[KernelCode], Planned], settle: Callable[[Planned], None]) -> Launch:
        """`settle` is given the general launch, once that may as well be called directly."""
        chosen: dict[_Known, Planned | None] = {}

        @cache
        def general() -> Planned:
            Tailor.regrets += self._was_eager
            self.is_first = self._was_eager = False
            return plan_for(self._code)

        def tailored(objects: list[int], is_hot: bool) -> Planned | None:
            with suppress(Error):  # Unrolled, it may be past a limit.
                if code := self._choose(objects, is_hot):
                    return plan_for(code)
            return None

        def launch(objects: list[int], owners: list[object], timeout: float | None) -> "Outcome | None":
            own = chosen.get(known := self._read(objects))
            is_hot = not own and self._seconds.get(known, 0) >= HOT_SECONDS
            if is_hot or known not in chosen:
                if len(chosen) >= _MOST_SIZES:
                    chosen.clear()
                if is_hot:
                    self._seconds[known] = 0
                own = tailored(objects, is_hot)
                chosen[known := self._read(objects)] = own
            if own:
                try:
                    return own(objects, owners, timeout)
                except CompileError:  # A GPU's code is compiled only now.
                    chosen[known] = None
            other, start = general(), time.perf_counter()
            outcome = other(objects, owners, timeout)
            seconds = time.perf_counter() - start
            if seconds < SHORT_SECONDS and not any([*chosen.values()]):
                settle(other)
            if len(self._seconds) < _MOST_SIZES or known in self._seconds:
                self._seconds[known] += seconds
            return outcome

        return launch

    def _read(self, objects: list[int]) -> _Known:
        found = []
        for position, offset, size, is_stride in self._arguments:
            if offset + size <= objects[3 * position + 1] and objects[3 * position] < ON_GPU:
                data = ctypes.string_at(objects[3 * position] + offset, size)
                if is_stride or int.from_bytes(data, "little") <= _LONGEST_LOOP:
                    found.append((position, offset, data))
        return _Known(tuple(found), self._apart_inputs(objects))

    def _apart_inputs(self, objects: list[int]) -> tuple[int, ...]:
        """All of those that are read again, or none."""
        traits = self._code.outline.traits
        for position in traits.reread_inputs:
            start, length = objects[3 * position : 3 * position + 2]
            if any(
                -length < start - objects[3 * other] < objects[3 * other + 2] for other in traits.written_parameters
            ):
                return ()
        return traits.reread_inputs

    def _choose(self, objects: list[int], is_hot: bool) -> KernelCode | None:
        """Tailored code may show more sizes, as a loop over an array's dimensions does once it is unrolled."""
        is_first, self.is_first = self.is_first, False
        while any(known := self._read(objects)):
            settings = replace(self._code.settings, known_arguments=known.arguments, apart_inputs=known.apart_inputs)
            code = self._code.with_settings(settings)
            if not (is_hot or self._is_due(code, known, objects, is_first)):
                break
            self._code.stop_guessing()
            more = tuple(each for each in code.outline.traits.size_arguments if each not in self._arguments)
            if not more or len(self._arguments + more) > _MOST_ARGUMENTS:
                return code
            self._arguments += more
        return None

    def _is_due(self, code: KernelCode, known: _Known, objects: list[int], is_first: bool) -> bool:
        if sum(objects[1::3]) < LARGE_BYTES:
            return False
        if code.has_outline:
            return True
        places = _MOST_FIRST_SIZES * (is_first and Tailor.regrets < _MOST_REGRETS)
        names = (f"first sizes {place} of {len(self._arguments)}" for place in range(places))
        is_eager = any(self._code.remember(name, known) == known for name in names)
        self._was_eager |= is_eager
        return is_eager
