"""What the model asks of the language that the program is written in. A face puts its own answers in `current`."""

from collections.abc import Sequence
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int
    function: str


class Host:
    language = "python"
    """Or "swift", "objc" or "c++"."""

    def default_library(self) -> list[str]:
        """The `.metal` files that the program was built with, or the library that lies beside it."""
        return []

    def caller(self) -> Place | None:
        """The line of the program that sent the message at hand."""
        return None

    def culprit(self, stack: Sequence[int]) -> Place | None:
        """The line of the program that is touching memory, given the return addresses from there outwards."""
        return self.caller()

    def locate(self, source: str) -> str:
        """A kernel's source, with `#line` directives for the files that it came from."""
        return source


current = Host()
