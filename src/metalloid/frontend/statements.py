"""Finds the statements of a source and puts a call before each, which coverage counts.

It works on tokens, because Clang emits nothing for a template that is never instantiated, a function that is never
called or a branch that a constant rules out, and those are the lines that coverage must show.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from metalloid.frontend import Options, preprocess
from metalloid.frontend.outline import Outline
from metalloid.frontend.roles import COORDINATES, COUNTS
from metalloid.frontend.source_map import split_lines
from metalloid.frontend.tokens import Tokens, as_text
from metalloid.frontend.unit import Stretch, Unit
from metalloid.ir.marks import MARKER, NO_MARKS, Line, Marks

# Being constexpr, it may stand in functions that the compiler evaluates.
_DEFINITION = f"constexpr void {MARKER}(unsigned) {{}} "
_LOOP_HINT = re.compile(r"^#pragma\s+nounroll", re.MULTILINE)
_COMMENT_OR_DIRECTIVE = re.compile(r'("(?:\\.|[^"\\\n])*")|//.*|(?s:/\*.*?\*/)|^[ \t]*#(?:.*\\\n)*.*', re.MULTILINE)
_CLASS_KEYS = frozenset({"struct", "class", "union", "enum"})
_NOT_FUNCTIONS = frozenset({"__attribute__", "decltype", "noexcept", "alignas"})
_HEADED = frozenset({"if", "for", "while", "switch"})
_POSITIONS = COORDINATES | COUNTS
_DO_NOTHING = frozenset({";", "using", "typedef", "static_assert", "struct", "class", "union", "enum"})


def mark_statements(unit: Unit, earlier: Marks = NO_MARKS) -> tuple[Unit, Marks]:
    """The marks go on from the `earlier` ones of linked sources. Raises SourceError if the brackets do not match."""
    marker = _Marker(unit, earlier)
    pieces, done = [_DEFINITION], 0
    for offset, text in sorted(marker.insertions, key=lambda insertion: insertion[0]):
        pieces += unit.text[done:offset], text
        done = offset
    # A call would come between such a hint and its loop.
    text = _LOOP_HINT.sub("", "".join([*pieces, unit.text[done:]]))
    digest = hashlib.sha256(f"marked {len(earlier.lines)} {unit.digest}".encode()).hexdigest()
    marks = Marks(tuple(marker.lines), tuple(marker.functions), (*earlier.kernels, *marker.kernels()))
    return replace(unit, text=text, digest=digest), marks


def without_directives(source: bytes, path: str) -> Unit:
    """The best guess at a source that cannot be preprocessed."""
    original = source.decode("latin-1")
    text = "\n".join(split_lines(original))
    text = _COMMENT_OR_DIRECTIVE.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    blank = preprocess(b"", path, Options())
    return replace(blank, text=text, stretches=(Stretch(1, path, 1),), sources={path: original})


class _Marker:
    def __init__(self, unit: Unit, earlier: Marks) -> None:
        self._unit = unit
        self._tokens = tokens = Tokens(unit.text)
        self._texts = tokens.texts
        tokens.pair_brackets()
        self._outline = Outline(tokens)
        self._kernel_bodies = {entry.body for entry in self._outline.entries}
        self._line_ends = [match.start() for match in re.finditer("\n", unit.text)]
        self._first_lines = [stretch.first_line for stretch in unit.stretches]
        self.lines = list(earlier.lines)
        self.functions = list(earlier.functions)
        self.insertions: list[tuple[int, str]] = []
        if self._is_bare_body():
            self._statements(0, tokens.end)
        else:
            self._search(0, tokens.end, is_local=False)

    def kernels(self) -> Iterator[tuple[str, Line]]:
        return ((entry.name, self._line(entry.function)) for entry in self._outline.entries if entry.name)

    def _is_bare_body(self) -> bool:
        """A file that holds only the inside of a kernel, as MLX takes it, can be measured though it cannot compile."""
        texts, outermost = self._texts, self._tokens.level(0, self._tokens.end)
        return not self._outline.entries and any(
            texts[index] in _HEADED or (texts[index] in _POSITIONS and texts[index + 1] in (".", ";"))
            for index in outermost
        )

    def _search(self, start: int, end: int, is_local: bool) -> None:
        """Looks for the bodies of functions and lambdas among declarations, or in an expression."""
        tokens, texts = self._tokens, self._texts
        head: list[int] = []
        for index in tokens.level(start, end):
            if texts[index] == "{" and self._is_body(head, index):
                if not any(index in extent for extent in self._outline.graphics):
                    self._function(None if is_local else self._name(head), index)
            elif index in tokens.partner:
                self._search(index + 1, tokens.partner[index], is_local)
            head.append(index)
            if texts[index] == ";" or (texts[index] == "{" and texts[tokens.after(index)] not in (",", "{")):
                head = []

    def _is_body(self, head: list[int], brace: int) -> bool:
        if brace in self._kernel_bodies:
            return True
        return brace not in self._outline.scopes and self._has_statements(brace) and not self._is_class(head)

    def _has_statements(self, brace: int) -> bool:
        """Unlike a list of initialisers."""
        texts, inside = self._texts, self._tokens.level(brace + 1, self._tokens.partner[brace])
        return any(
            texts[index] == ";" or texts[index] in _HEADED or (texts[index] == "{" and self._is_block(index))
            for index in inside
        )

    def _is_block(self, brace: int) -> bool:
        return self._texts[brace - 1] in ("{", "}") and self._has_statements(brace)

    def _is_class(self, head: list[int]) -> bool:
        texts = self._texts
        # After these two, the word names a parameter of a template.
        keys = [at for at, each in enumerate(head) if texts[each] in _CLASS_KEYS and texts[each - 1] not in ("<", ",")]
        return bool(keys) and self._parameters(head[keys[-1] :]) is None

    def _parameters(self, head: list[int]) -> int | None:
        texts, depth = self._texts, 0
        for index in head:
            if texts[index] == "operator":
                return index + 1
            depth += (texts[index] == "<") - (texts[index] == ">")
            if texts[index] == "(" and depth <= 0 and texts[index - 1] not in _NOT_FUNCTIONS:
                return index
        return None

    def _name(self, head: list[int]) -> int | None:
        parameters = self._parameters(head)
        name = None if parameters is None else self._tokens.before_template_arguments(parameters - 1)
        return name if name is not None and self._tokens.is_name(name) else None

    def _function(self, name: int | None, brace: int) -> None:
        if name is not None and (number := self._mark(brace + 1, name)) is not None:
            self.functions.append((as_text(self._texts[name]), number))
        self._statement(brace)

    def _statements(self, start: int, end: int) -> None:
        while start < end:
            start = self._statement(start)

    def _statement(self, start: int) -> int:
        """Marks one, and gives the token after it."""
        tokens, texts = self._tokens, self._texts
        start = index = self._after_labels(start)
        while tokens.is_attribute(index) or texts[index] == "__attribute__":
            index = tokens.after(index if texts[index] == "[" else index + 1)
        if texts[index] == "{":
            self._statements(index + 1, tokens.partner[index])
            return tokens.after(index)
        if texts[index] not in _DO_NOTHING and texts[index] != "}":
            self._mark(start, index)
        if texts[index] == "do":
            return self._expression(self._branch(index + 1))
        return self._headed(index) if texts[index] in _HEADED else self._expression(index)

    def _headed(self, keyword: int) -> int:
        """A chain of `else if` may be longer than Python's stack is deep."""
        tokens, texts = self._tokens, self._texts
        chained = 0
        while True:
            condition = keyword + 1 + (texts[keyword + 1] == "constexpr")
            self._search(condition + 1, tokens.after(condition) - 1, is_local=True)
            end = self._branch(tokens.after(condition))
            if texts[keyword] != "if" or texts[end] != "else":
                break
            if texts[end + 1] != "if":
                end = self._branch(end + 1)
                break
            keyword, chained = end + 1, chained + 1
            self._insert(keyword, "{ ")
            self._mark(keyword, keyword)
        self._close(end, chained)
        return end

    def _branch(self, start: int) -> int:
        """A statement that another one governs, which needs braces once it has a call before it."""
        if self._texts[start] == "{":
            return self._statement(start)
        self._insert(start, "{ ")
        end = self._statement(start)
        self._close(end, 1)
        return end

    def _expression(self, start: int) -> int:
        """Or a declaration: all up to the semicolon."""
        end = start
        while self._texts[end] not in (";", "}", ""):
            end = self._tokens.after(end)
        self._search(start, end, is_local=True)
        return end + (self._texts[end] == ";")

    def _after_labels(self, index: int) -> int:
        tokens, texts = self._tokens, self._texts
        while texts[index] == "case" or (tokens.is_name(index) and texts[index + 1] == ":"):
            colons = 1
            while colons and texts[index] not in (";", "}", ""):
                colons += (texts[index] == "?") - (texts[index] == ":")
                index = tokens.after(index)
        return index

    def _mark(self, before: int, subject: int) -> int | None:
        line = self._line(subject)
        if line.file not in self._unit.sources:  # It is one of our own headers.
            return None
        self._insert(before, f"::{MARKER}({len(self.lines)}); ")
        self.lines.append(line)
        return len(self.lines) - 1

    def _insert(self, before: int, text: str) -> None:
        self.insertions.append((self._tokens.starts[before], f" {text}"))

    def _close(self, end: int, braces: int) -> None:
        self.insertions.append((self._tokens.starts[end - 1] + len(self._texts[end - 1]), "}" * braces))

    def _line(self, token: int) -> Line:
        number = 1 + bisect_right(self._line_ends, self._tokens.starts[token])
        stretch = self._unit.stretches[max(bisect_right(self._first_lines, number) - 1, 0)]
        return Line(stretch.file, stretch.file_line + number - stretch.first_line)
