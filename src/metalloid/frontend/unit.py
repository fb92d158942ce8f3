"""What the front end's steps return, as plain data that can be cached."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from metalloid.frontend.options import Options
from metalloid.ir.signature import FunctionConstant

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
    digest: str


@dataclass(frozen=True)
class Contents:
    names: tuple[str, ...]
    """The kernels, as the host asks for them."""
    constants: tuple[FunctionConstant, ...]
    graphics: tuple[str, ...]
    """The functions for rendering, which are left out."""
