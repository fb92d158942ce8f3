"""The C++ that Clang is given, and the way from its positions back to the tokens."""

from bisect import bisect_right
from itertools import accumulate, chain
from typing import NamedTuple

from metalloid.frontend.clang import Position
from metalloid.frontend.tokens import Tokens


class Draft:
    """Every token has a spelling, which starts as its own text. What is inserted joins a neighbour's spelling."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.gaps = tokens.gaps.copy()
        self.spellings = tokens.texts.copy()

    def copy(self) -> "Draft":
        twin = Draft(self.tokens)
        twin.gaps, twin.spellings = self.gaps.copy(), self.spellings.copy()
        return twin

    def replace(self, token: int, spelling: str) -> None:
        self.spellings[token] = spelling

    def prepend(self, token: int, text: str) -> None:
        self.spellings[token] = text + self.spellings[token]

    def append(self, token: int, text: str) -> None:
        self.spellings[token] += text

    def erase(self, start: int, end: int, replacement: str = " ") -> None:
        self.spellings[start:end] = [replacement] + [""] * (end - start - 1)
        self.gaps[start + 1 : end] = [""] * (end - start - 1)


class Repair(NamedTuple):
    """A change to the spelling of one token."""

    token: int
    before: str = ""
    after: str = ""
    spelling: str | None = None

    def apply(self, draft: Draft) -> None:
        spelling = draft.spellings[self.token] if self.spelling is None else self.spelling
        draft.replace(self.token, self.before + spelling + self.after)


class Rendering:
    def __init__(self, draft: Draft, preamble: str = "") -> None:
        self._tokens = draft.tokens
        self._spellings = draft.spellings
        parts = [preamble, *chain.from_iterable(zip(draft.gaps, draft.spellings, strict=True))]
        self.text = "".join(parts)
        self._starts = list(accumulate(map(len, parts)))[1::2]
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def token(self, position: Position) -> int:
        """The token at a position, or the last one before it. Column 0 stands for the first token of the line."""
        return self._locate(position)[0]

    def last_token(self, end: Position) -> int:
        """The token that ends just before a position."""
        return self.token((end[0], end[1] - 1))

    def offset(self, position: Position) -> int:
        """Where a position lies in the preprocessed text."""
        token, within = self._locate(position)
        is_past = within >= len(self._spellings[token])
        return self._tokens.starts[token] + (len(self._tokens.texts[token]) if is_past else 0)

    def _locate(self, position: Position) -> tuple[int, int]:
        line, column = position
        offset = self._line_starts[min(max(line, 1), len(self._line_starts)) - 1]
        if column:
            offset += column - 1
        else:
            while self.text[offset : offset + 1] in (" ", "\t"):
                offset += 1
        token = max(min(bisect_right(self._starts, offset), self._tokens.end) - 1, 0)
        while token and not self._spellings[token]:
            token -= 1
        return token, offset - self._starts[token]
