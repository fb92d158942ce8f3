"""Runs a dispatch with any switches set, on copies of its outputs, and finds where two runs differ."""

import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloid.backends.cpu.launch import ALL_GROUPS, Launcher
from metalloid.check.thorough.switches import Experiments, Word
from metalloid.dispatch.model import Binding, Dispatch
from metalloid.ir.signature import DataType

_DTYPES = {"half": "f2", "float": "f4", "char": "i1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_DTYPES |= {"long": "i8", "ulong": "u8", "bfloat": "u2"}


class Run(NamedTuple):
    outputs: list[NDArray[np.uint8]]
    evidence: NDArray[np.uint32]
    """For each switch."""


class Change(NamedTuple):
    """The largest between two runs."""

    object: int
    offset: int
    before: Any
    after: Any
    elements: int
    """How many of that output changed."""
    share: float
    """What part that is of those which the kernel writes."""


class Bench:
    def __init__(self, copy: Dispatch, experiments: Experiments, launcher: Launcher, seconds: float) -> None:
        """`copy` has the outputs as they were before the dispatch. A run may take that many `seconds`."""
        self.dispatch, self.launcher = replace(copy, timeout=seconds), launcher
        self.switches = experiments.switches
        self.bindings = [each for each in copy.bindings if each.may_be_written and each.length]
        self._memory = [
            np.ctypeslib.as_array((ctypes.c_uint8 * each.length).from_address(each.address)) for each in self.bindings
        ]
        self._initial = [each.copy() for each in self._memory]
        self._table = np.zeros((len(self.switches), len(Word)), np.uint32)
        self._more = [self._table.ctypes.data, self._table.nbytes, self._table.nbytes]
        self._more += [0] * 3 * (experiments.first_shadow - 1)
        self._is_ordered = any(each.cause in ("atomic", "short") for each in self.switches)

    def run(self, switches: Iterable[int] = (), setting: int = 1, order: Sequence[int] | None = None) -> Run | None:
        """None if it does not end. Where their order could show, threadgroups run one at a time."""
        for memory, initial in zip(self._memory, self._initial, strict=True):
            memory[:] = initial
        self._table[:] = 0
        self._table[list(switches), Word.SETTING] = setting
        numbers = order or range(self.dispatch.group_count)
        for groups in ((each, each + 1) for each in numbers) if self._is_ordered else [ALL_GROUPS]:
            outcome = self.dispatch.launch(self.launcher, 0, groups, self._more)
            if outcome and outcome.stop:
                return None
        return Run([each.copy() for each in self._memory], self._table[:, Word.EVIDENCE].copy())

    def change(self, before: Run, after: Run | None, tolerance: float = 0, only_floats: bool = False) -> Change | None:
        """The `tolerance` of floats is relative to each element, or to a typical one if that is larger."""
        for binding, initial, old, new in zip(
            self.bindings, self._initial, before.outputs, after.outputs if after else (), strict=False
        ):
            if np.array_equal(old, new):
                continue
            (start, _), (left, size), (right, _) = (_numbers(binding, each) for each in (initial, old, new))
            if left.dtype.kind == "f":
                excess, written = _excess(start, left, right, tolerance)
            elif only_floats:
                continue
            else:
                excess, written = (left != right).astype(np.float64), int(np.count_nonzero(left != start))
            if elements := int(np.count_nonzero(excess > 0)):
                at = int(excess.argmax())
                return Change(binding.number, at * size, left[at], right[at], elements, elements / max(written, 1))
        return None


def _scalars(data: DataType) -> set[str]:
    parts = [data.element] if data.element and data.kind != "pointer" else [field.type for field in data.fields]
    return {data.scalar} if data.scalar or not parts else set().union(*map(_scalars, parts))


def _numbers(binding: Binding, memory: NDArray[np.uint8]) -> tuple[NDArray[Any], int]:
    """As the parameter is declared, with the size of each. A texture or a mixed struct is only bytes."""
    scalar, *others = _scalars(binding.parameter.data) if binding.memory == "device" else {""}
    dtype = np.dtype("u1" if others else _DTYPES.get(scalar, "u1"))
    numbers = memory[: len(memory) - len(memory) % dtype.itemsize].view(dtype)
    if scalar == "bfloat" and not others:
        numbers = (numbers.astype(np.uint32) << 16).view(np.float32)
    return numbers.astype(np.float32) if dtype == np.float16 else numbers, dtype.itemsize


def _excess(start: NDArray[Any], left: NDArray[Any], right: NDArray[Any], tolerance: float) -> tuple[NDArray[Any], int]:
    """By how much each element's change passes the tolerance, and how many elements the kernel writes."""
    with np.errstate(all="ignore"):
        start, left, right = (each.astype(np.float64) for each in (start, left, right))
        written = right[np.isfinite(right) & ((right != start) | (left != start))]
        typical = np.sqrt(np.mean(written**2)) if len(written) else 0
        excess = abs(left - right) - tolerance * np.maximum(abs(right), typical)
        is_same = (left == right) | (np.isnan(left) & np.isnan(right))
        return np.where(is_same, 0, np.nan_to_num(excess, nan=np.inf)), len(written)
