"""Carries the options of floating point to where Clang's own flags and pragmas do not reach."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container

from metalloid.frontend.clang import Position
from metalloid.frontend.clang_output import ClangOutput
from metalloid.frontend.tokens import Tokens
from metalloid.ir.text import SYMBOL

_PRAGMA = re.compile(r"#pragma clang fp contract\((\w+)\)")
_CALLEE = re.compile(rf"\b(?:call|define) [^@\n]*({SYMBOL})(?=\()")
_LOCATED_CALL = re.compile(rf"(\bcall [^@\n]*)({SYMBOL})(\(.*!dbg (!\d+))")
_ARITHMETIC = re.compile(r"= (fadd|fsub|fmul)(?: contract)? ")
_NARROWING = re.compile(r"= fptrunc (?:contract )?(float \S+) to (half|bfloat)")
_CONSTRUCTOR = re.compile(r"@_ZN(5__mtl6vector|5metal6matrix)I")


class FusionScopes:
    """Where the pragmas let a multiplication fuse with an addition of another statement."""

    def __init__(self, tokens: Tokens, namespaces: Container[int], default: bool) -> None:
        self._tokens, self._default = tokens, default
        self._starts, self._settings = [0], [default]
        outer: dict[int, bool] = {}
        """The setting that comes back after a closing brace."""
        for index, gap in enumerate(tokens.gaps):
            if index - 1 in outer:
                self._set(index, outer[index - 1])
            for contraction in _PRAGMA.findall(gap) if "#" in gap else ():
                block = tokens.partner[index] if tokens.texts[index] == "}" else tokens.parent[index]
                if block not in namespaces:
                    outer.setdefault(tokens.partner[block], self._settings[-1])
                self._set(index, contraction == "fast")

    def _set(self, token: int, may_fuse: bool) -> None:
        self._starts.append(token)
        self._settings.append(may_fuse)

    def apply(self, module: ClangOutput, token_at: Callable[[Position], int]) -> None:
        """The operators of vectors and matrices are functions, which were compiled before any pragma was read.

        So where a pragma has changed the setting, the source calls a copy of the operator with the other one.
        """

        def copy_of(symbol: str) -> str:
            text, twin = module.items[symbol], re.sub(r'"?$', r".pragma\g<0>", symbol, count=1)
            if not module.defines(symbol) or "!dbg" in text:
                return symbol
            if twin not in module.items:
                module.items[twin] = text
                text = _CALLEE.sub(lambda call: call[0].removesuffix(call[1]) + copy_of(call[1]), text)
                module.items[twin] = _ARITHMETIC.sub(r"= \1 " if self._default else r"= \1 contract ", text)
            return twin

        def redirect(call: re.Match[str]) -> str:
            token = token_at(module.position(call[4]))
            is_changed = self._settings[bisect_right(self._starts, token) - 1] != self._default
            is_operator = self._tokens.texts[token] in ("+", "-", "*")
            return call[1] + copy_of(call[2]) + call[3] if is_changed and is_operator else call[0]

        for symbol, text in list(module.items.items()) if len(self._starts) > 1 else ():
            module.items[symbol] = _LOCATED_CALL.sub(redirect, text)


def narrow_toward_zero(module: ClangOutput) -> None:
    """The source's own conversions, and those of vectors and matrices. A function's result is still the nearest."""
    for symbol, text in module.items.items():
        if "!dbg" in text or _CONSTRUCTOR.match(symbol):
            module.items[symbol] = _NARROWING.sub(r"= call \2 @__mtl_\2_toward_zero(\1)", text)
