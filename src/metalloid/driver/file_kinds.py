"""Tells a source from a library, and reads either within its limit."""

from pathlib import Path

from metalloid.errors import LibraryError

MAX_SOURCE_BYTES = 64 << 20
MAX_LIBRARY_BYTES = 1 << 30

MTLLIB_MAGIC = b"\x89MTLLIB\n"
METALLIB_MAGIC = b"MTLB"
FAT_MAGICS = (b"\xca\xfe\xba\xbe", b"\xcb\xfe\xba\xbe")
AIR_MAGICS = (b"\xde\xc0\x17\x0b", b"BC\xc0\xde")

_LIBRARY_SUFFIXES = (".mtllib", ".metallib", ".metalar", ".air")


def read_file(name: str) -> bytes:
    """At most one byte more than its kind may have."""
    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
            has_more = len(data) > MAX_SOURCE_BYTES and (data.startswith(MTLLIB_MAGIC) or is_metallib(data))
            return data + file.read(MAX_LIBRARY_BYTES - MAX_SOURCE_BYTES) if has_more else data
    except (OSError, ValueError) as error:
        if "\n" in name or "kernel void" in name:
            raise LibraryError("load() takes a path: for source in a string, use metalloid.compile()") from None
        raise LibraryError(f"cannot read {name}: {getattr(error, 'strerror', error)}") from None


def is_metallib(data: bytes) -> bool:
    return data.startswith((METALLIB_MAGIC, *FAT_MAGICS))


def is_saved_library(data: bytes, name: str) -> bool:
    """Or the remains of one, which should not be taken for a source."""
    if data.startswith(AIR_MAGICS):
        raise LibraryError(f"{name} is an .air file of Apple's tools: load its .metallib or its .metal source instead")
    return name.lower().endswith(_LIBRARY_SUFFIXES) or data[:1] == MTLLIB_MAGIC[:1] or data[1:8] == MTLLIB_MAGIC[1:]
