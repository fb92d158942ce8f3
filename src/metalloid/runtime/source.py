"""A library's source, and the check that the files it includes are still what they were."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from metalloid import cache

_INCLUDE = re.compile(
    rb"""(?:#|%:)\s*(?:include|import)\w*\s*(?:["<]([^">\n]*))?|__has_include\w*\s*\(\s*(?:["<]([^">\n]*))?"""
)


class Source(NamedTuple):
    text: bytes
    path: str
    """As the user gave it, for messages."""
    include_dirs: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    std: str | None
    fast_math: bool

    def key(self) -> str:
        # A relative path means another file in another working directory.
        folders = [os.path.abspath(path) for path in (self.path, *self.include_dirs)]  # noqa: PTH100
        return cache.key("source", self.text, repr((self[1:], folders)))


class Includes(NamedTuple):
    """Every file that an `#include` found or could have found, with its hash, or None if it was not there."""

    files: tuple[tuple[str, bytes | None], ...]

    def are_unchanged(self) -> bool:
        return all(_hash(_read(path)) == digest for path, digest in self.files)


def record_includes(source: Source, dependencies: Iterable[str]) -> Includes | None:
    """None if a macro names some file, because only the preprocessor can tell which."""
    texts = {path: _read(path) for path in dependencies}
    for includer, text in [(source.path, source.text), *texts.items()]:
        for name in _included_names(text or b""):
            if not name:
                return None
            for folder in (Path(includer).parent, *source.include_dirs):
                candidate = str(Path(folder, name))
                if candidate not in texts:
                    texts[candidate] = _read(candidate)
    return Includes(tuple((path, _hash(text)) for path, text in texts.items()))


def _included_names(text: bytes) -> Iterator[str]:
    for match in _INCLUDE.finditer(text):
        yield os.fsdecode(match[1] or match[2] or b"")


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if Path(path).is_file() else None
    except (OSError, ValueError):
        return None


def _hash(text: bytes | None) -> bytes | None:
    return None if text is None else hashlib.sha256(text).digest()
