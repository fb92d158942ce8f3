"""A file through which child processes send their checked dispatches to the parent's report.

It holds pickles: first the options, then one for each dispatch, each appended by a single write.
"""

import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from metalloid.check.dispatch import Dispatch
from metalloid.check.options import Options


def create(options: Options) -> str:
    """A new journal, which only this user can read or write."""
    descriptor, path = tempfile.mkstemp(prefix="metalloid-", suffix=".journal")
    with os.fdopen(descriptor, "wb") as file:
        pickle.dump(options, file)
    return path


def read_options(path: str) -> Options | None:
    """None once the parent has stopped listening."""
    with suppress(FileNotFoundError), Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_uid == os.getuid():  # After it is gone, anybody may take its name.
            options: Options = pickle.load(file)
            return options
    return None


def append(path: str, dispatch: Dispatch) -> None:
    with suppress(FileNotFoundError), os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND), "ab", buffering=0) as file:
        file.write(pickle.dumps(dispatch))


def drain(path: str) -> Iterator[Dispatch]:
    """All dispatches so far. The journal is deleted."""
    with Path(path).open("rb") as file:
        Path(path).unlink()
        pickle.load(file)
        with suppress(EOFError, pickle.UnpicklingError):  # A child may be in the middle of the last one.
            while True:
                yield pickle.load(file)
