"""Where a report or a profile goes, and in which format."""

import argparse
import sys
from typing import TYPE_CHECKING, TextIO

from metalloid.run_options import FORMATS

if TYPE_CHECKING:
    from metalloid import Comparison, Profile, Report
    from metalloid.debug.presenting import Answers


def add_output_arguments(parser: argparse.ArgumentParser, mode: str) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=list(FORMATS[mode].values()), default="text", help="(default: %(default)s)")
    group.add_argument("-o", "--output", metavar="FILE", help="write the result there, and print only its text")


class Presenter:
    def __init__(self, options: argparse.Namespace) -> None:
        self._format: str = options.format
        self._output = options.outputs.claim(options.output or "-", "--output")
        self.is_plain = self._output.is_standard and self._format == "text"

    @property
    def program_stream(self) -> TextIO | None:
        """Where a program must print, so that its lines do not mix with JSON or HTML."""
        return sys.__stderr__ if self._output.is_standard and not self.is_plain else None

    def present(self, result: "Report | Profile | Comparison | Answers") -> None:
        try:
            if not self.is_plain:
                self._output.write(f"{getattr(result, f'to_{self._format}')()}\n")
        finally:  # A long run is not lost with its file.
            if self.is_plain or not self._output.is_standard:
                result.print() if hasattr(result, "print") else print(result.to_text())
