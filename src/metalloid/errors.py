"""The exceptions and warnings that users see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


class Error(Exception):
    """The base of every exception that metalloid raises on purpose."""


class CaptureError(Error):
    """A capture cannot be written, or cannot be read."""


class TraceError(Error):
    """A trace was asked about something that it does not have, or that is too large to replay."""


@dataclass(frozen=True)
class Diagnostic:
    """One message of the compiler. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int
    column: int
    message: str
    severity: str = "error"
    source_line: str = ""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        heading = f"{place}: " * bool(place) + f"{self.severity}: {self.message}"
        if not self.source_line:
            return heading
        indent = len(self.source_line[: max(self.column - 1, 0)].expandtabs(4))
        shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in self.source_line.expandtabs(4))
        return f"{heading}\n{self.line:5} | {shown}\n      | {' ' * indent}^"


class CompileError(Error):
    """The source is not valid Metal, or uses something that is not supported."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class DispatchError(Error):
    """The arguments do not fit the kernel."""


class LimitError(Error):
    """The target's Metal would refuse this."""

    def __init__(self, problem: str, cure: str = "", *, subject: str = "", line: tuple[str, int] | None = None) -> None:
        """The message starts with the kernel that is its `subject`, or with the file and `line` that it is about."""
        self._problem, self._cure, self._line = problem, cure, line
        super().__init__(": ".join(filter(None, (subject, line and f"{line[0]}:{line[1]}", problem, cure))))

    _refusal: Any = None
    """The finding that stands for it, if it was a whole kernel that was refused."""


class KernelError(Error):
    """The kernel started, but could not finish. Its buffers hold what it had written by then."""


class KernelTimeout(KernelError):
    """The kernel was stopped, because its time was up or because it would have waited for ever."""


class LibraryError(Error):
    """A library cannot be read, or does not hold what was asked for."""


class SweepError(Error, AssertionError):
    """A sweep has found sizes at which a kernel is wrong."""

    sizes: dict[str, int]
    inputs: list[Any]
    """The arrays that it was given."""


class FaultWarning(RuntimeWarning):
    """The guards of a plain run caught an access outside its object."""
