"""A report as a SARIF 2.1.0 log."""

import json
import os
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from metalloid.check.finding import Finding, Related
from metalloid.check.kinds import KINDS
from metalloid.check.summary import Summary

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_SNIPPET = 1000
# In a message, braces mark placeholders.
_ESCAPES = str.maketrans({"{": "{{", "}": "}}"})


def render_sarif(report: Summary) -> str:
    rules = [{"id": name, "shortDescription": {"text": kind.meaning}} for name, kind in KINDS.items()]
    driver: dict[str, Any] = {"name": "metalloid", "rules": rules}
    with suppress(PackageNotFoundError):
        driver["version"] = version("metalloid")
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in report.findings],
        "properties": {"dispatches": report.dispatches, "sampledDispatches": report.sampled_dispatches},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2, default=int)


def _result(finding: Finding) -> dict[str, Any]:
    lines = finding.message, finding.label, *(f"note: {note}" for note in finding.notes)
    text = "\n".join(filter(None, (*lines, finding.hint and f"help: {finding.hint}")))
    return {
        "ruleId": finding.kind,
        "ruleIndex": list(KINDS).index(finding.kind),
        "level": finding.severity,
        "message": _message(text),
        "locations": [
            _location(finding)
            | ({"logicalLocations": [{"name": finding.kernel, "kind": "function"}]} if finding.kernel else {})
        ],
        "relatedLocations": [
            {"id": number, **_location(place), "message": _message(place.message)}
            for number, place in enumerate(finding.related, 1)
        ],
        "occurrenceCount": max(finding.count, 1),
    }


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_ESCAPES)}


def _location(place: Finding | Related) -> dict[str, Any]:
    if not place.file:
        return {}
    location: dict[str, Any] = {"artifactLocation": {"uri": _uri(place.file)}}
    if place.line > 0:
        location["region"] = {"startLine": place.line} | ({"startColumn": place.column} if place.column > 0 else {})
        if 0 < len(place.source_line) <= _LONGEST_SNIPPET:
            location["contextRegion"] = {"startLine": place.line, "snippet": {"text": place.source_line}}
    return {"physicalLocation": location}


def _uri(file: str) -> str:
    """Relative to the working directory where it can be, since services match it with a repository's files."""
    path, here = Path(os.path.abspath(file)), Path.cwd()  # noqa: PTH100 (it also removes "..")
    return quote(os.fsencode(path.relative_to(here))) if path.is_relative_to(here) else path.as_uri()
