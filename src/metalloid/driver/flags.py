"""Checks the options that a source is compiled with."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, get_args

from metalloid.driver.file_kinds import MAX_SOURCE_BYTES
from metalloid.driver.source import Source
from metalloid.errors import Error, LibraryError
from metalloid.options import CONTRACTION_OF_MODE, Contraction, MathFunctions, MathMode, MoreFlags, Options, Rounding
from metalloid.wording import shown

StrPath = str | os.PathLike[str]
Folders = Iterable[StrPath] | StrPath
Defines = Mapping[str, object]
Standards = str | Iterable[str] | None


_CHOICES = {
    "math_mode": MathMode,
    "math_functions": MathFunctions,
    "fp_contract": Contraction,
    "conversion_rounding": Rounding,
    "texture_write_rounding": Rounding,
}


class Flags(NamedTuple):
    """As the user gave them."""

    include_dirs: Folders
    defines: Defines | None
    std: Standards
    fast_math: bool
    deployment_target: str | None
    more: Mapping[str, Any]

    def sources(self, text: bytes, path: str) -> list[Source]:
        """One for each language version."""
        if len(text) > MAX_SOURCE_BYTES:
            raise LibraryError(f"{path} is larger than the {MAX_SOURCE_BYTES >> 20} MiB that a source may be")
        folders = tuple(str(Path(folder).absolute()) for folder in _read_paths(self.include_dirs, "include_dirs="))
        source = Source(
            text, path, Options(folders, read_macros(self.defines), **read_choices(self.fast_math, self.more))
        )
        if self.deployment_target is None and (self.std is None or isinstance(self.std, str)):
            return [source.changed(std=self.std)]
        return [source.changed(std=standard, for_ios=for_ios) for standard, for_ios in self._languages(path)]

    def newest_version(self, path: str) -> int | None:
        """The newest of a saved library's versions that they leave in use. None is any."""
        if self.std is None and self.deployment_target is None:
            return None
        from metalloid.frontend.versions import language_of, newest_language

        limits = [max(language_of(standard, path=path).version for standard in self._standards())]
        if self.deployment_target is not None:
            limits.append(newest_language(self.deployment_target).version)
        return min(limits)

    def is_for_ios(self) -> bool | None:
        """None if they name no system."""
        from metalloid.frontend.versions import newest_language

        return None if self.deployment_target is None else newest_language(self.deployment_target).is_ios

    def _standards(self) -> list[str | None]:
        return one_or_many(self.std) or [None]

    def _languages(self, path: str) -> list[tuple[str, bool]]:
        """The oldest of them must load on the deployment target."""
        from metalloid.frontend.versions import language_of, newest_language

        standards = self._standards()
        if self.deployment_target is None:
            languages = sorted(language_of(standard, path=path) for standard in standards)
        else:
            limit = newest_language(self.deployment_target)
            languages = sorted(language_of(standard, limit.is_ios, path) for standard in standards)
            for standard in filter(None, standards):
                if standard.startswith(("macos", "osx") if limit.is_ios else "ios"):
                    raise Error(f"{standard} is not for the deployment target {self.deployment_target}")
            languages[0] = min(languages[0], limit)
        return [(language.standard, language.is_ios) for language in dict.fromkeys(languages)]


def read_choices(fast_math: bool, more: Mapping[str, Any]) -> dict[str, Any]:
    """The options that these set. `fast_math` stands for a mode and a choice of functions, and a mode for fusion."""
    chosen: dict[str, Any] = {} if fast_math else {"math_mode": "safe", "math_functions": "precise"}
    for name, value in more.items():
        if name not in MoreFlags.__annotations__:
            raise TypeError(f"there is no compiler option {name!r}")
        if value is not None:
            chosen[name] = _read_choice(name, value)
    if "math_mode" in chosen:
        chosen.setdefault("fp_contract", CONTRACTION_OF_MODE[chosen["math_mode"]])
    return chosen


def _read_choice(name: str, value: Any) -> object:
    if name == "prefix_headers":
        # As Clang does, it looks in the working directory first, and then where `#include` would.
        paths = _read_paths(value, "prefix_headers=")
        return tuple(os.path.abspath(path) if os.path.isfile(path) else path for path in paths)  # noqa: PTH100, PTH113
    if name in _CHOICES:
        if not isinstance(value, str) or value not in get_args(_CHOICES[name]):
            raise Error(f"{name}= takes {' or '.join(map(repr, get_args(_CHOICES[name])))}, not {shown(value)}")
        return value
    if not isinstance(value, SupportsIndex) or not 0 < int(value) < 1 << 32:
        raise Error(f"the most threads of a threadgroup must be positive and fit in 32 bits, unlike {shown(value)}")
    return int(value)


def _read_paths(given: object, taker: str) -> list[str]:
    return [] if given is None else [read_path(path, taker) for path in one_or_many(given)]


def one_or_many(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def read_path(path: object, taker: str) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise LibraryError(f"{taker} takes a path, not {shown(path)}")
    return os.fsdecode(path)


def read_macros(defines: Defines | None) -> tuple[tuple[str, str], ...]:
    if not isinstance(defines, Mapping | None):
        raise Error(f"defines= takes a dict from the names of macros to their values, not {shown(defines)}")
    return tuple((str(name), _macro_text(value)) for name, value in (defines or {}).items())


def _macro_text(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "0" if value is False else "1"
    return str(value)
