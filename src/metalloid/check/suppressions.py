"""Suppressions files: TOML that accepts findings in sources which cannot be edited.

Users keep these files, so what a key means never changes within a version, and an unknown key is an error: were it
ignored, a rule would accept more than its author meant.
"""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from metalloid.check.finding import Finding, Related, places
from metalloid.check.kinds import KINDS, unknown_kind
from metalloid.errors import Error

VERSION = 1

_MOST_BYTES = 1 << 20
_KEYS: dict[str, tuple[type | tuple[type, ...], str]] = {
    "kind": ((str, list), "a kind of finding, or a list of them"),
    "kernel": (str, "a name in quotes"),
    "file": (str, "a path in quotes"),
    "line": (int, "a line number"),
    "code": (str, "part of a line, in quotes"),
    "reason": (str, "text in quotes"),
}


@dataclass(frozen=True)
class Rule:
    kinds: frozenset[str]
    kernel: str = "*"
    file: str = ""
    line: int = 0
    code: str = ""

    def accepts(self, finding: Finding) -> bool:
        return (
            finding.kind in self.kinds
            and fnmatchcase(finding.kernel, self.kernel)
            and any(map(self._fits, places(finding)))
        )

    def _fits(self, place: Finding | Related) -> bool:
        return (
            (not self.file or _is_file(place.file, self.file))
            and self.line in (0, place.line)
            and _squeezed(self.code) in _squeezed(place.source_line)
        )


def _is_file(path: str, pattern: str) -> bool:
    """A pattern matches the end of the whole path, so that a rule holds in any checkout and from any folder."""
    return PurePosixPath(os.path.abspath(path)).match(pattern)  # noqa: PTH100 (it also removes "..")


def _squeezed(code: str) -> str:
    return "".join(code.split())


def read_rules(path: str | os.PathLike[str]) -> tuple[Rule, ...]:
    import tomllib

    if not isinstance(path, str | os.PathLike):
        raise Error(f"suppressions= takes the path of a file, not {path!r:.80}")
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError(f"a suppressions file has at most {_MOST_BYTES >> 20} MiB")
        return _read_document(tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise Error(f"{path}: byte {error.start} is not UTF-8: save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Error(f"{path} is not valid TOML: {error}") from None
    except ValueError as error:
        raise Error(f"{path}: {error}") from None


def _read_document(document: dict[str, Any]) -> tuple[Rule, ...]:
    version, tables = document.pop("version", None), document.pop("allow", [])
    if type(version) is not int:
        raise ValueError(f"a suppressions file starts with `version = {VERSION}`")
    if version != VERSION:
        raise ValueError(f"it has version {version}, and this release of metalloid reads version {VERSION}")
    if document or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"{next(iter(document), 'allow')!r:.80} is not understood: each rule starts with `[[allow]]`")
    rules = []
    for number, table in enumerate(tables, 1):
        try:
            rules.append(_read_rule(table))
        except ValueError as error:
            raise ValueError(f"rule {number}: {error}") from None
    return tuple(rules)


def _read_rule(table: dict[str, Any]) -> Rule:
    for key, value in table.items():
        if key not in _KEYS:
            raise ValueError(f"there is no key {key!r:.80}; the keys are {', '.join(_KEYS)}")
        types, expected = _KEYS[key]
        if not isinstance(value, types) or (key != "reason" and _is_blank(value)):
            raise ValueError(f"`{key}` takes {expected}, not {value!r:.80}")
    if "kind" not in table:
        raise ValueError('it needs a kind of finding, as in `kind = "data-race"`')
    if "line" in table and "file" not in table:
        raise ValueError("`line` needs `file`")
    kinds = [table["kind"]] if isinstance(table["kind"], str) else list(map(str, table["kind"]))
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(unknown_kind(kind))
    return Rule(frozenset(kinds), **{key: value for key, value in table.items() if key not in ("kind", "reason")})


def _is_blank(value: object) -> bool:
    if isinstance(value, int):
        return isinstance(value, bool) or value < 1
    return not value or (isinstance(value, str) and not value.strip("./ \t\n"))
