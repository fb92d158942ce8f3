"""Tells a project that it is on a Mac, for those that refuse to load or skip their tests elsewhere.

Other libraries ask in order to choose their system calls and binaries, so they get the true answer.
"""

import functools
import platform
import sys
from collections.abc import Callable
from types import ModuleType

import metalloid
from metalloid.compat.patches import Patches
from metalloid.compat.startup.metalloid_callers import MacSys, is_told

MACOS = (26, 0)


def patch(patches: Patches) -> None:
    answers: dict[str, Callable[[], object]] = {
        "system": lambda: "Darwin",
        "machine": _machine,
        "processor": lambda: "arm" if _machine() == "arm64" else "i386",
        "mac_ver": lambda: (".".join(map(str, MACOS)), ("", "", ""), _machine()),
    }
    for name, answer in answers.items():
        patches.set(platform, name, _for_projects(getattr(platform, name), answer))
    patches.callback(setattr, sys, "__class__", ModuleType)
    sys.__class__ = MacSys


def _machine() -> str:
    return "arm64" if metalloid.find_target(None).family.startswith("Apple") else "x86_64"


def _for_projects(original: Callable[..., object], answer: Callable[[], object]) -> Callable[..., object]:
    """A function that gives projects the answer, and others that of the original."""

    @functools.wraps(original)
    def function(*arguments: object, **keywords: object) -> object:
        return answer() if is_told(sys._getframe(1)) else original(*arguments, **keywords)

    return function
