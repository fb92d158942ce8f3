"""Compares a buffer with a reference, and finds words for the pattern of the wrong elements."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloid.debug.origin import Origin, runs
from metalloid.debug.values import Memory, for_json, show, widen_bfloat
from metalloid.dispatch.results import to_numpy
from metalloid.errors import TraceError

_TOLERANCES = {"bfloat": 1.6e-2, "float16": 2e-3, "float32": 2e-5, "complex64": 2e-5}
_ROUNDING = 1e-2
"""A relative error below this may come from a narrower type or another order of summing."""
_TILES = (128, 64, 32, 16, 8, 4)
_SHIFTS = (1, -1, 2, -2, 3, -3, 4, -4)
_MOSTLY = 0.9
"""Some wrong values are right by chance."""
_FEWEST = 3
"""Fewer elements make no pattern."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Differences:
    name: str
    wrong: Mask
    """For each element, in the reference's shape."""
    patterns: list[str]
    index: int
    """The flat index of the first that is wrong."""
    value: Any
    expected: Any
    origin: Origin | None
    neighbour: Origin | None
    """If nothing wrote it, that of the nearest element which was written."""

    @property
    def count(self) -> int:
        return int(self.wrong.sum())

    def to_dict(self) -> dict[str, Any]:
        found = {
            name: for_json(getattr(self, name)) for name in ("name", "count", "patterns", "index", "value", "expected")
        }
        return found | {"origin": self.origin and self.origin.to_dict()}

    def headline(self) -> list[str]:
        position = tuple(map(int, np.unravel_index(self.index, self.wrong.shape)))
        return [
            f"{self.name} differs from what is expected in {self.count:,} of {self.wrong.size:,} elements",
            *(f"  {pattern}" for pattern in self.patterns),
            f"The first is {self.name}[{self.index}]"
            + f", at {position}" * (len(position) > 1)
            + f": it is {show(self.value)}, and should be {show(self.expected)}.",
        ]

    def to_text(self) -> str:
        lines, shown = self.headline(), self.origin or self.neighbour
        if not self.origin:
            lines.append("Nothing wrote it." + " This is the nearest that was written:" * bool(shown))
        return "\n".join([*lines, shown.to_text()] if shown else lines)

    def __repr__(self) -> str:
        return self.to_text()


class Comparison:
    """A float may be off by `rtol` times its reference, plus `atol`: by default `rtol` times the median size."""

    def __init__(
        self, memory: Memory, actual: NDArray[Any], expected: Any, rtol: float | None, atol: float | None
    ) -> None:
        reference = to_numpy(expected)
        if (
            memory.is_bfloat
            and (reference.dtype == np.uint16 or reference.dtype.kind == "V")
            and reference.itemsize == 2
        ):
            reference = widen_bfloat(reference.view(np.uint16))
        if reference.size != actual.size:
            raise TraceError(f"{memory.name} has {actual.size:,} elements, and what is expected has {reference.size:,}")
        if reference.dtype.names != actual.dtype.names or reference.dtype.kind not in "biufcV":
            raise TraceError(f"{memory.name} holds {actual.dtype}, and what is expected holds {reference.dtype}")
        shape = reference.shape if reference.ndim >= actual.ndim else actual.shape
        self.actual, self.expected = actual.reshape(shape or 1), reference.reshape(shape or 1)
        self._is_bfloat, self._rtol, self._atol = memory.is_bfloat, rtol, atol
        self.wrong = ~self.close(self.actual, self.expected)

    def close(self, actual: NDArray[Any], expected: NDArray[Any], looseness: float = 0) -> Mask:
        if actual.dtype.names:
            members = (self.close(actual[name], expected[name], looseness) for name in actual.dtype.names)
            together: Mask = np.all([each.reshape(*actual.shape, -1).all(-1) for each in members], 0)
            return together
        usual = _TOLERANCES.get("bfloat" if self._is_bfloat else actual.dtype.name, 0)
        if not usual and not self._rtol and not self._atol:
            return np.asarray(actual == expected)
        rtol = max(looseness, 4 * usual) if looseness else usual if self._rtol is None else self._rtol
        with np.errstate(all="ignore"):
            sample = np.abs(expected.ravel()[:: expected.size // 100_003 + 1].astype(np.complex128))
            sizes = sample[np.isfinite(sample) & (sample > 0)]
            typical = float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 0
            wide = np.result_type(actual, expected, np.float32)
            is_near = np.isclose(
                actual.astype(wide),
                expected.astype(wide),
                rtol,
                rtol * typical if self._atol is None else self._atol,
                True,
            )
            if not usual or (expected.dtype.kind == "c" and actual.dtype.kind != "c"):
                return np.asarray(is_near)
            return np.asarray(is_near | (actual == expected.astype(actual.dtype)))

    def patterns(self, written: Mask) -> list[str]:
        unwritten = int((self.wrong.ravel() & ~written).sum())
        never = [
            "they were never written" if unwritten == self.wrong.sum() else f"{unwritten:,} of them were never written"
        ]
        causes = [] if unwritten == self.wrong.sum() or self.actual.dtype.names else [next(self._causes(), "")]
        return [each for each in (_where(self.wrong), *never * bool(unwritten), *causes) if each]

    def _causes(self) -> Iterator[str]:
        """The likeliest first."""
        actual, expected, wrong = self.actual, self.expected, self.wrong
        if actual.dtype.kind in "fc":
            if self.close(actual, expected, _ROUNDING).all():
                with np.errstate(all="ignore"):
                    largest = np.abs(actual - expected)[wrong].max()
                yield f"it may be only rounding: the largest difference is {largest:.3g}"
            if not np.isfinite(actual[wrong]).any():
                yield "they are NaN or infinite"
        if not actual[wrong].any():
            yield "they are zero"
        if wrong.sum() < _FEWEST:
            return
        for words, moved, known in self._rearrangements():
            if (wrong & known).sum() >= max(_FEWEST, wrong.sum() / 2) and self.close(actual, moved)[
                wrong & known
            ].all():
                yield words
        with np.errstate(all="ignore"):
            ours, theirs = actual[wrong].real.astype(np.float64), expected[wrong].real.astype(np.float64)
            factor, shift = np.median(ours / theirs), np.median(ours - theirs)
            if np.isfinite(factor) and np.allclose(ours, theirs * factor, 4e-3, 0):
                yield f"they are {factor:.4g} times what is expected"
            if np.isfinite(shift) and np.allclose(ours - theirs, shift, 1e-3, 0):
                yield f"they are {abs(shift):.4g} too {'large' if shift > 0 else 'small'}"
        if self.close(np.sort(actual, None), np.sort(expected, None)).all():
            yield "the values are right, but in another order"

    def _rearrangements(self) -> Iterator[tuple[str, NDArray[Any], Mask]]:
        """Each with the elements of which it says something."""
        expected, everywhere = self.expected, np.ones(self.wrong.shape, bool)
        side = math.isqrt(expected.size)
        matrix = expected.reshape(side, side) if expected.ndim == 1 and side * side == expected.size else expected
        if matrix.ndim > 1:
            yield "the result is transposed", matrix.swapaxes(-1, -2).reshape(expected.shape), everywhere
            other_way = matrix.reshape(*matrix.shape[:-2], *matrix.shape[:-3:-1])
            yield "the result is transposed", other_way.swapaxes(-1, -2).reshape(expected.shape), everywhere
        for axis in reversed(range(expected.ndim)):
            noun, length = _noun(expected.ndim, axis), expected.shape[axis]
            for shift in (each for each in _SHIFTS if abs(each) < length):
                known = everywhere.copy()
                known.swapaxes(0, axis)[slice(shift) if shift > 0 else slice(shift, None)] = False
                distance = f"one {noun}" if abs(shift) == 1 else f"{abs(shift)} {noun}s"
                way = "earlier" if shift > 0 else "later"
                yield (
                    f"they are shifted by {distance}: each has the value of {distance} {way}",
                    np.roll(expected, shift, axis),
                    known,
                )
            yield f"the {noun}s are reversed", np.flip(expected, axis), everywhere


def _noun(rank: int, axis: int) -> str:
    return "element" if rank == 1 else ("column", "row", "slice")[min(rank - 1 - axis, 2)]


def _where(wrong: Mask) -> str:
    if wrong.all():
        return "all are wrong"
    axes = range(wrong.ndim)
    along = [np.asarray(wrong.any(tuple(other for other in axes if other != axis))) for axis in axes]
    if wrong.sum() >= _MOSTLY * math.prod(int(each.sum()) for each in along):
        parts = [_describe(each, wrong.ndim, axis) for axis, each in enumerate(along) if not each.all()]
        return f"they are in {', and '.join(parts)}" if parts else "nearly all are wrong"
    plane = np.asarray(wrong.any(tuple(axes[:-2])))
    rows, columns = plane.mean(1) >= _MOSTLY, plane.mean(0) >= _MOSTLY
    if rows.any() and columns.any() and not plane[~rows][:, ~columns].any():
        return f"they are in {_describe(rows, 2, 0)} and in {_describe(columns, 2, 1)}"
    if wrong.sum() >= _FEWEST:
        row, column = np.indices(plane.shape)
        for words, part in ("on", row == column), ("above", row < column), ("below", row > column):
            if not plane[~part].any() and plane[part].mean() >= _MOSTLY:
                return f"they are {words} the diagonal"
    parts = [_describe(each, wrong.ndim, axis) for axis, each in enumerate(along) if not each.all()]
    return f"they are scattered over {', and '.join(parts)}" if parts else "they are scattered"


def _describe(wrong: Mask, rank: int, axis: int) -> str:
    """Some of the positions along one axis."""
    noun, length, (indices,) = _noun(rank, axis), len(wrong), wrong.nonzero()
    first, last, count = int(indices[0]), int(indices[-1]), len(indices)
    plural = f"{count} {noun}s" if count > 1 else noun
    suffix = f" of axis {axis}" * (rank > 3 and noun == "slice")
    if last - first + 1 == count:
        if last == length - 1:
            tiles = [size for size in _TILES if first % size == 0 and count <= size <= first]
            return f"the last {plural}{suffix}" + (f", the last tile if tiles have {tiles[-1]}" if tiles else "")
        if first == 0:
            return f"the first {plural}{suffix}"
    for period in range(2, min(length // 2, _TILES[0]) + 1):
        if (wrong[period : period + 4096] == wrong[: min(4096, length - period)]).all() and (
            wrong[period:] == wrong[:-period]
        ).all():
            if period == 2:
                return f"every {'odd' if first else 'even'} {noun}{suffix}"
            return f"{noun}s [{runs(wrong[:period].nonzero()[0].tolist())}] of every {period}{suffix}"
    return f"{noun}{'s' * (count > 1)} [{runs(indices.tolist())}]{suffix}"
