"""A file through which child processes send what their instruments saw to the block that gathers it.

It holds pickles: first the instrument, then one for each dispatch, each appended by a single write.
"""

import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from metalloid.dispatch.instrument import Instrument, Observation


class Journal:
    def __init__(self, path: str, file: BinaryIO | None = None) -> None:
        self.path = path
        self._file = file
        """For reading, in the process that made it."""
        self._subjects: dict[str, Any] = {}
        """Those that this process has read, by key."""
        self._sent: set[str] = set()

    @classmethod
    def create(cls, instrument: Instrument) -> "Journal":
        """Only this user can read or write it."""
        import tempfile  # Every program imports this module, and few make a journal.

        descriptor, path = tempfile.mkstemp(prefix="metalloid-", suffix=".journal")
        file = os.fdopen(descriptor, "r+b", buffering=0)
        file.write(pickle.dumps(instrument))
        return cls(path, file)

    def instrument(self) -> Instrument | None:
        """None once the block has ended."""
        with suppress(FileNotFoundError), Path(self.path).open("rb") as file:
            if os.fstat(file.fileno()).st_uid == os.getuid():  # After it is gone, anybody may take its name.
                instrument: Instrument = pickle.load(file)
                return instrument
        return None

    def append(self, observation: Observation) -> bool:
        """Tells whether it came in time to be read."""
        key = observation.subject and observation.subject.key
        entry = pickle.dumps((observation.data, key, None if key in self._sent else observation.subject))
        with suppress(FileNotFoundError), os.fdopen(os.open(self.path, os.O_WRONLY | os.O_APPEND), "ab", 0) as file:
            file.write(entry)
            self._sent.add(key)
            return os.fstat(file.fileno()).st_nlink > 0
        return False

    def read(self) -> Iterator[Observation]:
        """The entries that are new since the last call."""
        while self._file:
            start = self._file.tell()
            try:
                data, key, subject = pickle.load(self._file)
            except (EOFError, pickle.UnpicklingError):  # A child may be in the middle of the last one.
                self._file.seek(start)
                return
            yield Observation(data, self._subjects.setdefault(key, subject))

    def close(self) -> list[Observation]:
        """Gives the last entries. The file is deleted first, so that a child can tell whether it came too late."""
        assert self._file
        Path(self.path).unlink(missing_ok=True)
        with self._file:
            return list(self.read())
