"""Turns Clang's names for our types back into Metal's."""

import re
from collections.abc import Callable
from functools import lru_cache

from metalloid.frontend.rewriter import RENAMED

_SCALARS = {
    "_Float16": "half",
    "__bf16": "bfloat",
    "unsigned char": "uchar",
    "signed char": "char",
    "unsigned short": "ushort",
    "unsigned int": "uint",
    "unsigned long": "ulong",
}
_SPACES = {"1": "device", "3": "threadgroup", "4": "constant"}
_ACCESS = ("sample", "read", "write", "read_write")
_SCALAR = r"(bool|u?char|u?short|u?int|u?long|half|bfloat|float)"


def _vector(match: re.Match[str]) -> str:
    element, count, prefix = match[1].strip(), match[2], "packed_" * (match[3] in ("true", "1"))
    is_named = re.fullmatch(_SCALAR, element) and count in "234"
    return f"{prefix}{element}{count}" if is_named else f"{prefix}vec<{element}, {count}>"


def _texture(match: re.Match[str]) -> str:
    access = _ACCESS[int(match[2])] if match[2] else match[3]
    return f"{match[1]}{f', access::{access}' * (access != 'sample')}>"


_RULES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (rf"{RENAMED}|\b__mtl_index_of_|\b(?:metal|__mtl)::", ""),
    (r"\b(?:" + "|".join(_SCALARS) + r")\b", lambda match: _SCALARS[match[0]]),
    (r"__attribute__\(\(address_space\((\d)\)\)\)", lambda match: _SPACES.get(match[1], "thread")),
    (r"\b__mtl_(device|threadgroup|constant)\b", r"\1"),
    (r"\b(device|threadgroup|constant) ([\w:]+(?:<[^']*?>)?) (const volatile|const|volatile)\b", r"\3 \1 \2"),
    (r"\bconst (volatile )?constant\b|\bconstant const\b", r"\1constant"),
    (r"\bvector<([^<>\[]+)\[(\w+)\], (true|false|[01])>", _vector),
    (rf"\b(?:components|operators|vec)<{_SCALAR}, ([234])>", r"\1\2"),
    (rf"\bpacked_(?:components|vec)<{_SCALAR}, ([234])>", r"packed_\1\2"),
    (r"\bmatrix<(half|float), (\d), (\d)>", r"\1\2x\3"),
    (r"\bmatrix<(half|float), (\d)>", r"\1\2x\2"),
    (rf"\bsimdgroup_matrix<{_SCALAR}, 8(?:, 8)?>", r"simdgroup_\g<1>8x8"),
    (r"\b((?:texture|depth)\w+<\w+), (?:\(access\)(\d)|access::(\w+))(?:, [^,<>]*memory_coherence[^,<>]*)?>", _texture),
    (rf"\batomic<{_SCALAR}>", r"atomic_\1"),
    (r"\*(const|constant|device|threadgroup)\b", r"* \1"),
    (r"> >", ">>"),
    (r"\bextents<[^<>]*>", lambda match: match[0].replace(f"{2**64 - 1}", "dynamic_extent").replace("UL", "")),
    (r"(?<=[\w>]) ([*&]+)(?=['),>*&]| const|$)", r"\1"),
)
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]


@lru_cache(maxsize=4096)  # The kernels of a large source name the same types and members again and again.
def metal_spelling(text: str) -> str:
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return text
