"""What the model asks about a native program: its language, its lines and its default library."""

import ctypes
import io
import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import metalloid
from metalloid import cache as kernel_cache
from metalloid import origins
from metalloid.api.host import Host, Place
from metalloid.dispatch.gathering import open_gatherings
from metalloid.native.lines import image_of, places_at
from metalloid.native.values import runtime, words_at

_MOST_PLACES = 5
_PLACE = ctypes.c_uint64 * 3
_UNKNOWN = Place("?", 0, "?")


class _Caller:
    """A place that is looked up only when it is read, since debug information is slow to read."""

    __slots__ = ("_stack",)

    def __init__(self, *stack: int) -> None:
        self._stack = stack

    def __iter__(self) -> Iterator[Any]:
        return iter(self._place())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._place(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Place, tuple(self)

    def _place(self) -> Place:
        return next((place for address in self._stack for place in places_at(address)), _UNKNOWN)


class NativeHost(Host):
    def __init__(self, library: str) -> None:
        is_swift = Path(library).name == "libmetalloid.so"
        self.language = "swift" if is_swift else "c++" if runtime["uses_metal_cpp"]() else "objc"

    def caller(self) -> Any:
        if not (place := runtime["place"]()):
            return None
        where, line, function = _PLACE.from_address(place)
        return _named(where, line, function) if line else _Caller(where) if where else None

    def trace(self, addresses: Sequence[int]) -> list[Place]:
        """The program's part of a stack. A message that was deferred is played from elsewhere, so it stands alone."""
        if caller := self.caller():
            return [place for place in [Place(*caller)] if place.line]
        own = image_of(runtime["class"](b"NSObject"))
        found = (place for address in addresses if image_of(address) != own for place in places_at(address))
        return list(islice(found, _MOST_PLACES))

    def culprit(self, stack: Sequence[int]) -> Any:
        return _Caller(*stack)

    def locate(self, source: str) -> str:
        """Only for a report, since the search takes time."""
        if not open_gatherings or not (caller := self.caller()):
            return source
        return origins.with_origins(source, [origins.Place(caller.file, caller.line)])

    def default_library(self) -> list[str]:
        if path := built_in_library():
            return [path]
        beside = Path("/proc/self/exe").resolve().with_name("default.metallib")
        return [str(beside)] if beside.is_file() else []


@cache
def _named(file: int, line: int, function: int) -> Place:
    return Place(os.fsdecode(ctypes.string_at(file)), line, os.fsdecode(ctypes.string_at(function)))


def built_in_library() -> str | None:
    """A file with the `.metal` files that were among the inputs of the program and of its shared libraries."""
    if not (parts := list(dict.fromkeys(_built_in_parts()))):
        return None

    def build(path: Path) -> None:
        metalloid.link(map(metalloid.compile, parts)).save(saved := io.BytesIO(), kernels=())
        path.write_bytes(saved.getvalue())

    return str(kernel_cache.fetch_file(kernel_cache.key("default library", *parts), build))


def _built_in_parts() -> Iterator[bytes]:
    node = runtime["built_in_libraries"]()
    while node:
        start, stop, node = words_at(node, 3)
        while start < stop:
            [length] = words_at(start, 1)
            yield ctypes.string_at(start + 8, length)
            start += 8 + -(-length // 8) * 8
