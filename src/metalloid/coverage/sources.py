"""The files whose lines are counted, and the way to them from the text that was compiled.

Programs for a Mac mostly read a file, perhaps join it with others, and compile a string. So a text is known by what
it holds, and its name is only a hint.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from metalloid.errors import Error
from metalloid.ir.marks import Line

_SUFFIXES = (".metal", ".h", ".hpp", ".hh", ".inc", ".inl")
_NOT_OURS = re.compile(r"\..*|.*\.egg|__pycache__|build|dist|node_modules|site-packages")
_MOST_FOLDERS = 200
_ENVIRONMENT_SIGNS = {"pyvenv.cfg", "conda-meta"}
_JOINT = re.compile(r"#\s*(include|import|pragma\s+once)\b")
"""Programs that join files drop or replace such lines."""

_Run = tuple[str, list[int]]
"""Neighbouring lines without the white space around them, as one string, and their numbers."""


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
        """Where each line of a text comes from, if from one of the files. No line comes from two."""
        whole, numbers = _run(enumerate(lines, 1))
        own, origins = os.path.realpath(name), dict[int, Line]()
        if own in self._runs and _run(enumerate(_lines(self.texts[own]), 1))[0] == whole:
            candidates = [own]
        else:
            candidates = list(self._runs)
        for file in candidates:
            found = {numbers[at]: Line(file, number) for at, number in _find(self._runs[file], whole).items()}
            if origins.keys().isdisjoint(found):
                origins |= found
        return origins

    @cached_property
    def _runs(self) -> dict[str, list[_Run]]:
        """Of the longest file first, since it may contain a shorter one."""
        runs = {}
        for file, text in sorted(self.texts.items(), key=lambda each: -len(each[1])):
            parts: list[list[tuple[int, str]]] = [[]]
            for number, line in enumerate(_lines(text), 1):
                if _JOINT.match(line.strip()):
                    parts.append([])
                else:
                    parts[-1].append((number, line))
            runs[file] = [run for run in map(_run, parts) if run[1]]
        return runs


def _walk(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, folders, files in os.walk(root):
        if Path(folder) != root and (_NOT_OURS.fullmatch(Path(folder).name) or _ENVIRONMENT_SIGNS & {*files, *folders}):
            folders.clear()
        else:
            yield from (path for name in files if name.endswith(_SUFFIXES) and (path := Path(folder, name)).is_file())


def _lines(text: bytes) -> list[str]:
    return re.split(r"\r\n|\n|\r", text.decode("utf-8-sig", errors="replace"))


def _run(lines: Iterable[tuple[int, str]]) -> _Run:
    # Programs decode files in their own ways, so only ASCII is compared.
    kept = {number: bare for number, line in lines if (bare := line.encode("ascii", "ignore").decode().strip())}
    kept = {number: line for number, line in kept.items() if not line.startswith("#line ")}
    return "\n".join(["", *kept.values(), ""]), list(kept)


def _find(runs: Sequence[_Run], whole: str) -> dict[int, int]:
    """For lines of `whole`, counted from 0, the numbers that they have in the runs. Empty unless all are in it."""
    found: dict[int, int] = {}
    start = 0
    for text, numbers in runs:
        if (start := whole.find(text, start)) < 0:
            return {}
        found |= enumerate(numbers, whole.count("\n", 0, start))
        start += len(text) - 1
    return found
