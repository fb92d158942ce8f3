"""Keeps Clang from folding the constants on which C++ and Metal disagree.

Clang folds even with its passes off. A shift by the width or more is clamped or becomes poison, a division by zero
becomes poison, and denormals are not flushed. Each repair here hides one operand behind a call, so the operation
reaches the IR, and means what it does on a value from a buffer.
"""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from metalloid.frontend.draft import Repair
from metalloid.frontend.outline import Outline
from metalloid.frontend.tokens import FLOATING, Tokens

_SMALLEST_NORMAL = 2.0**-126
_POISON = re.compile(r"^  .*[ (]poison\b(?![.\w]).*", re.MULTILINE)
_DENORMAL = re.compile(r"float (?:noundef |%\S+, )?0x([3B][678][\dA-F]{14})")
_LONGEST_HEAD = 300  # Tokens. A table is one statement.
_ENDS_OPERAND = frozenset(");,&|^]}")


def foresee(tokens: Tokens, outline: Outline, truncates: bool) -> Iterator[Repair]:
    """Where Clang would fold with no trace and no warning. It `truncates` if conversions round toward zero."""
    texts = tokens.texts
    for index in _shifts(tokens):
        # Clang warns of a count that it can see.
        is_literal = texts[index + 2].isdigit() and texts[index + 3] in _ENDS_OPERAND
        if not is_literal and _may_be_evaluated(tokens, index):
            yield from shift(tokens, index)
    for index, exponent in _float_literals(tokens):
        neighbours = {texts[index - 1], texts[index + 1]}
        smallest = -60 if neighbours & {"*", "/"} else -100 if neighbours & {"+", "-"} else -125
        if truncates or exponent < smallest or (exponent > 60 and "/" in texts[index - 2 : index]):
            yield from _literal(tokens, outline, index)


def after_the_fact(tokens: Tokens, outline: Outline, llvm: str) -> Iterator[Repair]:
    """A folded value does not say which operation made it, so all of that kind are repaired. That is seldom needed."""
    texts = tokens.texts
    if poisoned_lines(llvm):
        for index in _shifts(tokens):
            yield from shift(tokens, index)
        for index, text in enumerate(texts):
            if text in ("/", "%") and texts[index - 1] != "operator" and texts[index + 1] not in ("=", "..."):
                yield Repair(index, after=" ::__mtl::divisor{}->*")
    if any(abs(struct.unpack(">d", bytes.fromhex(bits))[0]) < _SMALLEST_NORMAL for bits in _DENORMAL.findall(llvm)):
        for index, exponent in _float_literals(tokens):
            if abs(exponent) > 30:
                yield from _literal(tokens, outline, index)


def poisoned_lines(llvm: str) -> list[str]:
    return [line for line in _POISON.findall(llvm) if "#dbg" not in line] if " poison" in llvm else []


def shift(tokens: Tokens, index: int) -> Iterator[Repair]:
    """`index` is the first of the operator's two or three tokens."""
    texts = tokens.texts
    if texts[index + 2] != "=":
        yield Repair(index + 1, after=f" ::__mtl::count{{}} {texts[index] * 2} ")
    elif tokens.is_name(index - 1) and texts[index - 2] not in (".", "->"):  # A bit-field binds to no reference.
        yield count_of_assignment(tokens, index)


def count_of_assignment(tokens: Tokens, index: int) -> Repair:
    return Repair(index + 2, after=f" ::__mtl::count{{}} {tokens.texts[index] * 2}= ")


def _shifts(tokens: Tokens) -> Iterator[int]:
    """Those that tokens can tell from the ends of template arguments and from the source's own operators."""
    texts, gaps = tokens.texts, tokens.gaps
    pairs = [at for at, text in enumerate(texts) if text in ("<", ">") and texts[at + 1] == text and not gaps[at + 1]]
    overloaded = {texts[index] for index in pairs if texts[index - 1] == "operator"}
    for index in pairs:
        if texts[index] not in overloaded and "..." not in (texts[index - 1], texts[index + 2]):
            earlier = _head(tokens, index) if texts[index] == ">" else []
            if len(re.findall(r"(?<!<)<(?![<=])", "".join(gaps[token] + texts[token] for token in earlier))) < 2:
                yield index


def _head(tokens: Tokens, index: int) -> list[int]:
    """The earlier tokens of its statement that are inside the same brackets, with each group standing as its closer."""
    head, token = list[int](), index - 1
    while token > tokens.parent[index] and tokens.texts[token] != ";" and len(head) < _LONGEST_HEAD:
        if tokens.texts[token] == "}" and tokens.is_name(token + 1):
            break
        head.append(token)
        token = tokens.before(token)
    return head[::-1]


def _enclosing_heads(tokens: Tokens, index: int) -> Iterator[tuple[int, str]]:
    while index >= 0:
        yield index, " ".join(tokens.texts[token] for token in _head(tokens, index))
        index = tokens.parent[index]


def _may_be_evaluated(tokens: Tokens, index: int) -> bool:
    """Inside a constexpr function or a lambda, which Clang may run on constant arguments."""
    heads = (head for token, head in _enclosing_heads(tokens, index) if tokens.texts[token] == "{")
    return any(re.search(r"(?<!if )\bconstexpr\b|(^|[=,]|return) ?\] \)", head) for head in heads)


def _float_literals(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """Each with its binary exponent."""
    exponents = {}
    for text in set(tokens.texts):
        if (match := FLOATING.fullmatch(text)) and match[2].lower() != "h":
            number = match[1].replace("'", "")
            with suppress(ValueError, OverflowError):
                value = float.fromhex(number) if "x" in number.lower() else float(number)
                exponents[text] = math.frexp(value * (1 + 2**-24))[1]
    return ((index, exponents[text]) for index, text in enumerate(tokens.texts) if text in exponents)


def _literal(tokens: Tokens, outline: Outline, index: int) -> Iterator[Repair]:
    """A table's entry stays, since a table that is no constant would be filled by every thread.

    Clang tries a `constant` variable as if the language needed its value, so there the call must be no constexpr.
    """
    texts = tokens.texts
    sign = texts[index - 1] == "-"
    if texts[tokens.parent[index]] == "{" and texts[index - 1 - sign] in ("{", ",") and texts[index + 1] in (",", "}"):
        return
    head = next(head for token, head in _enclosing_heads(tokens, index) if tokens.parent[token] in outline.scopes)
    is_variable = re.match(r"(\w+ )*constant (\w+ )*float\d? \w+ =", head) and "constexpr" not in head
    yield Repair(index, before=f" ::__mtl::{'at_run_time' if is_variable else 'unfolded'}(", after=")")
