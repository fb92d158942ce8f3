"""Describes a library that Apple's tools made, from its header alone."""

import mmap
import os
from dataclasses import dataclass
from pathlib import Path

from metalloid.air.container import Container
from metalloid.driver.flags import read_path
from metalloid.errors import LibraryError
from metalloid.frontend.versions import SYSTEMS, spelled


@dataclass(frozen=True)
class MetallibFunction:
    name: str
    kind: str
    """Such as "kernel", "vertex" or "visible"."""
    std: str
    """Such as "metal3.1"."""


@dataclass(frozen=True)
class Metallib:
    """What the header of Apple's `.metallib` says."""

    functions: tuple[MetallibFunction, ...]
    std: str | None
    """The newest language version of a function."""
    system: str
    """Such as "macOS"."""
    release: str | None
    """The system's lowest, such as "14.0". Where the header leaves it out, it is that of the language version."""


def read_metallib(path: str | os.PathLike[str]) -> Metallib:
    name = read_path(path, "read_metallib()")
    try:
        with Path(name).open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise LibraryError(f"{name} is empty")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _describe(Container(data, name))
    except OSError as error:
        raise LibraryError(f"cannot read {name}: {error.strerror}") from None


def _describe(container: Container) -> Metallib:
    newest = max((entry.version for entry in container.entries), default=None)
    implied = SYSTEMS.get(container.system.lower(), {}).get(newest or 0)
    functions = tuple(MetallibFunction(each.name, each.kind, _standard(each.version)) for each in container.entries)
    return Metallib(
        functions, None if newest is None else _standard(newest), container.system, container.release or implied
    )


def _standard(version: int) -> str:
    return f"metal{spelled(version)}"
