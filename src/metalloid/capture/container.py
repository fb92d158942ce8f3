"""The bytes of a capture: a header, a manifest in JSON, the data that it points to, and a checksum.

A few lines of any language can write them, which is why nothing is compressed and the checksum is Adler's.
"""

import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any

from metalloid.errors import CaptureError

SUFFIX = ".mtldispatch"
MAGIC = b"\x89MTLDSP\n"
VERSION = 1

_HEADER = struct.Struct("<8sIIQ")
"""The magic number, the version, and the lengths of the manifest and of the data."""
_CHECKSUM = struct.Struct("<I")


def join(manifest: object, parts: Sequence[bytes]) -> bytes:
    text = json.dumps(manifest, allow_nan=False).encode()
    pieces, checksum = [_HEADER.pack(MAGIC, VERSION, len(text), sum(map(len, parts))), text, *parts], 1
    for piece in pieces:
        checksum = zlib.adler32(piece, checksum)
    return b"".join([*pieces, _CHECKSUM.pack(checksum)])


def split(content: bytes, path: str) -> tuple[Any, memoryview]:
    """The manifest and the data. Raises ValueError or RecursionError for a manifest that is no JSON."""
    if content[: len(MAGIC)] != MAGIC[: len(content)]:
        raise CaptureError(f"{path} is damaged, or is no capture: it does not start as a {SUFFIX} file does")
    if len(content) < _HEADER.size:
        raise CaptureError(f"{path} is truncated: it has only {len(content)} bytes")
    _, version, text_length, data_length = _HEADER.unpack_from(content)
    if version > VERSION:
        raise CaptureError(
            f"{path} is damaged, or too new: it has version {version} of the format, and this metalloid reads "
            f"{VERSION}. Upgrade metalloid, or capture the dispatch again"
        )
    start, view = _HEADER.size + text_length, memoryview(content)
    if len(content) != (length := start + data_length + _CHECKSUM.size):
        problem = "truncated" if len(content) < length else "damaged"
        raise CaptureError(f"{path} is {problem}: it has {len(content)} bytes, and its header says {length}")
    if version < 1 or _CHECKSUM.pack(zlib.adler32(view[: -_CHECKSUM.size])) != view[-_CHECKSUM.size :]:
        raise CaptureError(f"{path} is damaged or was altered: its checksum does not match")
    return json.loads(content[_HEADER.size : start]), view[start : -_CHECKSUM.size]
