"""The questions that can be asked about one dispatch."""

import math
import numbers
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from metalloid.backends import Dim3
from metalloid.debug.differences import Comparison, Differences
from metalloid.debug.origin import Origin
from metalloid.debug.replay import Replay, Seat, bound_tensors, is_users, unflatten
from metalloid.debug.slices import whole_log
from metalloid.debug.steps import Barrier, Step, barriers, walk
from metalloid.errors import TraceError
from metalloid.wording import choices, shown

Position = int | Sequence[int]


class TracedRun:
    """Each question replays the threadgroups that it needs."""

    def __init__(self, replay: Replay, previous: "TracedRun | None") -> None:
        self._replay, self._previous = replay, previous
        self.kernel = replay.before.name
        self.grid, self.threadgroup = replay.before.grid, replay.before.threadgroup
        tensors = bound_tensors(replay.before).values()
        bound = [(each.name, each.elements.number) for each in tensors] + [
            (replay.bound[each.number - 1].name, each.number)
            for each in replay.before.bindings
            if is_users(each) and (each.address or each.parameter.role != "indirect")
        ]
        self._numbers = dict(reversed(bound))
        self.buffers = list(dict(bound))
        """The names of its buffers and textures."""
        self.outputs = [name for name in self.buffers if self._numbers[name] in replay.pages]
        """Those that it may write."""

    def before(self, name: str) -> NDArray[Any]:
        """A buffer or texture as the dispatch found it."""
        return self._array(self._number(name), is_after=False)

    def after(self, name: str) -> NDArray[Any]:
        """As the dispatch left it."""
        return self._array(self._number(name), is_after=True)

    def thread(self, position: Position) -> list[Step]:
        """The lines that a thread ran, in order. An integer counts through the grid, along x first."""
        return list(self._steps(position))

    def barriers(self, position: Position = 0) -> list[Barrier]:
        """The memory of that thread's threadgroup at each barrier."""
        return list(barriers(self._replay, whole_log(self._replay, self._seat(position).group)))

    def origin(self, name: str, index: Position) -> Origin | None:
        """The last write to an element, by its flat index or its position in the array. None if nothing wrote it."""
        number = self._number(name)
        memory = self._replay.bound[number - 1]
        parts = _integers(index)
        limits = (memory.count,) if len(parts) == 1 else memory.shape
        if len(parts) != len(limits) or not all(0 <= at < limit for at, limit in zip(parts, limits, strict=True)):
            raise TraceError(
                f"{name} has no element {shown(index)}: it has {memory.count:,}, in the shape {memory.shape}"
            )
        flat, size = int(np.ravel_multi_index(parts, limits)), memory.dtype.itemsize
        group = self._replay.last_writer(number, flat * size, size)
        return None if group is None else Origin(self._replay, number, flat, group, self.earlier_origin)

    def earlier_origin(self, name: str, index: int) -> Origin | None:
        """The origin, in an earlier dispatch of the same `tracing` block, of an element as this one found it."""
        number, earlier = self._number(name), self._previous
        size, found = self._replay.bound[number - 1].dtype.itemsize, self._replay.contents(number, False)
        found = found[: self._replay.bound[number - 1].size]
        while earlier:
            for output in earlier.outputs:
                other = earlier._numbers[output]
                left, memory = earlier._replay.contents(other, True), earlier._replay.bound[other - 1]
                start = self._replay.addresses[number - 1] - earlier._replay.addresses[other - 1] + index * size
                # Hosts copy their arrays between dispatches.
                if not 0 <= start < memory.size and found.any() and np.array_equal(found, left[: memory.size]):
                    start = index * size
                if 0 <= start < memory.count * memory.dtype.itemsize and (
                    origin := earlier.origin(output, start // memory.dtype.itemsize)
                ):
                    return origin if np.array_equal(left[start:][:size], found[index * size :][:size]) else None
            earlier = earlier._previous
        return None

    def differences(
        self, name: str, expected: Any, *, rtol: float | None = None, atol: float | None = None
    ) -> Differences | None:
        """How a buffer differs from a reference, or None. The tolerance suits its type, unless one is given."""
        number = self._number(name)
        compared = Comparison(self._replay.bound[number - 1], self.after(name), expected, rtol, atol)
        if not compared.wrong.any():
            return None
        first, written = int(compared.wrong.argmax()), self._replay.written(number)
        neighbour = None
        if not written[first] and len(indices := written.nonzero()[0]):
            neighbour = self.origin(name, int(indices[np.abs(indices - first).argmin()]))
        value, wanted = compared.actual.flat[first], compared.expected.flat[first]
        return Differences(
            name, compared.wrong, compared.patterns(written), first, value, wanted, self.origin(name, first), neighbour
        )

    def expect(self, name: str, expected: Any, *, rtol: float | None = None, atol: float | None = None) -> None:
        """Raises AssertionError with the `differences`, if there are any."""
        __tracebackhide__ = True
        if differences := self.differences(name, expected, rtol=rtol, atol=atol):
            raise AssertionError(differences.to_text())

    def _steps(self, position: Position) -> Iterator[Step]:
        seat = self._seat(position)
        log = self._replay.log(range(seat.group, seat.group + 1), seat.gang)
        yield from walk(self._replay, log, seat)
        if log.is_cut:
            warnings.warn(f"thread {position} ran too long: these are only its first steps", stacklevel=3)

    def _array(self, number: int, is_after: bool) -> NDArray[Any]:
        return self._replay.bound[number - 1].array(self._replay.contents(number, is_after).copy())

    def _number(self, name: str) -> int:
        if not isinstance(name, str) or name not in self._numbers:
            raise TraceError(f"{self.kernel} has no buffer or texture {shown(name)}; {choices(name, self.buffers)}")
        return self._numbers[name]

    def _seat(self, position: Position) -> Seat:
        return self._replay.seat_of(self._position(position))

    def _position(self, position: Position) -> Dim3:
        parts = _integers(position)
        if isinstance(position, numbers.Integral) and 0 <= parts[0] < math.prod(self.grid):
            parts = unflatten(parts[0], self.grid)
        whole = (*parts, 0, 0)[:3]
        if not 1 <= len(parts) <= 3 or not all(0 <= at < size for at, size in zip(whole, self.grid, strict=True)):
            raise TraceError(f"there is no thread {shown(position)} in the grid of {self.grid}")
        return cast("Dim3", whole)


def _integers(given: object) -> tuple[int, ...]:
    """Empty for what is not one or some."""
    parts: list[Any] = list(given) if isinstance(given, tuple | list | np.ndarray) else [given]
    return tuple(map(int, parts)) if all(isinstance(each, numbers.Integral) for each in parts) else ()
