"""What a report holds at one moment, which is all that its formats need."""

import json
from dataclasses import asdict
from typing import NamedTuple

from metalloid.check.finding import Finding
from metalloid.check.text import painted

JSON_VERSION = 1
"""Within a version, keys may be added, and none changes its meaning."""


class Summary(NamedTuple):
    ok: bool
    dispatches: int
    sampled_dispatches: int
    findings: list[Finding]
    suppressed: list[Finding]

    @property
    def status(self) -> str:
        return "error" if not self.ok else "warning" if self.findings else "clean"

    def to_json(self) -> str:
        lists = {name: [asdict(finding) for finding in getattr(self, name)] for name in ("findings", "suppressed")}
        # Counts may be NumPy's integers.
        return json.dumps({"version": JSON_VERSION, **self._asdict(), **lists}, indent=2, default=int)

    def headline(self, color: bool = False) -> str:
        severities = [finding.severity for finding in self.findings]
        counts = [_counted(severities.count(each), each) for each in ("error", "warning") if each in severities]
        verdict = f"{' and '.join(counts) or 'no findings'} in {_counted(self.dispatches, 'dispatch', 'es')}"
        remarks = [f"{len(self.suppressed)} suppressed"] if self.suppressed else []
        if self.sampled_dispatches:
            remarks.append(f"{self.sampled_dispatches:,} checked only in a sample of threadgroups")
        return painted(self.status, verdict, color) + f" ({'; '.join(remarks)})" * bool(remarks)


def _counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{plural * (count != 1)}"
