"""Carries the options of floating point to where Clang's own flags and pragmas do not reach."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container
from functools import cached_property
from operator import itemgetter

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


class Fusion:
    """Which operators of vectors and matrices may be fused, by the options and the pragmas."""

    def __init__(self, tokens: Tokens, namespaces: Container[int], default: str) -> None:
        self._tokens, self._is_default = tokens, default == "fast"
        self._changes = [(0, default)]
        """Each contraction, after the token from which it holds."""
        outer: dict[int, str] = {}
        for index, gap in enumerate(tokens.gaps):
            if index - 1 in outer:
                self._changes.append((index, outer[index - 1]))
            for contraction in _PRAGMA.findall(gap) if "#" in gap else ():
                block = tokens.partner[index] if tokens.texts[index] == "}" else tokens.parent[index]
                if block not in namespaces:
                    outer.setdefault(tokens.partner[block], self._changes[-1][1])
                self._changes.append((index, contraction))

    def apply(self, module: ClangOutput, token_at: Callable[[Position], int]) -> None:
        """Those operators are functions, which carry `contract` only if the options let everything fuse.

        Where one needs the opposite, the source calls a copy of it.
        """

        def copy_of(symbol: str) -> str:
            text, twin = module.items[symbol], re.sub(r'"?$', r".copy\g<0>", symbol, count=1)
            if not module.defines(symbol) or "!dbg" in text:
                return symbol
            if twin not in module.items:
                module.items[twin] = text
                text = _CALLEE.sub(lambda call: call[0].removesuffix(call[1]) + copy_of(call[1]), text)
                module.items[twin] = _ARITHMETIC.sub(r"= \1 " if self._is_default else r"= \1 contract ", text)
            return twin

        def redirect(call: re.Match[str]) -> str:
            token = token_at(module.position(call[4]))
            is_changed = self._tokens.texts[token] in ("+", "-", "*") and self._may_fuse(token) != self._is_default
            return call[1] + copy_of(call[2]) + call[3] if is_changed else call[0]

        for symbol, text in list(module.items.items()) if self._changes != [(0, "fast")] else ():
            module.items[symbol] = _LOCATED_CALL.sub(redirect, text)

    def _may_fuse(self, operator: int) -> bool:
        contraction = self._changes[bisect_right(self._changes, operator, key=itemgetter(0)) - 1][1]
        return contraction == "fast" or (contraction == "on" and operator in self._sums_of_products)

    @cached_property
    def _sums_of_products(self) -> set[int]:
        """Each `*` whose result goes straight to a `+`, `-`, `+=` or `-=`, and that operator."""
        texts, found = self._tokens.texts, set()
        for product in (index for index, text in enumerate(texts) if text == "*" and texts[index + 1] != "="):
            left, right = self._around_term(product, product)
            sums = [at for at in (left - (texts[left] == "="), right) if texts[at] in ("+", "-")]
            found |= {product, sums[0]} if sums and self._ends_operand(product - 1) else set()
        return found

    def _around_term(self, left: int, right: int) -> tuple[int, int]:
        """Moves these outwards, to the first tokens beyond the factors of a product and their parentheses."""
        tokens, texts = self._tokens, self._tokens.texts

        def is_inside(token: int) -> bool:
            is_sign = texts[token] in ("+", "-") and not self._ends_operand(token - 1)
            return is_sign or texts[token] in ("*", "/", ".", "->", "::") or self._ends_operand(token)

        while is_inside(left):
            left = tokens.before(left)
        while texts[right] not in (")", "]") and (texts[right] in ("(", "[") or is_inside(right)):
            right = tokens.after(right)
        is_group = texts[left] == "(" and texts[right] == ")" and not self._ends_operand(left - 1)
        return self._around_term(left - 1, right + 1) if is_group else (left, right)

    def _ends_operand(self, token: int) -> bool:
        text = self._tokens.texts[token]
        is_word = self._tokens.is_name(token) and text != "return"
        return is_word or text in (")", "]") or text.lstrip(".")[:1].isdigit()


def narrow_toward_zero(module: ClangOutput) -> None:
    """The source's own conversions, and those of vectors and matrices. A function's result is still the nearest."""
    for symbol, text in module.items.items():
        if "!dbg" in text or _CONSTRUCTOR.match(symbol):
            module.items[symbol] = _NARROWING.sub(r"= call \2 @__mtl_\2_toward_zero(\1)", text)
