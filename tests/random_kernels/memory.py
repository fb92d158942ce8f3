"""The oracle's memory: objects made of cells, one for each scalar, and the buffers' first contents."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import Undefined

_SEVERAL = object()


class Memory:
    """One object. A cell that holds None is uninitialised."""

    __slots__ = ("_users", "cells", "space", "used")

    def __init__(self, cells: list[Any], space: str = "thread") -> None:
        self.cells = cells
        self.space = space
        self.used = 0
        self._users: dict[Hashable, tuple[object, object]] = {}

    def reach(self, start: int, count: int) -> None:
        if start < 0 or start + count > len(self.cells):
            raise Undefined("an address lies outside its object")
        self.used = max(self.used, start + count)

    def note(self, unordered: Hashable, user: int, kind: str) -> None:
        """Records one of the accesses that share a key. Several users may only all read, or all do one atomic."""
        first_user, first_kind = self._users.get(unordered, (user, kind))
        users = user if user == first_user else _SEVERAL
        kinds = kind if kind == first_kind else _SEVERAL
        if users is _SEVERAL and kinds in (_SEVERAL, "write"):
            raise Undefined("a data race")
        self._users[unordered] = users, kinds


def cell_count(type: s.Type) -> int:
    return sum(map(cell_count, s.parts_of(type))) if isinstance(type, s.Vector | s.Array | s.Struct) else 1


def dtype_of(type: s.Scalar | s.Atomic) -> np.dtype:
    scalar = type.element if isinstance(type, s.Atomic) else type
    return np.dtype(f"{'f' if scalar.floating else 'i' if scalar.signed else 'u'}{scalar.bits // 8}")


def first_contents(buffer: s.Buffer) -> np.ndarray:
    """Numbers of every magnitude. They come from a bare bit generator, whose stream NumPy keeps stable."""
    bits = np.random.PCG64(buffer.seed).random_raw(s.BUFFER_LIMIT)
    dtype = dtype_of(buffer.type.element)
    if dtype.kind == "f":
        return ((bits % np.uint64(2 * s.STORED_FLOAT_LIMIT)).astype(np.int64) - s.STORED_FLOAT_LIMIT).astype(dtype)
    contents = np.where(bits >> np.uint64(62), bits * np.uint64(0x9E3779B97F4A7C15), bits % np.uint64(9)).astype(dtype)
    contents[: buffer.permutation] = np.argsort(bits[: buffer.permutation], kind="stable")
    return contents
