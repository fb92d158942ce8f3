"""What the front end's steps return, as plain data that can be cached."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from metalloid.errors import Diagnostic
from metalloid.ir.signature import FunctionConstant, Place
from metalloid.options import Options

Constants = Mapping[int, float | tuple[float, ...]]


@dataclass(frozen=True)
class Stretch:
    """Neighbouring lines of the preprocessed text that come from neighbouring lines of one file."""

    first_line: int
    file: str
    file_line: int


@dataclass(frozen=True)
class Unit:
    """A preprocessed source. Its texts hold one character for each byte, as Clang counts columns in bytes."""

    path: str
    options: Options
    text: str
    stretches: tuple[Stretch, ...]
    sources: Mapping[str, str] = field(hash=False)
    """The text of each file, by the name that messages give it."""
    dependencies: Mapping[str, str] = field(hash=False)
    """The SHA-256 of each of the user's files that was included, by absolute path."""
    files: Mapping[str, str] = field(hash=False)
    """The name in `sources` of each of those files, by the path that `Files` has for it."""
    digest: str
    inclusions: tuple[tuple[str, int], ...]
    """Each time that one of the user's files was included: its name, and its depth from 1."""


@dataclass(frozen=True)
class Contents:
    names: tuple[str, ...]
    """The kernels, as the host asks for them."""
    constants: tuple[FunctionConstant, ...]
    graphics: tuple[str, ...]
    """The functions for rendering, which are left out."""
    visible: tuple[str, ...]
    """The functions that a table can hold."""
    exports: frozenset[str]
    """The symbols of the functions and variables that other sources may use."""
    imports: frozenset[str] | None
    """Those that it needs of them, or None if not all its kernels were compiled."""
    warnings: tuple[Diagnostic, ...]


class Feature(NamedTuple):
    """Where something of the language is to be had. The defaults are everywhere."""

    macos: int = 110
    """The first version of the language that has it on macOS, as `__METAL_VERSION__` gives it."""
    ios: int = 100
    family: int = 2
    """The first of Apple's GPU families that has it."""
    on_mac2: bool = True
    """Whether AMD's and Intel's GPUs have it."""


class Use(NamedTuple):
    what: str
    feature: Feature
    place: Place


@dataclass(frozen=True)
class Files:
    """All that a source can include, in place of the file system."""

    folder: str
    """Where the source itself stands."""
    contents: Mapping[str, bytes]
    """By absolute path, with no `.` or `..`."""
