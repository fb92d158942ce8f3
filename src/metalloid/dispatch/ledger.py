"""What a program's dispatches alone do not show: the kernels that stay idle, and what its host knows and does."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Entry:
    """Stands for all the kernels that were built with one name at one place."""

    dispatches = 0


class HostWork(NamedTuple):
    """Operations that MLX or PyTorch would run on a Mac's GPU with kernels of their own, which no instrument sees."""

    operations: int = 0
    bytes: int = 0
    """Those of their arguments and results."""

    def plus(self, other: "HostWork", times: int = 1) -> "HostWork":
        return HostWork(self.operations + times * other.operations, self.bytes + times * other.bytes)


class Doubt(NamedTuple):
    """An argument that the host binds without a word, and that the kernel cannot mean."""

    parameter: str
    message: str
    hint: str


kernels: dict[tuple[str, str, int], Entry] = {}
meters: list[Callable[[], HostWork]] = []
"""Each gives all the work of one host so far."""
doubts: ContextVar[Sequence[Doubt]] = ContextVar("doubts", default=())
"""Those of the dispatch that is under way."""
_building: ContextVar[Entry | None] = ContextVar("building", default=None)
_taken = HostWork()


def enter_kernel(name: str, file: str = "", line: int = 0) -> Entry:
    return _building.get() or kernels.setdefault((name, file, line), Entry())


@contextmanager
def building_for(entry: Entry) -> Iterator[None]:
    """For a drop-in, which has entered a kernel already when its host would have built it."""
    token = _building.set(entry)
    try:
        yield
    finally:
        _building.reset(token)


def host_work() -> HostWork:
    return HostWork(*map(sum, zip(*(meter() for meter in meters), strict=True)))


def take_host_work() -> HostWork:
    """What is new since the last call."""
    global _taken
    before, _taken = _taken, host_work()
    return _taken.plus(before, times=-1)


os.register_at_fork(after_in_child=take_host_work)
