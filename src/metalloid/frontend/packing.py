"""Lets a vector or matrix lie at any address, as it does in a packed struct."""

import re

from metalloid.frontend.clang_output import ClangOutput

PACKS = re.compile(r"#\s*pragma\s+pack\b|(?:__attribute__\s*\(\([^;{]*|gnu\s*::\s*)\b(?:__)?packed(?:__)?\b")
"""Finds the ways in which a source asks for a packed struct."""

_IN_LIBRARY = re.compile(r"^  (?:\S+ = load|store|call void @llvm\.mem).*", re.MULTILINE)
_THROUGH_LIBRARY = re.compile(r"^  (?:call void @llvm\.mem|.* %call\d*, align).*", re.MULTILINE)


def allow_unaligned_vectors(module: ClangOutput) -> None:
    """The library takes and gives them by reference, so each access would claim their natural alignment."""
    packs_a_class = any(members.startswith("<{") and "%" in members for members in module.types.values())
    for symbol, text in module.items.items() if packs_a_class else ():
        accesses = _THROUGH_LIBRARY if "!dbg" in text else _IN_LIBRARY
        module.items[symbol] = accesses.sub(lambda access: re.sub(r"\balign \d+", "align 1", access[0]), text)
