"""The bytes of a saved library: a header, a manifest in JSON, and compressed sections that the manifest points to."""

import hashlib
import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from metalloid.driver.file_kinds import MAX_LIBRARY_BYTES, MTLLIB_MAGIC
from metalloid.errors import LibraryError

T = TypeVar("T")

VERSION = 2
MAX_MANIFEST_BYTES = 16 << 20
MAX_SECTION_BYTES = 64 << 20

_HEADER = struct.Struct("<8sIIQ")
"""The magic number, the version, the stored length of the manifest, and the length of the file."""
_BODY = _HEADER.size + hashlib.sha256().digest_size

Section = list[int]
"""Its offset from the end of the manifest, its stored length, and its length."""


class Writer:
    def __init__(self) -> None:
        self._stored = bytearray()
        self._sections: dict[bytes, Section] = {}

    def add(self, content: bytes) -> Section:
        if len(content) > MAX_SECTION_BYTES:
            raise LibraryError(f"a file in a library may have at most {MAX_SECTION_BYTES >> 20} MiB")
        if content not in self._sections:
            stored = zlib.compress(content)
            self._sections[content] = [len(self._stored), len(stored), len(content)]
            self._stored += stored
        return self._sections[content]

    def add_json(self, value: object) -> Section:
        return self.add(_encode(value))

    def finish(self, manifest: object, version: int = 1) -> bytes:
        text = _encode(manifest)
        body = (stored := zlib.compress(text)) + self._stored
        if len(text) > MAX_MANIFEST_BYTES or _BODY + sum(map(len, self._sections)) > MAX_LIBRARY_BYTES:
            raise LibraryError("this is too much for one library: split it")
        header = _HEADER.pack(MTLLIB_MAGIC, version, len(stored), _BODY + len(body))
        return header + _checksum(header, body) + body


class Reader:
    """Checks the whole file at once, and expands a section when it is first asked for."""

    def __init__(self, data: bytes, path: str) -> None:
        self.path = path
        if data[: len(MTLLIB_MAGIC)] != MTLLIB_MAGIC[: len(data)]:
            raise LibraryError(f"{path} is damaged, or is no library: it does not start as a .mtllib file does")
        if len(data) < _BODY:
            raise LibraryError(f"{path} is truncated: it has only {len(data)} bytes")
        _, version, manifest_length, length = _HEADER.unpack_from(data)
        if version > VERSION:
            raise LibraryError(
                f"{path} has version {version} of the format, which is newer than the {VERSION} that this metalloid "
                "reads: upgrade metalloid, or save the library again"
            )
        if len(data) != length:
            problem = "truncated" if len(data) < length else "damaged"
            raise LibraryError(f"{path} is {problem}: it has {len(data)} bytes, and its header says {length}")
        body = memoryview(data)[_BODY:]
        if version < 1 or _checksum(data[: _HEADER.size], body) != data[_HEADER.size : _BODY]:
            raise LibraryError(f"{path} is damaged or was altered: its checksum does not match")
        self._stored = body[manifest_length:]
        self._expanded: dict[tuple[int, ...], bytes] = {}
        self._room = MAX_LIBRARY_BYTES
        with self.parsing():
            self.manifest: dict[str, Any] = expect(
                json.loads(_expand(body[:manifest_length], MAX_MANIFEST_BYTES)), dict
            )

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Inside, whatever goes wrong is the file's fault."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, zlib.error) as error:
            problem = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise LibraryError(f"{self.path} is not a valid library: {problem:.200}") from None

    def section(self, section: Section) -> bytes:
        with self.parsing():
            offset, stored, length = key = tuple(map(count, section))
            if key not in self._expanded:
                if length > min(MAX_SECTION_BYTES, self._room):
                    raise ValueError("its sections are too large")
                self._room -= length
                self._expanded[key] = _expand(self._stored[offset : offset + stored], length)
            if len(self._expanded[key]) != length:
                raise ValueError("a section is shorter than it says")
            return self._expanded[key]

    def json(self, section: Section) -> Any:
        with self.parsing():
            if count(section[2]) > MAX_MANIFEST_BYTES:
                raise ValueError("its sections are too large")
            return json.loads(self.section(section))


def expect(value: object, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"it has {value!r:.40} in place of a {kind.__name__}")
    return value


def count(value: object) -> int:
    if (number := expect(value, int)) < 0:
        raise ValueError(f"it has {number} in place of a count")
    return number


def _encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _checksum(header: bytes, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(header)
    digest.update(body)
    return digest.digest()


def _expand(stored: memoryview, limit: int) -> bytes:
    stream = zlib.decompressobj()
    content = stream.decompress(stored, limit + 1)
    if len(content) > limit or not stream.eof:
        raise ValueError("a section is cut short, or larger than it may be")
    return content
