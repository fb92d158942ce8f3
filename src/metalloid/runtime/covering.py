"""`metalloid.covering`: blocks in which every dispatch counts the lines that its threads reach.

Every dispatch looks at `open_coverages`, so this module is always imported, and leaves the rest until it is used.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from metalloid import journal

if TYPE_CHECKING:
    from metalloid.coverage.report import Coverage

_JOURNALS = "METALLOID_COVERAGE_JOURNALS"
"""The environment variable by which a process inherits the blocks of its ancestors."""

open_coverages = journal.inherited(_JOURNALS)
"""The journal of each block, to which every thread and process appends what it has counted."""


@contextmanager
def covering(sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ".") -> Iterator[Coverage]:
    """Counts the lines that the dispatches inside the block reach, those of other threads and of child processes too.

    `sources` are the files to report on, and folders that hold them. The result is filled in when the block ends.
    """
    from metalloid.coverage.report import Coverage
    from metalloid.coverage.sources import Sources, read_roots
    from metalloid.runtime.covered_sources import sum_up

    roots, coverage, process = read_roots(sources), Coverage(), os.getpid()
    path = journal.create(True)
    open_coverages.append(path)
    journal.publish(_JOURNALS, open_coverages.copy())
    try:
        yield coverage
    finally:
        open_coverages.remove(path)
        journal.publish(_JOURNALS, open_coverages.copy())
        if process == os.getpid():
            sum_up(coverage, journal.drain(path), Sources(roots))
