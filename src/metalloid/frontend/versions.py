"""The versions of the language, and the systems that load each (specification 1.6.10)."""

import re
from typing import NamedTuple

from metalloid.errors import CompileError, Diagnostic, Error
from metalloid.frontend.unit import Feature

NEWEST_STANDARD = "metal4.1"

# For each system, its first release with each version of the language.
SYSTEMS = {
    "macos": {110: "10.11", 120: "10.12", 200: "10.13", 210: "10.14", 220: "10.15", 230: "11", 240: "12"}
    | {300: "13", 310: "14", 320: "15", 400: "26", 410: "27"},
    "ios": {100: "8", 110: "9", 120: "10", 200: "11", 210: "12", 220: "13", 230: "14", 240: "15"}
    | {300: "16", 310: "17", 320: "18", 400: "26", 410: "27"},
}
SYSTEMS["tvos"] = {version: release for version, release in SYSTEMS["ios"].items() if version > 100}
SYSTEMS["visionos"] = {310: "1", 320: "2", 400: "26", 410: "27"}

_ALIASES = {"macosx": "macos", "osx": "macos", "iphone": "ios", "iphoneos": "ios", "ipados": "ios"}
_ALIASES |= {"appletv": "tvos", "appletvos": "tvos", "xros": "visionos"}
_DEPLOYMENT_TARGET = re.compile(r"([a-z]+) ?([0-9]{1,4}(?:\.[0-9]{1,4}){0,2})?(?:-simulator|-macabi)?")
_UNIFIED = 300


def spelled(version: int) -> str:
    return f"{version // 100}.{version // 10 % 10}"


_STANDARDS = {
    f"{prefix}metal{spelled(version)}": version
    for prefix, system in (("", "macos"), ("macos-", "macos"), ("osx-", "macos"), ("ios-", "ios"))
    for version in SYSTEMS[system]
    if version < _UNIFIED or not prefix
}


class Language(NamedTuple):
    version: int
    """As `__METAL_VERSION__` gives it."""
    is_ios: bool

    @property
    def is_newest(self) -> bool:
        return self.version == _STANDARDS[NEWEST_STANDARD]

    @property
    def standard(self) -> str:
        """As `-std=` takes it."""
        return "ios-" * (self.is_ios and self.version < _UNIFIED) + f"metal{spelled(self.version)}"

    def since(self, feature: Feature) -> int:
        return feature.ios if self.is_ios else feature.macos

    def has(self, feature: Feature) -> bool:
        return self.since(feature) <= self.version

    def needs(self, what: str, feature: Feature) -> str:
        since = self.since(feature)
        systems = (("macos", "macOS", feature.macos), ("ios", "iOS", feature.ios))
        releases = ", ".join(f"{name} {SYSTEMS[key][since]}" for key, name, first in systems if first == since)
        return f"{what} needs Metal {spelled(since)} or later ({releases})"


def language_of(standard: str | None, for_ios: bool = False, path: str = "") -> Language:
    standard = NEWEST_STANDARD if standard is None else standard
    if not isinstance(standard, str) or standard not in _STANDARDS:
        choices = ", ".join(name for name in _STANDARDS if name.startswith("metal"))
        text = f"unknown language version {standard!r}: the choices are {choices}; before 3.0 also with ios- or macos-"
        raise CompileError([Diagnostic(path, 0, 0, text)])
    return Language(_STANDARDS[standard], for_ios or standard.startswith("ios"))


def newest_language(deployment_target: str) -> Language:
    """The newest that a system such as "macos13.3" loads. With no number, that is the system's latest release."""
    match = _DEPLOYMENT_TARGET.fullmatch(str(deployment_target).strip().lower())
    system = _ALIASES.get(match[1], match[1]) if match else ""
    if match is None or system not in SYSTEMS:
        raise Error(
            f"unknown deployment target {deployment_target!r:.80}: name {', '.join(SYSTEMS)} and a release, "
            "as in 'macos13.3' or 'ios16'"
        )
    loaded = [
        version
        for version, release in SYSTEMS[system].items()
        if match[2] is None or _numbers(release) <= _numbers(match[2])
    ]
    if not loaded:
        raise Error(f"{deployment_target} has no Metal, which came with {system}{next(iter(SYSTEMS[system].values()))}")
    return Language(loaded[-1], system != "macos")


def _numbers(release: str) -> list[int]:
    return list(map(int, release.split(".")))
