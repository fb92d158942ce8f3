"""The flags that a source is compiled with."""

from dataclasses import dataclass

NEWEST_STANDARD = "metal4.1"


@dataclass(frozen=True)
class Options:
    include_dirs: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    """The names and the text of macros."""
    std: str | None = None
    """As `-std=` takes it. None is the newest."""
    fast_math: bool = True
