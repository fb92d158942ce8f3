"""A report as JSON. Within a version, keys may be added, and none changes its meaning."""

import json
from dataclasses import asdict

from metalloid.check.summary import Summary

VERSION = 1


def render_json(report: Summary) -> str:
    document = {
        "version": VERSION,
        **report._asdict(),
        "findings": [asdict(finding) for finding in report.findings],
        "suppressed": [asdict(finding) for finding in report.suppressed],
    }
    return json.dumps(document, indent=2, default=int)  # Counts may be NumPy's integers.
