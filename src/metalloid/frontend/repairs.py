"""Mends expressions that are valid Metal, but that Clang has refused.

Tokens alone cannot tell where these are, since it depends on types. A repair touches only what Clang named.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from metalloid.frontend.clang import INCLUDE_DIR, STDIN, Message
from metalloid.frontend.draft import Draft, Rendering
from metalloid.frontend.members import SELF
from metalloid.frontend.rewriter import RENAMED
from metalloid.frontend.tokens import Tokens

_SWIZZLE = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}")
_YIELDING_HEADERS = frozenset(
    {"metal_type_traits", "metal_utility", "functions/curves.h", "functions/packed_numeric.h", "__metalloid_graphics.h"}
)
_NOT_ASSIGNABLE = re.compile(r"expression is not assignable|cannot assign to return value")
_STRING_TO_CONSTANT = re.compile(r"(?=.*'const char\[\d+\]')(?=.*(__mtl_constant|address_space\(4\)))")


class Repair(NamedTuple):
    token: int
    before: str = ""
    after: str = ""
    spelling: str | None = None

    def apply(self, draft: Draft) -> None:
        spelling = draft.spellings[self.token] if self.spelling is None else self.spelling
        draft.replace(self.token, self.before + spelling + self.after)


def propose(message: Message, rendering: Rendering, tokens: Tokens) -> Iterator[Repair]:
    if message.file != STDIN:
        # A swizzle's setter, which was called on the copy that another swizzle made.
        use = next((note for note in message.notes if note.file == STDIN), None)
        if use and "__set_" in use.text and message.text.startswith("cannot assign to"):
            yield from _join_swizzles(tokens, 0, rendering.token(use.position))
        return
    text, token = message.text, rendering.token(message.position)
    operands = [(rendering.token(start), rendering.last_token(end)) for start, end in message.ranges]
    if text.endswith("in explicit object member function") or "function without an object argument" in text:
        yield from _name_object(tokens, token, rendering.text)
    elif re.match(r"incompatible operand types|invalid operands .*volatile.*vector<", text) and len(operands) == 2:
        for first, last in operands:
            yield from _wrap(first, last, "::__mtl::copy_of")
    elif "cast from" in text and "__bf16" in text and "_Float16" in text and operands:
        yield from _wrap(*operands[-1], "::__mtl::exact_float")
    elif any(_STRING_TO_CONSTANT.search(part.text) for part in (message, *message.notes)):
        yield from _make_strings_constant(tokens, token)
    elif text == "automatic variable qualified with an address space":
        yield from _make_static(tokens, token)
    elif re.search(r"redefinition|^(reference|call) to .* is ambiguous", text) and any(map(_yields, message.notes)):
        # Nothing documents which of these names <metal_stdlib> declares, and sources define those that it lacks.
        name = tokens.texts[token]
        yield from (Repair(index, after=RENAMED) for index, other in enumerate(tokens.texts) if other == name)
    elif _NOT_ASSIGNABLE.match(text) or any("__get_" in part.text for part in (message, *message.notes)):
        for first, last in operands[:1]:
            yield from _join_swizzles(tokens, first, last)


def _yields(note: Message) -> bool:
    return note.file in (str(INCLUDE_DIR / header) for header in _YIELDING_HEADERS)


def _wrap(first: int, last: int, function: str) -> Iterator[Repair]:
    yield Repair(first, before=f"({function}(")
    yield Repair(last, after="))")


def _name_object(tokens: Tokens, member: int, text: str) -> Iterator[Repair]:
    if SELF in text:
        while tokens.texts[member - 1] == "::":
            member = tokens.before_template_arguments(member - 2)
        yield Repair(member, before=f"{SELF}.")


def _make_strings_constant(tokens: Tokens, start: int) -> Iterator[Repair]:
    texts = tokens.texts
    for index in takewhile(lambda index: texts[index] != ";", range(start, tokens.end)):
        if texts[index] in ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"):
            yield Repair(index, before="((__mtl_constant char*)", after=")")
        if texts[index].startswith('"') and not texts[index - 1].startswith('"'):
            yield Repair(index, before="((__mtl_constant char*)")
        if texts[index].startswith('"') and not texts[index + 1].startswith('"'):
            yield Repair(index, after=")")


def _make_static(tokens: Tokens, name: int) -> Iterator[Repair]:
    first = name
    while tokens.texts[first - 1] not in (";", "{", "}", ":", ""):
        first = tokens.before(first - 1) + 1
    if not {"device", "constant"} & set(tokens.texts[first:name]):
        yield Repair(first, before="static ")


def _join_swizzles(tokens: Tokens, first: int, last: int) -> Iterator[Repair]:
    """A swizzle is a copy, so `v.zw.x = 1` must become `v.z = 1`, and `v.zw[i] = 1` an index into `v`."""
    texts = tokens.texts
    if texts[last] == "]":
        bracket = tokens.partner[last]
        if (
            bracket - 2 > first
            and _SWIZZLE.fullmatch(outer := texts[bracket - 1])
            and texts[bracket - 2] in (".", "->")
        ):
            yield Repair(bracket - 1, spelling="operator[]")
            yield Repair(bracket, spelling=f"(::__mtl::select_component<{str(_components(outer))[1:-1]}>(")
            yield Repair(last, spelling="))")
    elif (before := last - 2 - (texts[last - 2] == ")")) > first and texts[before - 1] in (".", "->"):
        outer, inner = texts[before], texts[last]
        if _SWIZZLE.fullmatch(outer) and _SWIZZLE.fullmatch(inner) and max(_components(inner)) < len(outer):
            yield Repair(before, spelling="".join(outer[component] for component in _components(inner)))
            yield Repair(last - 1, spelling=" ")
            yield Repair(last, spelling=" ")


def _components(swizzle: str) -> list[int]:
    return ["xyzwrgba".index(letter) % 4 for letter in swizzle]
