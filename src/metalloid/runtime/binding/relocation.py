"""Keeps the addresses that a kernel stores in an array valid from one dispatch to the next.

Within a dispatch an address is an object's number and an offset, and the numbers differ between dispatches. So between
dispatches an array holds the host's own addresses. A kernel works on a copy in which they are translated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from metalloid.errors import DispatchError
from metalloid.ir.signature import DataType
from metalloid.runtime.binding.memory import array_address, view_array
from metalloid.runtime.binding.packing import Misfit
from metalloid.runtime.objects import OBJECT_WORDS, packed_pointer
from metalloid.wording import shown

_OBJECT_SPAN = packed_pointer(0)
_NOWHERE = packed_pointer(1 << 21)
"""Stands for an address that cannot be translated, so that using it is a fault."""

_stored_targets: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()
"""The arrays that stored addresses lead into, which later dispatches reach without binding them."""

Reach = Callable[[NDArray[Any]], int]
"""Makes an object of an array, and gives its position."""


def address_of(array: NDArray[Any]) -> int:
    """An array's address, for the host to store in a struct's pointer. Kernels reach the array while it lives."""
    if not isinstance(array, np.ndarray):
        raise DispatchError(f"address_of takes a NumPy array, not {shown(array)}")
    try:
        view_array(array)
    except Misfit as misfit:
        raise DispatchError(f"address_of: {misfit}") from None
    _stored_targets[id(array)] = array
    return array_address(array)


@dataclass
class _Column:
    """One address in each element of an array."""

    is_integer: bool
    outside: NDArray[np.uint64]
    inside: NDArray[np.uint64]
    before: NDArray[np.uint64]
    """What `inside` held at the start."""
    original: NDArray[np.uint64]


class Relocation:
    def __init__(self, objects: list[int], integers_too: bool) -> None:
        self._objects, self._integers_too = objects, integers_too
        self._arrays: dict[int, tuple[NDArray[Any], int, int]] = {}
        """By position: the array, and the object's address and length in the host's memory."""
        self._structs: dict[str, DataType] = {}
        self._seen: set[int] = set()
        self._copies: list[tuple[NDArray[np.uint8], NDArray[np.uint8]]] = []
        """The part that may be written, of an array and of its copy."""
        self._written: list[_Column] = []

    def add(self, position: int, array: NDArray[Any]) -> None:
        address, length = self._objects[position * OBJECT_WORDS : position * OBJECT_WORDS + 2]
        self._arrays[position] = array, address, length

    def translate(self, position: int, data: DataType, reach: Reach, count: int | None = None) -> None:
        """Takes an object that was added, as `count` values of a type or as many as it holds."""
        pending = [(position, data, count)]
        while pending:
            position, data, count = pending.pop()
            if position in self._arrays and position not in self._seen and (fields := list(self._fields(data, 0))):
                self._seen.add(position)
                pending += [(*target, None) for target in self._translate_object(position, data, count, fields, reach)]

    def finish(self) -> None:
        changed = [(column, column.inside != column.before) for column in self._written]
        for memory, copy in self._copies:
            if memory.size:
                memory[:] = copy
        for column, is_new in changed:
            words = column.original.copy()
            words[is_new] = self._to_host(column.inside[is_new], column.is_integer)
            column.outside[:] = words

    def _translate_object(
        self, position: int, data: DataType, count: int | None, fields: list[tuple[int, DataType]], reach: Reach
    ) -> list[tuple[int, DataType]]:
        """Gives the objects that its addresses lead to, with their types."""
        array, address, length = self._arrays[position]
        writable = self._objects[position * OBJECT_WORDS + 2]
        start = address - array_address(array)
        memory = array.ravel("K").view(np.uint8)[start : start + length]
        count = min(length // data.size, count or length)
        if not count:
            return []

        def columns(block: NDArray[np.uint8]) -> list[NDArray[np.uint64]]:
            return [np.ndarray(count, np.uint64, block.data, offset, data.size) for offset, _ in fields]

        outside, targets, translated = columns(memory), [], []
        for (_, field), words in zip(fields, outside, strict=True):
            inside, positions = self._to_objects(words, field, reach)
            translated.append(inside)
            if target := field.element or self._structs.get(field.name.rstrip("*&").rpartition(" ")[2]):
                targets += [(each, target) for each in positions]
        block = memory
        if not all(map(np.array_equal, outside, translated)):
            block = memory.copy()
            self._copies.append((memory[:writable], block[:writable]))
            self._objects[position * OBJECT_WORDS] = array_address(block)
            for words, inside in zip(columns(block), translated, strict=True):
                words[:] = inside
        for (_, field), words, inside, before in zip(fields, outside, columns(block), translated, strict=True):
            if writable:
                self._written.append(_Column(field.kind != "pointer", words, inside, before, words.copy()))
        return targets

    def _to_objects(
        self, words: NDArray[np.uint64], field: DataType, reach: Reach
    ) -> tuple[NDArray[np.uint64], list[int]]:
        is_open, positions = words != 0, []
        inside = words.copy() if field.kind != "pointer" else np.where(is_open, np.uint64(_NOWHERE), words)
        stored = [(None, array, array_address(array), array.nbytes) for array in list(_stored_targets.values())]
        candidates = [*((position, *entry) for position, entry in self._arrays.items()), *stored]
        # The end of one array may be the start of another, and then means that.
        for past_end in (0, 1):
            for position, array, address, length in candidates if is_open.any() else ():
                found = is_open & (words >= address) & (words < address + length + past_end)
                if found.any():
                    if position is None:
                        position = reach(array)
                        self._arrays.setdefault(position, (array, address, length))
                    inside[found] = words[found] - np.uint64(address) + np.uint64(packed_pointer(position))
                    is_open &= ~found
                    positions.append(position)
        return inside, positions

    def _to_host(self, words: NDArray[np.uint64], is_integer: bool) -> NDArray[np.uint64]:
        outside = words.copy() if is_integer else np.where(words != 0, np.uint64(_NOWHERE), words)
        numbers, offsets = np.divmod(words, np.uint64(_OBJECT_SPAN))
        for position, (array, address, length) in self._arrays.items():
            found = (numbers == position + 1) & (offsets <= length)
            if found.any():
                outside[found] = offsets[found] + np.uint64(address)
                while isinstance(array.base, np.ndarray) and array.base.flags.forc:
                    array = array.base
                _stored_targets[id(array)] = array
        return outside

    def _fields(self, data: DataType, start: int) -> Iterator[tuple[int, DataType]]:
        if data.kind == "pointer" or (self._integers_too and data.name == "ulong"):
            yield start, data
        elif data.kind == "array" and data.element and (fields := list(self._fields(data.element, start))):
            yield from ((at + step * data.element.size, each) for step in range(data.count) for at, each in fields)
        elif data.kind == "struct":
            self._structs[data.name] = data
            for field in data.fields:
                yield from self._fields(field.type, start + field.offset)
