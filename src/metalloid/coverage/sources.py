"""The files whose lines are counted."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from metalloid.errors import Error
from metalloid.ir.marks import Line
from metalloid.text_origins import find_files

_SUFFIXES = (".metal", ".h", ".hpp", ".hh", ".inc", ".inl")
_NOT_OURS = re.compile(r"\..*|.*\.egg|__pycache__|build|dist|node_modules|site-packages")
_MOST_FOLDERS = 200
_ENVIRONMENT_SIGNS = {"pyvenv.cfg", "conda-meta"}


def read_roots(sources: object) -> list[Path]:
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not isinstance(listed, Iterable):
        raise Error(f"coverage takes files and folders, not {sources!r:.80}")
    roots = [Path(each).resolve() for each in listed]
    for root in roots:
        if not root.exists():
            raise Error(f"cannot measure the coverage of {root}: there is no such file or folder")
    return roots


class Sources:
    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """By absolute path."""
        texts = {}
        for path in sorted({path.resolve() for root in self._roots for path in _walk(root)}):
            with suppress(OSError):
                texts[str(path)] = path.read_bytes()
        return texts

    def folders_near(self, path: str) -> tuple[str, ...]:
        """A guess at where the includes of a file are, if no program has said: the folders above it come first."""
        above = (each for each in Path(path).parents if any(map(each.is_relative_to, self._roots)))
        others = (str(Path(file).parent) for file in self.texts)
        return tuple(dict.fromkeys([*map(str, above), *others]))[:_MOST_FOLDERS]

    def origins(self, name: str, lines: Sequence[str]) -> dict[int, Line]:
        """A text's name is only a hint."""
        return {number: Line(*place) for number, place in find_files(lines, self.texts, os.path.realpath(name)).items()}


def _walk(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, folders, files in os.walk(root):
        if Path(folder) != root and (_NOT_OURS.fullmatch(Path(folder).name) or _ENVIRONMENT_SIGNS & {*files, *folders}):
            folders.clear()
        else:
            yield from (path for name in files if name.endswith(_SUFFIXES) and (path := Path(folder, name)).is_file())
