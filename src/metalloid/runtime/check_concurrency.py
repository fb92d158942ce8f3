"""`metalloid.concurrent`: blocks whose dispatches a GPU may run at the same time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from metalloid.errors import DispatchError
from metalloid.runtime.binding.memory import Region, array_address, view_array
from metalloid.runtime.binding.packing import Misfit
from metalloid.runtime.texture import Texture
from metalloid.wording import shown

if TYPE_CHECKING:
    from metalloid.check.explain.hazards import History

_threads = threading.local()


class Concurrency:
    """The dispatches of one `metalloid.concurrent` block."""

    def __init__(self) -> None:
        self._launch_reads: list[tuple[int, int]] = []

    def barrier(self, *resources: Any, scope: Literal["buffers", "textures"] | None = None) -> None:
        """Puts the accesses so far before those that follow.

        It covers the arrays, regions and textures that are given, or all of `scope`, or else everything.
        """
        if scope not in (None, "buffers", "textures"):
            raise DispatchError(f"scope= takes 'buffers', 'textures' or None, not {shown(scope)}")
        ranges = [each for resource in resources for each in _ranges(resource)]
        if "_history" in vars(self):
            if scope or not resources:
                self._history.forget(scope)
            for start, end in ranges:
                self._history.forget_range(start, end)

    def indirect(self, arguments: Any) -> None:
        """Says that the next dispatch's size comes from this array or region, as that of an indirect dispatch does."""
        self._launch_reads = _ranges(arguments)

    @cached_property
    def _history(self) -> History:
        from metalloid.check.explain.hazards import History  # Only a checked dispatch asks for it.

        return History()


@contextmanager
def concurrent() -> Iterator[Concurrency]:
    """Tells the checker that nothing but `barrier` orders this thread's dispatches inside the block.

    That is so in a concurrent encoder. They still run one after another, and the block's end orders them all.
    """
    if open_concurrency():
        raise DispatchError("concurrent() blocks do not nest: call barrier() on the outer one")
    _threads.block = block = Concurrency()
    try:
        yield block
    finally:
        _threads.block = None
        block.barrier()


def open_concurrency() -> Concurrency | None:
    return getattr(_threads, "block", None)


def _ranges(resource: Any) -> list[tuple[int, int]]:
    if isinstance(resource, Texture):
        return [each for level in resource.levels for each in _ranges(level)]
    if isinstance(resource, Region):
        start = _ranges(resource.array)[0][0] + resource.offset
        return [(start, start + resource.length)]
    try:
        array = view_array(resource)
    except Misfit as misfit:
        raise DispatchError(str(misfit)) from None
    if array is None:
        raise DispatchError(f"{shown(resource)} is no array, Region or Texture")
    return [(array_address(array), array_address(array) + array.nbytes)]
