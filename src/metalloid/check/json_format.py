"""A report as JSON. Within a version, keys may be added, and none changes its meaning."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metalloid.check.report import Report

VERSION = 1


def render_json(report: "Report") -> str:
    document = {
        "version": VERSION,
        "ok": report.ok,
        "dispatches": report.dispatches,
        "sampled_dispatches": report.sampled_dispatches,
        "findings": [asdict(finding) for finding in report.findings],
        "suppressed": [asdict(finding) for finding in report.suppressed],
    }
    return json.dumps(document, indent=2, default=int)  # Counts may be NumPy's integers.
