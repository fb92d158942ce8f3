"""Gives each finding that names a thread the command that opens that thread, at its line, in the debugger."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from metalloid.check.finding import Finding

_VARIABLE = "METALLOID_CHECKED"
"""What `metalloid check` was given: the options, and any program. It reaches the program's processes."""
_THREAD = re.compile(r"\bthreads? (?:(\d+)\b|\(([\d, ]+)\))")
"""As `TraceContext.thread` words one."""

dispatches: Counter[str] = Counter()
"""Those of each kernel that this process has checked."""


@contextmanager
def reopened_by(options: Sequence[str], program: Sequence[str] = ()) -> Iterator[None]:
    outer, os.environ[_VARIABLE] = os.environ.get(_VARIABLE), json.dumps([options, program])
    try:
        yield
    finally:
        os.environ.update({_VARIABLE: outer}) if outer else os.environ.pop(_VARIABLE)


def with_command(finding: Finding, kernel: str) -> Finding:
    """Outside the command, the user must name a capture."""
    if not (thread := _THREAD.search("\n".join((finding.label, finding.message, *finding.notes)))):
        return finding
    options, program = json.loads(os.environ.get(_VARIABLE) or '[["CAPTURE"], []]')
    place = f"{finding.file.rpartition('/')[2]}:{finding.line}"
    words = [*options, "--thread", thread[1] or thread[2].replace(" ", ""), "--line", place]
    if program:
        words += "--kernel", kernel, "--dispatch", str(dispatches[kernel]), "--", *program
    return replace(finding, debug=shlex.join(["metalloid", "debug", *words]))
