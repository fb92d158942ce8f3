"""Makes faulty kernels from correct ones, with one small change each."""

import re
from typing import NamedTuple

_NUMBER = r"-?(?:[\d.]+[fu]?|INFINITY|FLT_MAX)"
_CONSTANT = rf"{_NUMBER}|\w+\({_NUMBER}\)|\{{[^}}]*\}}"
_LOOSER = {" < ": " <= ", " <= ": " <= 1 + ", " > ": " >= ", " >= ": " > ", " - 1)": ")"}
_BARRIER = re.compile(r"\b(?:\w+group_barrier|\w+\.fence)\(.*\);")
_DECLARATION = re.compile(r" *(?!const|for|if|return)\w+ +\w")
_INITIALISER = re.compile(rf" += (?:{_CONSTANT})(?=[,;])")
_BOUND = re.compile(r" [<>]=? | - 1\)(?=;)")
_OWN_MEMORY = re.compile(r"\bthreadgroup +(?:const )?\w+[ *]+(\w+)|^ +\w+ (\w+)\[[^\]]*\];", re.MULTILINE)


class Mutant(NamedTuple):
    name: str
    """The line, the kind of change, and a count where a line has several."""
    source: str


def mutants(source, first=1, last=None):
    """Drops each barrier, loosens each bound and skips each initialisation, in these lines."""
    lines = source.split("\n")
    body = lines[first - 1 : last]
    memories = "|".join(shared or local for shared, local in _OWN_MEMORY.findall("\n".join(body))) or "$^"
    place = rf"\b(?:{memories})(?:\[[^=]*\])?|\*(?:\(threadgroup[^()]*\))?\((?:{memories}) [^=]*\)"
    store = re.compile(rf"(?:{place}) = [^;]*;|atomic_store_explicit\(&(?:{memories})\b.*;")
    for number, line in enumerate(body, first):
        code = line.partition("//")[0]
        changes = [("barrier", match.span(), ";") for match in _BARRIER.finditer(code)]
        changes += [("bound", match.span(), _LOOSER[match[0]]) for match in _BOUND.finditer(code)]
        if _DECLARATION.match(code):
            changes += [("init", match.span(), "") for match in _INITIALISER.finditer(code)]
        if not re.match(r" *threadgroup ", code):
            changes += [("init", match.span(), ";") for match in store.finditer(code)]
        kinds = [kind for kind, _, _ in changes]
        for index, (kind, (start, end), text) in enumerate(changes):
            count = str(kinds[: index + 1].count(kind)) * (kinds.count(kind) > 1)
            changed = [*lines[: number - 1], line[:start] + text + line[end:], *lines[number:]]
            yield Mutant(f"{number}-{kind}{count}", "\n".join(changed))
