"""The file that each line of a compiled string came from, for findings, profiles and coverage alike.

Programs for a Mac mostly read a file, perhaps join it with others, and compile a string. So a file is known by what
it holds: the string has all its lines in order, except perhaps those that include others.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

LINE_END = re.compile(r"\r\n|\n|\r")
_JOINT = re.compile(r"#\s*(include|import|pragma\s+once)\b")
"""Programs that join files drop or replace such lines."""

_Run = tuple[str, list[int]]
"""Neighbouring lines without the white space around them, as one string, and their numbers."""


def find_files(lines: Sequence[str], files: Mapping[str, bytes], likely: str = "") -> dict[int, tuple[str, int]]:
    """The file and the line of each of the lines that has one, all counted from 1. No line comes from two."""
    whole, numbers = _run(enumerate(lines, 1))
    origins: dict[int, tuple[str, int]] = {}
    is_likely = likely in files and _runs(files[likely])[0][0] == whole
    # The longest come first, since one may contain a shorter one.
    for file in [likely] if is_likely else sorted(files, key=lambda file: -len(files[file])):
        entire, parts = _runs(files[file])
        found = {numbers[at]: (file, line) for at, line in (_find([entire], whole) or _find(parts, whole)).items()}
        if origins.keys().isdisjoint(found):
            origins |= found
    return origins


@lru_cache(maxsize=1024)
def _runs(text: bytes) -> tuple[_Run, list[_Run]]:
    """All of a file, and its parts between the joints."""
    lines = list(enumerate(LINE_END.split(text.decode("utf-8-sig", errors="replace")), 1))
    parts: list[list[tuple[int, str]]] = [[]]
    for number, line in lines:
        if _JOINT.match(line.strip()):
            parts.append([])
        else:
            parts[-1].append((number, line))
    return _run(lines), [run for run in map(_run, parts) if run[1]]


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
