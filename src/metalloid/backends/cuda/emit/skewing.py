"""Has the lanes make a batch of stores to threadgroup memory in different orders, where one order would crowd a bank.

That is so where a tile is turned as it is stored. The lanes' offsets are only estimated, since any order is right.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.variant import WARP
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.fold import can_evaluate, evaluate
from metalloid.ir.model import Constant, Instruction, Value, constant
from metalloid.ir.types import I32

_BANKS, _BANK_BYTES = 32, 4
_MOST_SWAPS, _MOST_STORES, _MAX_DEPTH = 2, 32, 24
_WORTHWHILE = 0.7


class Swap(NamedTuple):
    """The lanes that have this bit make each pair of stores the other way round."""

    bit: int
    pairs: tuple[tuple[int, int], ...]
    """By their places in the batch. All are equally far apart."""


def plan_swaps(offset: Value, distances: Sequence[int]) -> list[Swap]:
    """For stores of a word or less, at ascending distances from `offset`."""
    if not 1 < len(distances) <= _MOST_STORES:
        return []
    offsets = [[start + distance for distance in distances] for start in _estimate(offset)]
    if len({each for own in offsets for each in own}) < WARP * len(distances):
        return []
    swaps, passes = list[Swap](), _passes(offsets)
    while len(swaps) < _MOST_SWAPS and passes > len(distances):
        options = [Swap(bit, pairs) for pairs in _pairings(distances, swaps) for bit in range(WARP.bit_length() - 1)]
        best = min(options, key=lambda swap: _passes(_swapped(offsets, swap)), default=None)
        if not best or (fewer := _passes(offsets := _swapped(offsets, best))) > _WORTHWHILE * passes:
            break
        swaps, passes = [*swaps, best], fewer
    return swaps


def skew(
    builder: Builder, warp: Warp, swaps: Sequence[Swap], distances: Sequence[int], values: Sequence[Value]
) -> tuple[list[Value], list[Value]]:
    """Gives what each store adds to its distance, and what it then stores."""
    shifts, swapped = list[Value]([constant(I32, 0)] * len(values)), list(values)
    for bit, pairs in swaps:
        is_swapped = builder.compare("ne", builder.and_(warp.lane, 1 << bit), 0)
        gap = builder.select(is_swapped, constant(I32, distances[pairs[0][1]] - distances[pairs[0][0]]), 0)
        for low, high in pairs:
            shifts[low], shifts[high] = builder.add(shifts[low], gap), builder.sub(shifts[high], gap)
            both = swapped[low], swapped[high]
            swapped[low], swapped[high] = (builder.select(is_swapped, *each) for each in (both[::-1], both))
    return shifts, swapped


def _estimate(offset: Value) -> Sequence[int]:
    """For each lane. What is not known counts as zero."""

    @cache
    def lanes(value: Value, depth: int) -> Sequence[int]:
        if isinstance(value, Instruction) and depth < _MAX_DEPTH:
            if value.op == ops.LANES:
                return list(value.detail)
            if value.op == "phi":
                return lanes(value.operands[0], depth + 1)
            if can_evaluate(value):
                operands = (lanes(each, depth + 1) for each in value.operands)
                return [evaluate(value, own) for own in zip(*operands, strict=True)]
        return [value.bits if isinstance(value, Constant) else 0] * WARP

    return lanes(offset, 0)


def _pairings(distances: Sequence[int], earlier: Sequence[Swap]) -> Iterator[tuple[tuple[int, int], ...]]:
    """The two of a pair have been shifted alike by each earlier swap."""
    lows = [{low for low, _ in swap.pairs} for swap in earlier]
    for gap in (each - distances[0] for each in distances[1:]):
        places, pairs = {distance: place for place, distance in enumerate(distances)}, []
        for distance in distances:
            if distance in places and distance + gap in places:
                pairs.append((places.pop(distance), places.pop(distance + gap)))
        if not places and all((low in each) == (high in each) for each in lows for low, high in pairs):
            yield tuple(pairs)


def _swapped(offsets: list[list[int]], swap: Swap) -> list[list[int]]:
    partners = dict(swap.pairs) | {high: low for low, high in swap.pairs}
    return [
        [own[partners[n]] for n in range(len(own))] if lane >> swap.bit & 1 else own for lane, own in enumerate(offsets)
    ]


def _passes(offsets: list[list[int]]) -> int:
    """A bank serves one word in each."""
    stores = ({offset // _BANK_BYTES for offset in lanes} for lanes in zip(*offsets, strict=True))
    return sum(max(Counter(word % _BANKS for word in words).values()) for words in stores)
