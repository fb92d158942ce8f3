"""What the checker has to say about one cause, as plain data."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]

KINDS = {
    "out-of-bounds": "An access lies outside its buffer, array or variable, or goes through a null pointer.",
    "misaligned-access": "An address is no multiple of its type's alignment.",
    "read-only-write": "A write goes to memory that may only be read.",
    "data-race": "Two threads access the same bytes, at least one writes, and nothing orders them.",
    "uninitialized-read": "A value that nothing has written decides a branch, an address or an output.",
    "unwritten-output": "A kernel writes only part of an uninitialised buffer.",
    "divergent-barrier": "Not all threads reach a barrier.",
    "inactive-lane": "A SIMD-group or matrix function uses a lane that does not take part.",
    "deadlock": "A loop does not end, or a thread waits for another that is not certain to run.",
    "stack-overflow": "Calls nest deeper than the pipeline allows.",
    "index-overflow": "Arithmetic that makes an index wraps around.",
    "division-by-zero": "An integer is divided by zero.",
    "oversized-shift": "A shift's count is negative, or no less than its operand's width.",
    "non-finite": "An operation makes a NaN or an infinity from finite values, and it reaches an output.",
    "texture-hazard": "A texel is read and written in one dispatch, and nothing orders the two.",
    "limit-exceeded": "A dispatch or a kernel asks for more than the target allows, or for a feature that it lacks.",
    "assertion": "An assertion fails.",
    "undefined-behavior": "The kernel does something else that the language leaves undefined.",
}
"""Each kind of finding, with what it means. The names are in users' comments and files, so none may change."""


@dataclass(frozen=True)
class Related:
    """A further place of a finding, such as the other side of a race or a call that led there."""

    file: str
    line: int
    column: int
    message: str
    source_line: str = ""


@dataclass(frozen=True)
class Finding:
    """Lines and columns count from 1, and 0 means unknown."""

    kind: str
    severity: Severity
    file: str
    line: int
    column: int
    message: str
    count: int = 1
    """How often a thread met it."""
    related: tuple[Related, ...] = ()
    label: str = ""
    """A few words that stand under the caret."""
    notes: tuple[str, ...] = ()
    hint: str = ""
    """What would cure it, where that is clear."""
    kernel: str = ""
    source_line: str = ""
    """Filled in, as is `kernel`, on the way into a report."""

    def __str__(self) -> str:
        from metalloid.check.text import render_finding

        return render_finding(self)


def places(finding: Finding) -> tuple[Finding | Related, ...]:
    return (finding, *finding.related)


def unknown_kind(name: str) -> str:
    import difflib

    nearest = difflib.get_close_matches(name[:200], KINDS, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"the kinds are {', '.join(KINDS)}"
    return f"there is no kind of finding {name!r:.80}; {advice}"
