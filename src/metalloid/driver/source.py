"""A library's source, and the check that the files it includes are still what they were."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from metalloid import cache
from metalloid.options import Options

_NAMED_FILE = re.compile(rb"""(?:include|import)(?:_next)?[\s(]*["<]([^">\n]+)""")
_COMPUTED_FILE = re.compile(rb"(?:#[ \t]*(?:include(?:_next)?|import)[ \t]|__has_include\w*\s*\()[ \t]*[A-Za-z_\\/]")
_EMBEDDED_FILE = re.compile(rb"#[ \t]*embed\b|__has_embed\b")


class Source(NamedTuple):
    text: bytes
    path: str
    """As the user gave it, for messages."""
    options: Options

    def changed(self, **options: Any) -> "Source":
        return self._replace(options=self.options._replace(**options))

    def key(self) -> str:
        # A relative path means another file in another working directory.
        folders = [os.path.abspath(path) for path in (self.path, *self.options.include_dirs)]  # noqa: PTH100
        return cache.key("source", self.text, repr((self[1:], folders)))


class Includes(NamedTuple):
    """Every file that an `#include` found or could have found, with its hash, or None if it was not there."""

    files: Mapping[str, str | None]
    is_complete: bool
    """False if a macro or `#embed` names some file. The preprocessor then runs for each load."""

    def are_unchanged(self) -> bool:
        return self.is_complete and all(_hash(path) == digest for path, digest in self.files.items())


def record_includes(source: Source, dependencies: Mapping[str, str]) -> Includes:
    files: dict[str, str | None] = dict(dependencies)
    is_complete = True
    prefix = b"".join(b'#include "%s"\n' % os.fsencode(header) for header in source.options.prefix_headers)
    for includer, text in [(source.path, prefix + source.text), *((path, _read(path) or b"") for path in dependencies)]:
        is_complete &= not (_COMPUTED_FILE.search(text) or _EMBEDDED_FILE.search(text))
        for name in _NAMED_FILE.findall(text):
            for folder in (str(Path(includer).parent), *source.options.include_dirs):
                candidate = str(Path(folder, os.fsdecode(name)).absolute())
                if candidate not in files:
                    files[candidate] = _hash(candidate)
    return Includes(files, is_complete)


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if Path(path).is_file() else None
    except (OSError, ValueError):
        return None


def _hash(path: str) -> str | None:
    text = _read(path)
    return None if text is None else hashlib.sha256(text).hexdigest()
