"""Comments that accept a finding: `// metalloid: allow(KIND, ...) and the reason`."""

import re
from collections.abc import Iterator, Sequence

from metalloid.check.kinds import KINDS, unknown_kind

_DIRECTIVE = re.compile(r"(?://|/\*).*?\bmetalloid\s*:\s*allow\s*\(([^()]*)\)")
_ONLY_A_COMMENT = re.compile(r"\s*(?://.*|/\*(?:(?!\*/).)*\*/\s*\\?\s*)")
_LONGEST_LINE = 100_000


def named_kinds(lines: Sequence[str], number: int) -> Iterator[str]:
    """What is allowed on a line, by its own comment and by the lines of comment right above it."""
    if not 0 < number <= len(lines):
        return
    first = number
    while first > 1 and _ONLY_A_COMMENT.fullmatch(lines[first - 2]):
        first -= 1
    for line in lines[first - 1 : number]:
        if "metalloid" in line and len(line) <= _LONGEST_LINE:
            for names in _DIRECTIVE.findall(line):
                yield from (name.strip() for name in names.split(","))


def misspellings(names: Sequence[str]) -> tuple[str, ...]:
    """Notes for a finding that its comments did not accept."""
    unknown = dict.fromkeys(name for name in names if name not in KINDS)
    return tuple(f"in the comment's allow(...): {unknown_kind(name)}" for name in unknown)
