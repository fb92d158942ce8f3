"""`metalloid.profiling`: blocks in which every dispatch is profiled.

Every dispatch looks at `open_profiles`, so this module is always imported, and leaves the profiler's until it is used.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metalloid.profile.measurement import Measurement, Subject
    from metalloid.profile.report import Profile

_JOURNALS = "METALLOID_PROFILE_JOURNALS"
"""The environment variable by which a process inherits the blocks of its ancestors."""


class Gatherer:
    """Adds dispatches to a profile, or passes them on to the process that has the profile."""

    def __init__(self, profile: Profile | None, exact: bool, journal: str | None = None) -> None:
        self.profile = profile
        self.exact = exact
        self.journal = journal
        self.process = os.getpid()
        self.lock = threading.Lock()
        self._sent: set[str] = set()

    def add(self, subject: Subject, measurement: Measurement) -> None:
        with self.lock:
            if self.journal is not None and (self.profile is None or self.process != os.getpid()):
                # A kernel's description is large, so it goes only once.
                _journal().append(self.journal, (subject.key if subject.key in self._sent else subject, measurement))
                self._sent.add(subject.key)
            elif self.profile is not None:
                self.profile._add(subject, measurement)

    def drain(self) -> None:
        subjects: dict[str, Subject] = {}
        for subject, measurement in _journal().drain(self.journal):
            self.add(
                subjects[subject] if isinstance(subject, str) else subjects.setdefault(subject.key, subject),
                measurement,
            )


open_profiles: list[Gatherer] = []


@contextmanager
def profiling(*, exact: bool = False, subprocesses: bool = False) -> Iterator[Profile]:
    """Profiles every dispatch inside the block, of any thread, and sums them by kernel in one profile.

    With `exact`, the addresses of all accesses are looked at, and not only those of a sample of threadgroups. With
    `subprocesses`, the dispatches of processes that start inside the block join the profile when the block ends.
    """
    from metalloid.profile.report import Profile

    profile = Profile()
    gatherer = Gatherer(profile, bool(exact), _journal().create(bool(exact)) if subprocesses else None)
    open_profiles.append(gatherer)
    if gatherer.journal:
        _publish_journals()
    try:
        yield profile
    finally:
        open_profiles.remove(gatherer)
        if gatherer.journal and gatherer.process == os.getpid():
            _publish_journals()
            gatherer.drain()


def _journal() -> Any:
    """The checker's journal carries any pickles."""
    from metalloid.check import journal

    return journal


def _publish_journals() -> None:
    if journals := [each.journal for each in open_profiles.copy() if each.journal]:
        os.environ[_JOURNALS] = os.pathsep.join(journals)
    else:
        os.environ.pop(_JOURNALS, None)


def _after_fork() -> None:
    for gatherer in open_profiles:
        gatherer.lock = threading.Lock()


def _inherit(journals: str) -> None:
    for path in journals.split(os.pathsep):
        if (exact := _journal().read_options(path)) is not None:
            open_profiles.append(Gatherer(None, exact, path))


if os.environ.get(_JOURNALS):
    _inherit(os.environ[_JOURNALS])
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
