"""The options that a source is compiled with: those of section 1.6 of the specification that have an effect."""

from collections.abc import Iterable
from os import PathLike
from typing import Literal, NamedTuple, TypedDict

MathMode = Literal["fast", "relaxed", "safe"]
MathFunctions = Literal["fast", "precise"]
Contraction = Literal["fast", "on", "off"]
"""Whether a multiplication may fuse with an addition: anywhere, within a statement, or never."""
Rounding = Literal["rte", "rtz"]
"""To the nearest even number, or toward zero."""

CONTRACTION_OF_MODE: dict[str, Contraction] = {"fast": "fast", "relaxed": "fast", "safe": "on"}


class Options(NamedTuple):
    include_dirs: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    """The names and the text of macros."""
    std: str | None = None
    """As `-std=` takes it. None is the newest."""
    for_ios: bool = False
    """Whatever `std` says: from 3.0 on, it names no system."""
    math_mode: MathMode = "fast"
    math_functions: MathFunctions = "fast"
    fp_contract: Contraction = "fast"
    conversion_rounding: Rounding = "rte"
    texture_write_rounding: Rounding = "rte"
    max_total_threads_per_threadgroup: int | None = None
    prefix_headers: tuple[str, ...] = ()
    """The files of `-include`."""


class MoreFlags(TypedDict, total=False):
    """As `load` takes them beside its own. None is the same as leaving one out."""

    math_mode: MathMode | None
    math_functions: MathFunctions | None
    fp_contract: Contraction | None
    conversion_rounding: Rounding | None
    texture_write_rounding: Rounding | None
    max_total_threads_per_threadgroup: int | None
    prefix_headers: Iterable[str | PathLike[str]] | str | PathLike[str] | None
