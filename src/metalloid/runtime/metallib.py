"""Reads the header and the list of functions of a library that Apple's tools made.

Apple does not document the format. Its layout is as YuAo's MetalLibraryArchive describes it.
"""

import mmap
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from metalloid.driver.file_kinds import AIR_MAGICS, FAT_MAGICS, METALLIB_MAGIC
from metalloid.driver.flags import read_path
from metalloid.errors import LibraryError
from metalloid.frontend.versions import SYSTEMS

_HEADER = struct.Struct("<4sH4xxBHBxQQQ48x")
_FAT_SLICE = struct.Struct(">8xII4x")
_MOST_SLICES = 1024
_MACOS_PLATFORM = 0x8001
_SYSTEMS = dict(enumerate(("macOS", "iOS", "tvOS", "watchOS", "bridgeOS", "Mac Catalyst"), 0x81))
_SYSTEMS |= dict(enumerate(("iOS Simulator", "tvOS Simulator", "watchOS Simulator"), 0x87))
_KINDS = dict(enumerate(("vertex", "fragment", "kernel", "unqualified", "visible", "extern", "intersection")))


@dataclass(frozen=True)
class MetallibFunction:
    name: str
    kind: str
    """Such as "kernel", "vertex" or "visible"."""
    std: str
    """Such as "metal3.1"."""


@dataclass(frozen=True)
class Metallib:
    """What the header of Apple's `.metallib` says. The code in it is for Apple's GPUs alone."""

    functions: tuple[MetallibFunction, ...]
    std: str | None
    """The newest language version of a function."""
    system: str
    """Such as "macOS"."""
    release: str | None
    """The system's lowest, such as "14.0". Where the header leaves it out, it is that of the language version."""


def read_metallib(path: str | os.PathLike[str]) -> Metallib:
    name = read_path(path, "read_metallib()")
    try:
        with Path(name).open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise LibraryError(f"{name} is empty")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if data[:4] in AIR_MAGICS:
                    raise LibraryError(f"{name} is an .air file of Apple's tools, which has no header to read")
                return _read(data, *_extent(data))
    except OSError as error:
        raise LibraryError(f"cannot read {name}: {error.strerror}") from None
    except (struct.error, ValueError) as error:
        problem = "it is truncated" if isinstance(error, struct.error) else error
        raise LibraryError(f"{name} is not a valid .metallib: {problem}") from None


def _extent(data: mmap.mmap) -> tuple[int, int]:
    """The library's start and length. A universal file has it beside binaries for particular GPUs."""
    if data[:4] not in FAT_MAGICS:
        return 0, len(data)
    for number in range(min(int.from_bytes(data[4:8]), _MOST_SLICES)):
        start, length = _FAT_SLICE.unpack_from(data, 8 + number * _FAT_SLICE.size)
        if data[start : start + 4] == METALLIB_MAGIC:
            return start, min(length, len(data) - start)
    raise ValueError("it has only binaries for particular GPUs")


def _read(data: mmap.mmap, start: int, length: int) -> Metallib:
    if data[start : start + 4] != METALLIB_MAGIC:
        raise ValueError("it does not start as one does")
    _, platform, system_code, major, minor, size, list_offset, list_size = _HEADER.unpack_from(data, start)
    if size > length:
        raise ValueError(f"it is truncated, to {length} of {size} bytes")
    if list_offset + 4 + list_size > size:
        raise ValueError("its list of functions lies outside it")
    found = list(_functions(data[start + list_offset : start + list_offset + 4 + list_size]))
    newest = max((version for _, _, version in found), default=None)
    system = _SYSTEMS.get(system_code) or ("macOS" if platform == _MACOS_PLATFORM else "iOS")
    if system_code and system_code not in _SYSTEMS:
        system = f"system {system_code:#x}"
    implied = SYSTEMS.get(system.lower(), {}).get(newest[0] * 100 + newest[1] * 10) if newest else None
    functions = tuple(MetallibFunction(name, kind, _standard(version)) for name, kind, version in found)
    return Metallib(functions, _standard(newest) if newest else None, system, f"{major}.{minor}" if major else implied)


def _functions(listing: bytes) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """A count, and for each function its size and then its tags."""
    (count,), at = struct.unpack_from("<I", listing), 4
    for _ in range(count):
        tags, at = {}, at + 4
        while (tag := listing[at : at + 4]) != b"ENDT":
            (size,) = struct.unpack_from("<H", listing, at + 4)
            tags[tag], at = listing[at + 6 : at + 6 + size], at + 6 + size
        at += 4
        if not all(tags.get(tag) for tag in (b"NAME", b"TYPE", b"VERS")):
            raise ValueError("a function has no name, kind or version")
        name = tags[b"NAME"].partition(b"\0")[0].decode(errors="replace")
        yield name, _KINDS.get(tags[b"TYPE"][0], "other"), struct.unpack_from("<4xHH", tags[b"VERS"])


def _standard(version: tuple[int, int]) -> str:
    return f"metal{version[0]}.{version[1]}"
