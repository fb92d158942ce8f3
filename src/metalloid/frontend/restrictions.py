"""Refuses what Clang would accept, but Metal does not or the guards could not contain."""

import re

from metalloid.frontend.outline import GRAPHICS_KEYWORDS
from metalloid.frontend.tokens import SourceError, Tokens

_NOT_IN_METAL = frozenset(
    {"double", "goto", "virtual", "dynamic_cast", "typeid", "register", "thread_local", "throw", "try", "catch"}
    | {"__thread", "_Thread_local", "__int128", "__int128_t", "__uint128_t", "__float128", "_BitInt", "_ExtInt"}
    | {"_Complex", "__complex__", "__fp16", "_Atomic", "__declspec", "__label__"}
)
_ASSEMBLY = frozenset({"asm", "__asm", "__asm__"})
_VECTOR_ATTRIBUTES = frozenset({"ext_vector_type", "vector_size", "neon_vector_type", "packed_vector_type"})
_REFUSED_ATTRIBUTES = frozenset(
    {"address_space", "alias", "annotate", "constructor", "destructor", "ifunc", "loader_uninitialized", "matrix_type"}
    | {"mode", "musttail", "naked", "nodebug", "section", "target", "target_clones", "weak", "weakref"}
)
_BUILT_IN_TYPE = re.compile(r"void|(packed_)?(bool|u?char|u?short|u?int|u?long|half|bfloat|float)([234](x[234])?)?")
_SPECIFIERS = frozenset({"const", "volatile", "signed", "unsigned", "metal", "::", "short", "long", "int", "coherent"})
ADDRESS_SPACES = frozenset({"device", "constant", "threadgroup", "thread"})
GRAPHICS_SPACES = frozenset({"threadgroup_imageblock", "object_data", "ray_data"})

WATCHED = _NOT_IN_METAL | _ASSEMBLY | GRAPHICS_KEYWORDS | {"new", "delete", "long", "__attribute__", "*", "&"}


def check(tokens: Tokens, index: int) -> None:
    """Looks at a token that is in WATCHED."""
    texts = tokens.texts
    text = texts[index]
    if text in ("*", "&"):
        _check_address_space(tokens, index)
    elif text in _NOT_IN_METAL:
        raise SourceError(index, f"'{text}' is not supported in Metal")
    elif text in _ASSEMBLY:
        raise SourceError(index, "inline assembly and assembler labels are not supported")
    elif text in GRAPHICS_KEYWORDS:
        raise SourceError(index, f"'{text}' is a keyword in Metal, and cannot be a name")
    elif text == "long" and texts[index + 1] == "long":
        raise SourceError(index, "'long long' is not supported in Metal: 'long' has 64 bits")
    elif (text == "new" and texts[index + 1] != "(") or (text == "delete" and texts[index - 1] != "="):
        raise SourceError(index, f"'{text}' is not supported in Metal")
    elif text == "__attribute__" and texts[index + 1 : index + 3] == ["(", "("]:
        for item in tokens.level(index + 3, tokens.partner[index + 2]):
            check_attribute(tokens, item)


def check_attribute(tokens: Tokens, index: int) -> None:
    name = tokens.texts[index].strip("_")
    if name in _VECTOR_ATTRIBUTES:
        raise SourceError(index, f"the attribute '{name}' is not supported: use vec<T, N>")
    if name in _REFUSED_ATTRIBUTES:
        raise SourceError(index, f"the attribute '{name}' is not supported")


def check_reserved(tokens: Tokens, index: int) -> None:
    text = tokens.texts[index]
    if "__mtl" in text.lower() and text != "__mtl_failed_assertion":
        raise SourceError(index, f"the name '{text}' is reserved")


def _check_address_space(tokens: Tokens, declarator: int) -> None:
    """Tokens show that a `*` or `&` declares something only where it follows a built-in type."""
    texts = tokens.texts
    index = declarator - 1
    while texts[index] in ("const", "volatile"):
        index -= 1
    if not _BUILT_IN_TYPE.fullmatch(texts[index]):
        return
    index -= 1
    while texts[index] in _SPECIFIERS or (texts[index] == ")" and texts[tokens.before(index)] == "coherent"):
        index = tokens.before(index)
    if texts[index] not in ADDRESS_SPACES | GRAPHICS_SPACES and texts[index] not in (".", "->"):
        kind = "pointer" if texts[declarator] == "*" else "reference"
        raise SourceError(declarator, f"a {kind} needs an address space: device, constant, threadgroup or thread")
