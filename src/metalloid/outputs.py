"""The one writer of files. A file gives way only to a whole successor, and never if the command has a use for it.

A command claims its outputs before it does anything else. Each claim is an empty file in a temporary folder, and
whichever process opens the output, be it the command or a Python program that it runs, renames that file. So no reader
of sources, arrays or settings has to tell anybody, and none can forget to.
"""

import hashlib
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from metalloid.errors import Error

_CLAIMS = "METALLOID_CLAIMS"
"""The variable that names the folders of this command and of those around it. `sitecustomize` looks for it."""
_ONLY_HELD = os.O_NOCTTY
"""It means nothing to a file, and tells a claim from a use: the workers of pytest-xdist repeat their parent's."""
_SOURCE_SUFFIXES = (".metal", ".msl", ".h", ".hpp", ".py")


def read_path(text: str) -> Path:
    """A shell leaves the `~` in `NAME=~/FILE` alone. `Path.expanduser` would raise for one that is nobody's home."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def identity(file: str | Path | int) -> str:
    """The same for all the names of a file, links included, and for those of one that does not exist yet."""
    try:
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except (OSError, ValueError):
        return hashlib.sha256(os.fsencode(os.path.realpath(str(file).replace("\0", "")))).hexdigest()
    return f"{status.st_dev}-{status.st_ino}"


def is_source(path: Path) -> bool:
    return path.is_file() and any(each.suffix.lower() in _SOURCE_SUFFIXES for each in (path, path.resolve()))


def write_file(path: Path, data: bytes | memoryview) -> None:
    """Keeps the old file's mode and owner, and the symbolic links to it. Raises OSError."""
    old = path.stat() if path.exists() else None
    if old and (stream := _descriptor(path)) is not None:  # Whoever opened it may append, and may write on.
        with open(stream, "wb", closefd=False) as file:
            file.write(data)
    elif old and not stat.S_ISREG(old.st_mode):  # A pipe or a device cannot be replaced, and has nothing to lose.
        path.write_bytes(data)
    else:
        path = Path(os.path.realpath(path))
        partial = path.with_name(f".metalloid-{os.urandom(8).hex()}.partial")
        try:
            partial.touch(0o600 if old else 0o666, exist_ok=False)
            partial.write_bytes(data)
            if old:
                with suppress(OSError):  # Only root may give a file away, and some file systems have no modes.
                    os.chown(partial, old.st_uid, old.st_gid)
                with suppress(OSError):
                    partial.chmod(stat.S_IMODE(old.st_mode))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _descriptor(path: Path) -> int | None:
    """The open stream that a name such as /dev/stdout or /dev/fd/3 stands for."""
    if path.name.isdecimal() and identity(path.parent) == identity("/dev/fd"):
        return int(path.name)
    return next((stream for stream in (1, 2) if identity(stream) == identity(path)), None)


class Outputs(ExitStack):
    """All the files that one command writes."""

    def __init__(self) -> None:
        super().__init__()
        self._claims: dict[str, Output] = {}
        self._folder: Path | None = None

    def claim(self, name: str, option: str, *, may_be_source: bool = False, makes_folder: bool = False) -> "Output":
        """Refuses what it can before the work, which may be long. `-` is standard output."""
        path = Path("/dev/stdout") if name == "-" else read_path(name).absolute()
        output = Output(self, path, name, option, makes_folder)
        folder = next(each for each in Path(os.path.realpath(path)).parents if each.exists() or not makes_folder)
        if output.is_standard or (path.exists() and not path.is_file() and not path.is_dir()):
            return output
        if path.is_dir() or not folder.is_dir():
            raise Error(f"{option}: {name} is not a file in a folder that exists")
        if not os.access(path if path.exists() else folder, os.W_OK):
            raise Error(f"{option}: cannot write {name}: Permission denied")
        if is_source(path) and not may_be_source:
            raise Error(f"{option} would replace the source {name}: name another file")
        if (first := self._claims.setdefault(identity(path), output)) is not output:
            raise Error(f"{first.option} and {option} name one file, {name}: give each its own")
        if path.exists():  # While it is open, no new file can inherit its identity.
            self.callback(os.close, os.open(path, os.O_WRONLY | _ONLY_HELD))
        (self._watched_folder() / identity(path)).touch()
        self.protect([0])
        return output

    def protect(self, files: Iterable[str | Path | int]) -> None:
        """For inputs that no Python opens from now on."""
        for file in files:
            _note_use(file)

    def allow_update(self, output: "Output") -> None:
        self._claims.pop(identity(output.path), None)

    def check(self) -> None:
        for key, output in self._claims.items():
            if (self._watched_folder() / f"{key}.used").exists():
                raise Error(f"{output.option} would replace {output.name}, which the command uses: name another file")

    def _watched_folder(self) -> Path:
        if self._folder is None:
            import tempfile

            self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="metalloid-")))
            outer = os.environ.get(_CLAIMS, "")
            os.environ[_CLAIMS] = os.pathsep.join(filter(None, (outer, str(self._folder))))
            self.callback(lambda: os.environ.update({_CLAIMS: outer}) if outer else os.environ.pop(_CLAIMS, None))
            watch_files()
        return self._folder


class Output:
    def __init__(self, outputs: Outputs, path: Path, name: str, option: str, makes_folder: bool) -> None:
        self._outputs, self._makes_folder = outputs, makes_folder
        self.path, self.name, self.option = path, name, option
        self.is_standard = name == "-" or (_descriptor(path) == 1 and identity(path) != identity(os.devnull))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Nothing is written unless the block ends well."""
        self._outputs.check()
        yield (content := io.BytesIO())
        sys.stdout.flush()
        if self.is_standard:
            sys.stdout.buffer.write(content.getbuffer())
            return
        try:
            if self._makes_folder:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            write_file(self.path, content.getbuffer())
        except OSError as error:
            raise Error(f"cannot write {self.name}: {error.strerror}") from None

    def write(self, text: str) -> None:
        with self.open() as file:
            file.write(text.encode(errors="surrogateescape"))


@cache
def watch_files() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int) and not arguments[2] & _ONLY_HELD:
            _note_use(os.fsdecode(arguments[0]))

    sys.addaudithook(hook)


def _note_use(file: str | Path | int) -> None:
    for folder in filter(None, os.environ.get(_CLAIMS, "").split(os.pathsep)):
        with suppress(OSError):
            claim = f"{folder}/{identity(file)}"
            os.rename(claim, f"{claim}.used")  # noqa: PTH104 (this runs for every file that a program opens)
