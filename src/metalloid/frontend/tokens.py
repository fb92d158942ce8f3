"""Splits preprocessed text into tokens, and pairs their brackets."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate, chain

TOKEN = (
    r"""(?:u8|[uUL])?R"(?P<fence>[^ ()\\]{0,16})\((?s:.*?)\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|[A-Za-z_$\x80-\xff][\w$\x80-\xff]*|\.?\d(?:[eEpP][+-]|[\w.]|'\w)*|::|->|&&|\.\.\.|[=!]=|\S"
)
FLOATING = re.compile(
    r"(0[xX][\da-fA-F.']+[pP][+-]?\d+|(?:[\d']+\.[\d']*|\.[\d']+)(?:[eE][+-]?\d+)?|[\d']+[eE][+-]?\d+)([a-zA-Z]*)"
)
"""A literal's number, and its suffix."""
# Pragmas count as white space.
_GAP_AND_TOKEN = re.compile(rf"((?:\s|^#pragma.*)*+)({TOKEN}|\Z)", re.MULTILINE | re.ASCII)
_UNICODE_SPACES = "\x85\xa0\u1680\u180e\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_UNICODE_SPACE = "|".join(space.encode().decode("latin-1") for space in _UNICODE_SPACES)
_SPACE_OR_QUOTE = re.compile(rf"""({_UNICODE_SPACE})|//.*|'(?:\\.|[^'\\\n])'|"(?:\\.|[^"\\\n])*\"""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class SourceError(Exception):
    """What is wrong at a token. The step that knows the token's place turns it into a CompileError."""

    def __init__(self, token: int, message: str) -> None:
        super().__init__(message)
        self.token = token
        self.message = message


class Tokens:
    """The last tokens are empty, so that looking a little ahead, or behind the first, needs no test."""

    def __init__(self, text: str) -> None:
        parts = _GAP_AND_TOKEN.split(text)
        self.gaps: list[str] = parts[1::4] + [""] * 3
        self.texts: list[str] = parts[2::4] + [""] * 3
        self.starts = list(accumulate(map(len, chain.from_iterable(zip(self.gaps, self.texts, strict=True)))))[::2]
        self.end = self.texts.index("")
        self.partner: dict[int, int] = {}
        """For each bracket, the one that matches it."""
        self.parent: list[int] = []
        """For each token, the innermost bracket that is open around it, or -1."""

    def check_characters(self) -> None:
        for index, text in enumerate(self.texts):
            if not text.isascii() and text[-1] not in "\"'" and (problem := stray_character(text)):
                raise SourceError(index, problem)

    def pair_brackets(self) -> None:
        texts, parent = self.texts, self.parent
        innermost = -1
        for index, text in enumerate(texts):
            if text in (")", "]", "}"):
                if innermost < 0:
                    raise SourceError(index, f"this '{text}' closes nothing")
                if _CLOSERS[texts[innermost]] != text:
                    break
                self.partner[index], self.partner[innermost] = innermost, index
                innermost = parent[innermost]
            parent.append(innermost)
            if text in _CLOSERS:
                innermost = index
        if innermost >= 0:
            opener = texts[innermost]
            raise SourceError(innermost, f"expected '{_CLOSERS[opener]}' to match this '{opener}'")

    def after(self, index: int) -> int:
        """The next token, past the whole group if this one opens a bracket."""
        return max(index, self.partner.get(index, index)) + 1

    def before(self, index: int) -> int:
        """The token before this one, or before the whole group if this one closes a bracket."""
        return min(index, self.partner.get(index, index)) - 1

    def level(self, start: int, end: int) -> Iterator[int]:
        """The tokens of a range, with each bracketed group standing as its opener."""
        while start < end:
            yield start
            start = self.after(start)

    def before_template_arguments(self, index: int) -> int:
        """The token before `<...>` if this one ends such a list, and otherwise this one."""
        depth, limit = 0, self.parent[index]
        while index > limit:
            depth += (self.texts[index] == ">") - (self.texts[index] == "<")
            if depth == 0:
                return index - 1 if self.texts[index] == "<" else index
            index = self.before(index)
        return index

    def is_attribute(self, index: int) -> bool:
        return self.texts[index] == "[" and self.texts[index + 1] == "["

    def is_name(self, index: int) -> bool:
        first = self.texts[index][:1]
        return first.isalpha() or first in ("_", "$") or first >= "\x80"


def with_plain_spaces(raw: str) -> str:
    """Clang takes a no-break space and its like for white space. Each byte becomes a space, so the columns stay."""
    return raw if raw.isascii() else _SPACE_OR_QUOTE.sub(lambda each: " " * len(each[0]) if each[1] else each[0], raw)


def stray_character(raw: str) -> str | None:
    """Names the first that can be no part of a name, as those that a word processor or a web page puts in."""
    for character in raw.encode("latin-1").decode(errors="surrogateescape"):
        category, code = unicodedata.category(character), ord(character)
        if category == "Cs":
            return f"the byte {code & 0xFF:#x} is not UTF-8: save the file in that encoding"
        is_letter = f"_{character}".isidentifier() or character.isalnum() or code > 0xFFFF
        if code > 127 and (category == "Cf" or not is_letter):
            name = unicodedata.name(character, "a control character").lower()
            return f"the character U+{code:04X} ({name}) is not allowed here: delete it, or type it again as ASCII"
    return None


def as_text(raw: str) -> str:
    """Decodes a piece of source that holds one character for each byte."""
    return raw.encode("latin-1").decode(errors="replace")
