"""Refuses what Clang would accept, but Metal does not or the guards could not contain."""

import re
from collections.abc import Callable, Container, Iterator

from metalloid.frontend.outline import GRAPHICS_KEYWORDS, Outline, attributes, declarations
from metalloid.frontend.roles import GRAPHICS_ROLES, OTHER_ATTRIBUTES, ROLES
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
_POINTEE = re.compile(rf"{_BUILT_IN_TYPE.pattern}|atomic_(bool|u?int|ulong|float)")
_DECLARING_TYPE = re.compile(rf"{_BUILT_IN_TYPE.pattern}|u?int\d+_t|size_t|auto|unsigned")
CPP_ATTRIBUTES = frozenset({"maybe_unused", "nodiscard", "fallthrough", "deprecated", "noreturn", "clang", "gnu"})
_SPECIFIERS = frozenset(
    {"const", "volatile", "signed", "unsigned", "short", "long", "int", "coherent", "struct", "class", "typename"}
    | {"static", "extern", "inline", "constexpr", "typedef", "__restrict", "__restrict__"}
)
_QUALIFIER_CALLS = ("coherent", "__attribute__")
_BEFORE_A_TYPE = _SPECIFIERS | {"using", "return", "explicit", "friend", "operator", "public", "private", "protected"}
ADDRESS_SPACES = frozenset({"device", "constant", "threadgroup", "thread"})
GRAPHICS_SPACES = frozenset({"threadgroup_imageblock", "object_data", "ray_data"})

WATCHED = _NOT_IN_METAL | _ASSEMBLY | GRAPHICS_KEYWORDS | {"delete", "long", "half", "__attribute__", "*", "&"}


def check(tokens: Tokens, index: int) -> None:
    """Looks at a token that is in WATCHED."""
    texts = tokens.texts
    text = texts[index]
    if text in ("*", "&"):
        _check_address_space(tokens, index, _POINTEE.fullmatch)
    elif text == "half" and (texts[index - 1] == "." or _DECLARING_TYPE.fullmatch(texts[index - 1])):
        raise SourceError(index, "'half' is a keyword in Metal, and cannot be a name")
    elif text in _NOT_IN_METAL:
        raise SourceError(index, f"'{text}' is not supported in Metal")
    elif text in _ASSEMBLY:
        raise SourceError(index, "inline assembly and assembler labels are not supported")
    elif text in GRAPHICS_KEYWORDS:
        raise SourceError(index, f"'{text}' is a keyword in Metal, and cannot be a name")
    elif text == "long" and texts[index + 1] == "long":
        raise SourceError(index, "'long long' is not supported in Metal: 'long' has 64 bits")
    elif text == "delete" and texts[index - 1] != "=":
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


def unknown_attributes(tokens: Tokens, outline: Outline) -> Iterator[tuple[int, str]]:
    """Those on kernels' parameters."""
    known = ROLES | GRAPHICS_ROLES | OTHER_ATTRIBUTES | CPP_ATTRIBUTES
    for entry in outline.entries:
        for index in range(entry.function, entry.body or entry.function):
            if tokens.is_attribute(index) and tokens.texts[tokens.parent[index]] == "(":
                unknown = (item for item in attributes(tokens, index) if item.name not in known)
                yield from ((item.start, f"unknown attribute '{item.name}' ignored") for item in unknown)


def check_declarations(tokens: Tokens, outline: Outline, skipped: Container[int]) -> None:
    texts = tokens.texts
    structs = _struct_names(tokens)
    for index, text in enumerate(texts):
        if text in ("*", "&") and texts[index - 1] in structs and index not in skipped:
            _check_address_space(tokens, index, structs.__contains__)
    for scope in outline.scopes:
        for extent in declarations(tokens, scope + 1, tokens.partner.get(scope, tokens.end)):
            _check_constant(tokens, extent)


def _struct_names(tokens: Tokens) -> set[str]:
    """Those that the source defines, unless it also uses them for something else, such as a variable."""
    texts = tokens.texts
    names = {texts[index + 1] for index, text in enumerate(texts) if text == "struct" and texts[index + 2] == "{"}
    for index, text in enumerate(texts):
        if text in names and (before := texts[index - 1]) not in _BEFORE_A_TYPE and before not in ADDRESS_SPACES:
            is_listed = before == "," and texts[index + 1] in ("=", ";", "[")
            if tokens.is_name(index - 1) or before in ("*", "&", ">") or is_listed:
                names.discard(text)
    return names


def _check_constant(tokens: Tokens, extent: range) -> None:
    """Clang folds a `const float` away, so it would never reach the audit."""
    texts, index = tokens.texts, extent.start
    while texts[index] in ("static", "const", "constexpr", "unsigned"):
        index += 1
    is_variable = _BUILT_IN_TYPE.fullmatch(texts[index]) and texts[index + 2] in ("=", "[")
    if is_variable and index > extent.start and not tokens.is_attribute(index + 2) and texts[index + 1] != "operator":
        text = f"program-scope variable '{texts[index + 1]}' must be in the constant address space"
        raise SourceError(index + 1, text)


def _check_address_space(tokens: Tokens, declarator: int, is_type: Callable[[str], object]) -> None:
    """Tokens show that a `*` or `&` declares something only where it follows a known type."""
    texts = tokens.texts
    index = declarator - 1
    while texts[index] in ("const", "volatile"):
        index -= 1
    if not is_type(texts[index]):
        return
    index -= 1
    while texts[index] == "::":
        index -= 1
        if texts[index] == ">" or (tokens.is_name(index) and texts[index] not in ADDRESS_SPACES | _SPECIFIERS):
            index = tokens.before_template_arguments(index) - 1
    while texts[index] in _SPECIFIERS or (texts[index] == ")" and texts[tokens.before(index)] in _QUALIFIER_CALLS):
        index = tokens.before(index) - (texts[index] == ")")
    if texts[index] not in ADDRESS_SPACES | GRAPHICS_SPACES and texts[index] not in (".", "->"):
        kind = "pointer" if texts[declarator] == "*" else "reference"
        raise SourceError(declarator, f"a {kind} needs an address space: device, constant, threadgroup or thread")
