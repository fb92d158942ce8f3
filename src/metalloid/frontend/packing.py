"""Lets a vector or matrix lie at any address, as it does in a packed struct."""

import re

from metalloid.frontend.module import Module

PACKS = re.compile(r"#\s*pragma\s+pack\b|(?:__attribute__\s*\(\([^;{]*|gnu\s*::\s*)\b(?:__)?packed(?:__)?\b")
"""Finds the ways in which a source asks for a packed struct."""

_HOLDS_CLASS = re.compile(r"^%.* = type <\{.*%", re.MULTILINE)
_IN_LIBRARY = re.compile(r"^  (?:\S+ = load|store|call void @llvm\.mem).*", re.MULTILINE)
_THROUGH_LIBRARY = re.compile(r"^  (?:call void @llvm\.mem|.* %call\d*, align).*", re.MULTILINE)


def allow_unaligned_vectors(module: Module) -> None:
    """The library takes and gives them by reference, so each access would claim their natural alignment."""
    for symbol, text in module.items.items() if _HOLDS_CLASS.search(module.text) else ():
        accesses = _THROUGH_LIBRARY if "!dbg" in text else _IN_LIBRARY
        module.items[symbol] = accesses.sub(lambda access: re.sub(r"\balign \d+", "align 1", access[0]), text)
