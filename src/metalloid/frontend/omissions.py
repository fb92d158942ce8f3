"""Leaves out the declarations that need what is not supported, such as ray tracing, so that other kernels still load.

All declarations of a name go together, and so does each that mentions it. No call can then find another overload.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from metalloid.errors import Diagnostic
from metalloid.frontend.outline import Outline, declarations
from metalloid.frontend.tokens import Tokens

_NOT_NAMES = ("decltype", "alignas", "__attribute__", "template", "static_assert", "kernel", "struct", "class")


class Omission(NamedTuple):
    extent: range
    cause: Diagnostic


def omit(tokens: Tokens, outline: Outline, causes: Iterable[tuple[int, Diagnostic]]) -> list[Omission]:
    """Each cause comes with its token. An operator has no name to follow, so it stays unless its parameters must go."""
    texts = tokens.texts
    owners = {index: extent for extent in _declarations(tokens, outline) for index in extent}
    mentions = defaultdict(list)
    for index in owners:
        if texts[index - 1] not in (".", "->"):
            mentions[texts[index]].append(index)
    pending = list(causes)
    omitted: dict[range, Diagnostic] = {}
    for index, cause in pending:
        if (extent := owners.get(index)) is None or extent in omitted:
            continue
        names = list(_declared_names(tokens, extent))
        if "operator" in names and index > tokens.partner.get(extent[-1], extent.stop):
            continue
        omitted[extent] = cause
        if not any(entry.name and entry.function in extent for entry in outline.entries):  # Few kernels are called.
            pending += [(at, cause) for name in names if name != "operator" for at in mentions.pop(name, ())]
    return [Omission(*each) for each in omitted.items()]


def _declarations(tokens: Tokens, outline: Outline) -> Iterator[range]:
    """A class goes on to its semicolon."""
    for scope in outline.scopes:
        extents: list[range] = []
        for extent in declarations(tokens, scope + 1, tokens.partner.get(scope, tokens.end)):
            if extents and len(extent) <= 2 and tokens.texts[extent[-1]] == ";":
                extents[-1] = range(extents[-1].start, extent.stop)
            else:
                extents.append(extent)
        yield from (each for each in extents if not outline.scopes.intersection(tokens.level(each.start, each.stop)))


def _declared_names(tokens: Tokens, extent: range) -> Iterator[str]:
    texts, depth = tokens.texts, 0
    if texts[extent[-1]] == ";" and texts[extent[-1] - 2] == "}" and tokens.is_name(extent[-1] - 1):
        yield texts[extent[-1] - 1]
    for index in tokens.level(extent.start, extent.stop):
        if texts[index] == "operator":
            yield "operator"
            return
        depth += (texts[index] == "<") - (texts[index] == ">")
        if not depth and texts[index] in ("(", "[", "{", "=", ";", ":"):
            name = tokens.before_template_arguments(index - 1 - (texts[index - 1] == "final"))
            if name >= extent.start and tokens.is_name(name) and texts[name] not in _NOT_NAMES:
                yield texts[name]
                return
