"""Capturing as an instrument, and `metalloid.capturing`."""

import fcntl
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from metalloid.capture.container import SUFFIX
from metalloid.capture.writing import Draft
from metalloid.dispatch.gathering import gathering
from metalloid.dispatch.instrument import Instrument, Observation, Role
from metalloid.dispatch.model import Dispatch
from metalloid.driver.flags import StrPath, read_path
from metalloid.errors import CaptureError
from metalloid.outputs import write_file

_NAME = re.compile(rf"(\d+)-(.*){re.escape(SUFFIX)}")
_LONGEST_NAME = 160


@contextmanager
def capturing(folder: StrPath) -> Iterator[list[Path]]:
    """Saves each dispatch inside the block as `NUMBER-KERNEL.mtldispatch`, those of child processes too.

    The numbers go on from any that the folder has. The list gains the files.
    """
    path, saved = Path(read_path(folder, "capturing()")).absolute(), list[Path]()
    with _in_folder(path):
        pass

    def gather(observation: Observation) -> None:
        saved.extend(file for file in observation.data if file.parent == path)

    with gathering(Saving(frozenset([path])), gather, subprocesses=True):
        yield saved
    saved.sort(key=_number)


def save(draft: Draft, folder: Path) -> Path:
    content, name = draft.to_bytes(), re.sub(r"[^\w.-]", "_", draft.kernel, flags=re.ASCII)[:_LONGEST_NAME]
    with _in_folder(folder):
        path = folder / f"{max(map(_number, captures_in(folder)), default=0) + 1:04}-{name}{SUFFIX}"
        write_file(path, content)
    return path


def captures_in(folder: Path) -> list[Path]:
    """In order."""
    return sorted((each for each in folder.iterdir() if _NAME.fullmatch(each.name)), key=_number)


def _number(path: Path) -> int:
    return int(path.name.partition("-")[0])


@contextmanager
def _in_folder(folder: Path) -> Iterator[None]:
    """Makes it, and keeps other processes from taking the same number."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except (OSError, ValueError) as error:
        raise CaptureError(f"cannot save captures in {folder}: {getattr(error, 'strerror', error)}") from None


@dataclass(frozen=True)
class Saving(Instrument):
    folders: frozenset[Path]

    role = Role.FOLLOWS

    def joined(self, other: Self) -> Self:
        return type(self)(self.folders | other.folders)

    def run(self, dispatch: Dispatch) -> Observation:
        draft = Draft(dispatch)
        return Observation([save(draft, folder) for folder in sorted(self.folders)])


@dataclass(frozen=True)
class Drafting(Instrument):
    """Hands drafts to a sink in its own process, which may save some later."""

    most_bytes: int
    process: int = field(default_factory=os.getpid)

    role = Role.FOLLOWS

    def run(self, dispatch: Dispatch) -> Observation:
        is_wanted = self.process == os.getpid() and sum(each.readable for each in dispatch.bindings) <= self.most_bytes
        return Observation(Draft(dispatch) if is_wanted else None)


@dataclass(frozen=True)
class Stopping(Instrument):
    """Ends the program at a dispatch of one kernel. The folder then holds that, `stopped`, and a few before it."""

    folder: Path
    kernel: str | None
    visit: int

    role = Role.FOLLOWS
    KEPT = 8

    @property
    def stopped(self) -> Path:
        return self.folder / "stopped"

    def run(self, dispatch: Dispatch) -> Observation:
        if self.stopped.exists() or not all(dispatch.grid):
            return Observation(None)
        save(Draft(dispatch), self.folder)
        for old in captures_in(self.folder)[: -self.KEPT]:
            old.unlink(missing_ok=True)
        if self.kernel in (None, dispatch.name):
            with (self.folder / "visits").open("ab", 0) as visits:
                visits.write(b".")
                if visits.tell() == self.visit:
                    self.stopped.touch()
                    sys.stdout.flush()
                    os._exit(0)
        return Observation(dispatch.name)
