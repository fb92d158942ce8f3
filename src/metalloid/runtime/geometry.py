"""The sizes of a dispatch: its grid, its threadgroups and their memory, held to the target's limits."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from metalloid.backends import Dim3
from metalloid.errors import DispatchError, LimitError
from metalloid.ir.program import Program
from metalloid.runtime.parameters import MISSING, Slots, describe
from metalloid.targets import Target
from metalloid.wording import shown

Size = int | Sequence[int]
Request = tuple[Dim3 | None, Dim3 | None, Dim3 | None, tuple[int, ...], bool]
"""A call's grid, threadgroups, threadgroup and threadgroup memory, and whether its references are whole."""

_MOST_THREADS_A_DIMENSION = 2**32 - 1
_MOST_THREADS = 2**63 - 1
_USUAL_THREADS = 256
_THREADS_IN_SMALL_GRIDS = 64
_SMALL_GRID = 16384
_PADDING = {1: (1, 1), 2: (1,), 3: ()}


def read_size(keyword: str, size: Any) -> Dim3 | None:
    """The three dimensions of an int or of a sequence of up to three."""
    if size is None:
        return None
    if type(size) is int:
        return size, 1, 1
    items = size if type(size) is tuple else _items(size)
    try:
        return (*map(operator.index, items), *_PADDING[len(items)])  # type: ignore[return-value]
    except (TypeError, KeyError):
        pass
    cure = "; to round a quotient up, write (n + d - 1) // d" * any(isinstance(item, float) for item in items)
    raise DispatchError(f"{keyword}= takes an integer or a tuple of one to three integers, not {shown(size)}{cure}")


def _items(value: Any) -> Sequence[Any]:
    """The members of a sequence of numbers, or else the value alone."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return value if isinstance(value, (tuple, list)) else [value]


def _spelled(size: Dim3) -> str:
    return "x".join(map(shown, size))


Settled = tuple[Dim3, Dim3, tuple[int, ...], bool]


class Geometry:
    """Works out the sizes of one kernel's dispatches."""

    def __init__(self, program: Program, target: Target) -> None:
        signature = program.signature
        self._kernel = signature.name
        self._target = target
        self._required = signature.required_threads
        self._static_bytes = program.traits.static_threadgroup_bytes
        self._memory = Slots(signature, "threadgroup")
        self.memory_positions = self._memory.positions
        self._cooperates = bool(program.traits.has_barriers or program.traits.lock_step)
        self.max_threads = min(target.max_threads_per_threadgroup, signature.max_total_threads or _MOST_THREADS)
        self._latest: tuple[Request | None, Settled | None] = None, None
        self._check_memory(0)

    def settle(self, request: Request) -> Settled:
        """A request that is within the limits, with a grid in threads and a threadgroup for its three sizes."""
        latest, settled = self._latest
        if settled and request == latest:
            return settled
        grid, threadgroups, threadgroup, lengths, whole_references = request
        grid, threadgroup = self.resolve(grid, threadgroups, threadgroup)
        self.check_lengths(lengths)
        self._latest = request, (settled := (grid, threadgroup, lengths, whole_references))
        return settled

    def resolve(self, grid: Dim3 | None, threadgroups: Dim3 | None, threadgroup: Dim3 | None) -> tuple[Dim3, Dim3]:
        """The grid in threads, and the size of a threadgroup."""
        for keyword, size, least in (
            ("grid", grid, 0),
            ("threadgroups", threadgroups, 0),
            ("threadgroup", threadgroup, 1),
        ):
            if size is not None and min(size) < least:
                raise DispatchError(
                    f"{self._kernel}: {keyword}= is {_spelled(size)}: each size must be {least} or more"
                )
        threadgroup = threadgroup or self._required
        if grid is not None and threadgroups is None:
            threadgroup = threadgroup or self._choose_threadgroup(grid)
        elif threadgroups is not None and grid is None:
            if threadgroup is None:
                raise DispatchError(
                    f"{self._kernel}: threadgroups= counts groups, so it needs threadgroup=, the threads in each; "
                    "or pass grid=, which counts threads"
                )
            grid = threadgroups[0] * threadgroup[0], threadgroups[1] * threadgroup[1], threadgroups[2] * threadgroup[2]
        else:
            raise DispatchError(
                f"{self._kernel}: pass either grid=, the number of threads, or threadgroups=, the number of groups"
                + ", but not both" * (grid is not None)
            )
        self._check_threadgroup(threadgroup)
        self._check_grid(grid, threadgroup)
        return grid, threadgroup

    def _choose_threadgroup(self, grid: Dim3) -> Dim3:
        """Long rows, in few distinct shapes, since each shape is compiled for."""
        threads = math.prod(grid)
        if self._cooperates and 0 < threads <= self.max_threads:
            return grid
        # Small groups let a small grid reach many cores.
        room = _THREADS_IN_SMALL_GRIDS if threads < _SMALL_GRID and not self._cooperates else _USUAL_THREADS
        room = min(room, self.max_threads)
        sizes = []
        for axis, extent in enumerate(grid):
            if not self._target.nonuniform_threadgroups:
                size = next(size for size in range(room, 0, -1) if extent % size == 0)
            elif axis == 0 and threads == extent:
                size = room
            else:
                size = min(room, 1 << max(extent - 1, 0).bit_length())
            sizes.append(size)
            room //= size
        return sizes[0], sizes[1], sizes[2]

    def _check_threadgroup(self, threadgroup: Dim3) -> None:
        if self._required not in (None, threadgroup):
            raise self._refusal(
                f"threadgroup= is {_spelled(threadgroup)}, but the kernel declares "
                f"[[required_threads_per_threadgroup{self._required}]]"
            )
        if math.prod(threadgroup) > self.max_threads:
            by_target = self.max_threads == self._target.max_threads_per_threadgroup
            limiter = self._target.device_name if by_target else "its [[max_total_threads_per_threadgroup]]"
            raise self._refusal(
                f"threadgroup= is {_spelled(threadgroup)}, which is {shown(math.prod(threadgroup))} "
                f"threads, but {limiter} allows {self.max_threads}",
                "use smaller threadgroups, and more of them",
            )

    def _check_grid(self, grid: Dim3, threadgroup: Dim3) -> None:
        if max(grid) > _MOST_THREADS_A_DIMENSION or math.prod(grid) > _MOST_THREADS:
            raise self._refusal(
                f"the grid is {_spelled(grid)} threads, but positions are 32-bit numbers, and all "
                "threads together must be fewer than 2**63",
                "give each thread more work",
            )
        if not self._target.nonuniform_threadgroups and any(map(operator.mod, grid, threadgroup)):
            raise self._refusal(
                f"grid= ({_spelled(grid)}) is no multiple of threadgroup= ({_spelled(threadgroup)}), "
                f"and {self._target.device_name} has no partial threadgroups",
                "round the grid up, or pass threadgroups=",
            )

    def read_lengths(self, lengths: Any) -> tuple[int, ...]:
        """The bytes of each threadgroup parameter, in order of their indices."""
        values: Sequence[Any]
        if isinstance(lengths, Mapping):
            values = self._memory.assign((), lengths)
        else:
            values = _items(lengths)
            if len(values) != len(self._memory.parameters):
                values = self._memory.assign(values, {})
        try:
            return tuple([0 if value is MISSING else operator.index(value) for value in values])
        except TypeError:
            raise DispatchError(
                f"{self._kernel}: threadgroup_memory= takes lengths in bytes, as integers, not {shown(lengths)}"
            ) from None

    def check_lengths(self, lengths: tuple[int, ...]) -> None:
        alignment = self._target.threadgroup_memory_alignment
        for parameter, length in zip(self._memory.parameters, lengths, strict=False):
            subject = f"threadgroup_memory= gives {shown(length)} bytes to {describe(parameter)}"
            if length < 0:
                raise DispatchError(f"{self._kernel}: {subject}: a length must be 0 or more")
            if length % alignment:
                raise self._refusal(
                    f"{subject}, but Metal takes multiples of {alignment}",
                    f"pass {shown(length + -length % alignment)}",
                )
        self._check_memory(sum(lengths))

    def _check_memory(self, dynamic_bytes: int) -> None:
        total, limit = self._static_bytes + dynamic_bytes, self._target.max_threadgroup_memory_length
        if total > limit:
            parts = f" ({self._static_bytes} declared in it, {shown(dynamic_bytes)} from threadgroup_memory=)"
            raise LimitError(
                f"{self._kernel} needs {shown(total)} bytes of threadgroup memory{parts * bool(dynamic_bytes)}, "
                f"but {self._target.device_name} has {limit}"
            )

    def _refusal(self, problem: str, cure: str = "") -> LimitError:
        return LimitError(problem, cure, subject=self._kernel)
