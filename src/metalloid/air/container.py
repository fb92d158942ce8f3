"""Cuts a `.metallib` into its functions.

Apple does not document the format. Its layout is as YuAo's MetalLibraryArchive describes it.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from metalloid.driver.file_kinds import AIR_MAGICS, FAT_MAGICS, METALLIB_MAGIC
from metalloid.errors import LibraryError
from metalloid.ir.signature import FunctionConstant

Bytes = bytes | mmap.mmap
Tags = dict[bytes, bytes]

_HEADER = struct.Struct("<4sH4xxBHBxQ8Q")
_FAT_SLICE = struct.Struct(">8xII4x")
_MOST_SLICES = 1024
_MACOS_PLATFORM = 0x8001
_SYSTEMS = dict(enumerate(("macOS", "iOS", "tvOS", "watchOS", "bridgeOS", "Mac Catalyst"), 0x81))
_SYSTEMS |= dict(enumerate(("iOS Simulator", "tvOS Simulator", "watchOS Simulator"), 0x87))
_KINDS = dict(enumerate(("vertex", "fragment", "kernel", "unqualified", "visible", "extern", "intersection")))
_SCALARS = {"float": 3, "half": 16, "int": 29, "uint": 33, "short": 37, "ushort": 41, "char": 45, "uchar": 49}
_SCALARS |= {"bool": 53, "long": 81, "ulong": 85, "bfloat": 121}
CONSTANT_TYPES = {
    first + step: name + count for name, first in _SCALARS.items() for step, count in enumerate(("", "2", "3", "4"))
}
"""By their numbers in `MTLDataType`."""


class Entry(NamedTuple):
    name: str
    kind: str
    version: int
    """Of the language, as `__METAL_VERSION__` gives it."""
    tags: Tags


class Container:
    def __init__(self, data: Bytes, path: str) -> None:
        self._data, self._path = data, path
        if data[:4] in AIR_MAGICS:
            raise LibraryError(f"{path} is an .air file of Apple's tools, which has no header to read")
        with self._parsing():
            start, length = _extent(data)
            if data[start : start + 4] != METALLIB_MAGIC:
                raise ValueError("it does not start as one does")
            _, platform, system, major, minor, size, *sections = _HEADER.unpack_from(data, start)
            if size > length:
                raise ValueError(f"it is truncated, to {length} of {size} bytes")
            list_offset, list_size, public_offset, _, _, _, code_offset, _ = sections
            if list_offset + 4 + list_size > size:
                raise ValueError("its list of functions lies outside it")
            self.entries = list(_entries(data[start + list_offset : start + list_offset + 4 + list_size]))
        self._public, self._code, self._end = start + public_offset, start + code_offset, start + size
        by_platform = "macOS" if platform == _MACOS_PLATFORM else "iOS"
        self.system = _SYSTEMS.get(system, f"system {system:#x}") if system else by_platform
        self.release = f"{major}.{minor}" if major else None

    def bitcode(self, entry: Entry) -> memoryview:
        with self._parsing():
            start = self._code + self._offsets(entry)[2]
            end = start + int.from_bytes(entry.tags[b"MDSZ"], "little")
            if end > self._end:
                raise ValueError(f"the code of {entry.name!r:.200} lies outside it")
        return memoryview(self._data)[start:end]

    def constants(self, entry: Entry) -> tuple[FunctionConstant, ...]:
        """Those that the function uses: a count, and for each its name, type, index, and whether it is required."""
        with self._parsing():
            listed = _tags(self._data, self._public + self._offsets(entry)[0])[0].get(b"CNST", b"\0\0")
            found, at = [], 2
            for _ in range(int.from_bytes(listed[:2], "little")):
                end = listed.index(0, at)
                type_, index = struct.unpack_from("<BHx", listed, end + 1)
                if type_ not in CONSTANT_TYPES:
                    raise ValueError(f"a function constant has the unknown type {type_}")
                found.append(FunctionConstant(listed[at:end].decode(errors="replace"), index, CONSTANT_TYPES[type_]))
                at = end + 5
        return tuple(found)

    def _offsets(self, entry: Entry) -> tuple[int, ...]:
        """Of its public metadata, its private metadata and its code, each within its section."""
        if not {b"OFFT", b"MDSZ", b"HASH"} <= entry.tags.keys():
            raise ValueError(f"it has no code for {entry.name!r:.200}")
        return struct.unpack("<3Q", entry.tags[b"OFFT"])

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (struct.error, OverflowError, ValueError) as error:
            problem = error if isinstance(error, ValueError) else "it is truncated"
            raise LibraryError(f"{self._path} is not a valid .metallib: {problem}") from None


def _extent(data: Bytes) -> tuple[int, int]:
    """The library's start and length. A universal file has it beside binaries for particular GPUs."""
    if data[:4] not in FAT_MAGICS:
        return 0, len(data)
    for number in range(min(int.from_bytes(data[4:8]), _MOST_SLICES)):
        start, length = _FAT_SLICE.unpack_from(data, 8 + number * _FAT_SLICE.size)
        if data[start : start + 4] == METALLIB_MAGIC:
            return start, min(length, len(data) - start)
    raise ValueError("it has only binaries for particular GPUs")


def _entries(listing: bytes) -> Iterator[Entry]:
    (count,), at = struct.unpack_from("<I", listing), 4
    for _ in range(count):
        tags, at = _tags(listing, at)
        if not all(tags.get(tag) for tag in (b"NAME", b"TYPE", b"VERS")):
            raise ValueError("a function has no name, kind or version")
        name = tags[b"NAME"].partition(b"\0")[0].decode(errors="replace")
        major, minor = struct.unpack_from("<4xHH", tags[b"VERS"])
        yield Entry(name, _KINDS.get(tags[b"TYPE"][0], "other"), 100 * major + 10 * minor, tags)


def _tags(data: Bytes, at: int) -> tuple[Tags, int]:
    """Those of the group that starts here with its size, and where it ends."""
    tags, at = {}, at + 4
    while (tag := data[at : at + 4]) != b"ENDT":
        (size,) = struct.unpack_from("<H", data, at + 4)
        if not tag.isalnum():
            raise ValueError("a function's description is damaged")
        tags[tag], at = data[at + 6 : at + 6 + size], at + 6 + size
    return tags, at + 4
