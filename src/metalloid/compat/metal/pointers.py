"""C's numbers and pointers, as PyObjC converts them."""

import ctypes
import operator
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from metalloid.api.objects import Bytes


def unsigned(value: Any) -> int:
    """PyObjC takes any number for an `NSUInteger`, and drops its fraction."""
    if isinstance(value, str | bytes) or not hasattr(value, "__int__"):
        raise ValueError(f"depythonifying 'unsigned long long', got '{type(value).__name__}'")
    if not 0 <= int(value) < 1 << 64:
        raise ValueError(f"depythonifying 'unsigned long long', got '{type(value).__name__}' of wrong magnitude")
    return int(value)


def pointed_to(value: Any, length: int) -> Bytes:
    """The first bytes of what is passed for a `void *`, without a copy."""
    if isinstance(value, varlist):
        value = value.as_buffer(length)
    try:
        memory = np.frombuffer(value, np.uint8)
    except TypeError:
        raise TypeError(
            f"a pointer to data takes bytes, a NumPy array or a ctypes object, not {type(value).__name__!r}"
        ) from None
    if len(memory) < length:
        raise ValueError(f"Requesting buffer of {length}, have buffer of {len(memory)}")
    return memory[:length]


def read_address(address: int, length: int) -> Bytes:
    """A few bytes of this process. They go through a pipe, where a wrong address is an error and not a crash."""
    reader, writer = os.pipe()
    try:
        os.write(writer, (ctypes.c_char * length).from_address(address))
        return np.frombuffer(os.read(reader, length), np.uint8)
    except OSError:
        raise ValueError(f"{address} is no address: pass the value as bytes or as a ctypes object") from None
    finally:
        os.close(reader)
        os.close(writer)


class varlist:
    """PyObjC's array of unknown length, whose items here are single bytes. Ours knows its length, and keeps to it."""

    __typestr__ = b"t"

    def __init__(self, memory: Bytes) -> None:
        self._memory = memory

    def as_buffer(self, count: int) -> memoryview:
        return self._range(0, count).data

    def as_tuple(self, count: int) -> tuple[bytes, ...]:
        return tuple(self.as_buffer(count).cast("c"))

    def __getitem__(self, index: int | slice) -> bytes | tuple[bytes, ...]:
        part = self._part(index)
        return varlist(part).as_tuple(len(part)) if isinstance(index, slice) else part.tobytes()

    def __setitem__(self, index: int | slice, value: Any) -> None:
        part, items = self._part(index), value if isinstance(index, slice) else [value]
        data = bytes(items if isinstance(items, bytes | bytearray) else _numbers(items))
        if len(data) != len(part):
            raise ValueError("objc.varlist slice assignment doesn't support resizing")
        part.data[:] = data

    def _part(self, index: int | slice) -> Bytes:
        if not isinstance(index, slice):
            return self._range(index, index + 1)
        if index.stop is None:
            raise ValueError("Slice end must be specified")
        if index.step not in (None, 1):
            raise ValueError("objc.varlist doesn't support slice steps other than 1")
        return self._range(index.start or 0, index.stop)

    def _range(self, start: int, end: int) -> Bytes:
        if min(operator.index(start), operator.index(end)) < 0:
            raise ValueError("objc.varlist does not support negative indexes")
        if end > len(self._memory):
            raise IndexError(f"{end} bytes are asked for, but the buffer has {len(self._memory)}")
        return self._memory[start:end]


def _numbers(items: Iterable[Any]) -> list[int]:
    return [ord(item) if isinstance(item, bytes) else operator.index(item) & 0xFF for item in items]
