"""The findings of one checked dispatch, or of many."""

import os
import re
import sys
from dataclasses import replace
from typing import TextIO

from metalloid.check.dispatch import Dispatch
from metalloid.check.finding import Finding, places
from metalloid.check.options import Options

_NUMBER = re.compile(r"(?<![\w'])-?\d[\d,.x]*")


class Report:
    """`Kernel.check` and `metalloid.checking` make one."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._findings: dict[object, Finding] = {}
        self._suppressed: dict[object, Finding] = {}
        self._dispatches = self._sampled_dispatches = 0

    @property
    def findings(self) -> list[Finding]:
        """One for each cause, in order of the dispatches. A root cause stands before what follows from it."""
        return list(self._findings.values())

    @property
    def suppressed(self) -> list[Finding]:
        """Those that a comment or the suppressions file accepts."""
        return list(self._suppressed.values())

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def dispatches(self) -> int:
        return self._dispatches

    @property
    def sampled_dispatches(self) -> int:
        """How many of them had more threadgroups than were checked."""
        return self._sampled_dispatches

    def to_text(self, color: bool = False) -> str:
        from metalloid.check.text import render_report

        return render_report(self, color)

    def to_json(self) -> str:
        from metalloid.check.json_format import render_json

        return render_json(self)

    def to_sarif(self) -> str:
        """A SARIF 2.1.0 log, as code-scanning services take it."""
        from metalloid.check.sarif import render_sarif

        return render_sarif(self)

    def to_html(self) -> str:
        """One page that needs no other file."""
        from metalloid.check.page import render_page

        return render_page(self)

    def print(self, file: TextIO | None = None) -> None:
        """Prints the text, in colour on a terminal."""
        file = file or sys.stdout
        is_terminal = file.isatty() and os.environ.get("TERM") != "dumb"
        color = not os.environ.get("NO_COLOR") and (is_terminal or bool(os.environ.get("FORCE_COLOR")))
        print(self.to_text(color), file=file)

    def __repr__(self) -> str:
        """The whole text, so that a prompt and a failed `assert report.ok, report` show it."""
        return self.to_text()

    def _add(self, dispatch: Dispatch, count: int = 1) -> None:
        self._dispatches += count
        self._sampled_dispatches += dispatch.is_sampled
        for finding in filter(self._options.wants, dispatch.allowed):
            _merge(self._suppressed, finding)
        for finding in filter(self._options.wants, dispatch.findings):
            if any(rule.accepts(finding) for rule in self._options.rules):
                _merge(self._suppressed, finding)
            else:
                _merge(
                    self._findings, replace(finding, severity="error") if self._options.warnings_as_errors else finding
                )


def _merge(known: dict[object, Finding], finding: Finding) -> None:
    """Other sizes and other threads do not make another cause. The first example stays."""
    where = tuple((place.file, place.line, place.column, place.source_line) for place in places(finding))
    cause = finding.kind, finding.severity, finding.kernel, where, _NUMBER.sub("", finding.message)
    first = known.get(cause)
    known[cause] = finding if first is None else replace(first, count=first.count + finding.count)
