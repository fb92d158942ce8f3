"""Runs all the tests on real kernels, plain and checked, and counts what they dispatch."""

import os
from collections import defaultdict
from pathlib import Path

import pytest
from tqdm import tqdm

from tests.real.corpus.table import print_table

SOURCES = {
    "test_older_release.py": "llama-cpp-python 0.3.16",
    "llama_cpp": "llama-cpp-python 0.3.38",
    "mlx_metal": "mlx-metal 0.32.5",
    "pytorch": "torch 2.13.0",
}


class Tally:
    """A plug-in for pytest."""

    def __init__(self):
        self.failures = {}
        self.skips = set()
        self.runs = defaultdict(list)
        self.logits = []

    def pytest_collectreport(self, report):
        self._note(report)

    def pytest_collection_finish(self, session):
        self.bar = tqdm(desc="running", total=len(session.items), unit=" cases")

    def pytest_runtest_logreport(self, report):
        self._note(report)
        if report.when == "teardown":
            self.bar.update()
            self.logits += [value for key, value in report.user_properties if key == "logits"]
            run = dict(report.user_properties).get("run")
            source = next((title for part, title in SOURCES.items() if part in report.fspath), None)
            if source and run and run["kernels"]:
                self.runs[source].append(run | {"agrees": report.nodeid not in self.failures})

    def pytest_sessionfinish(self):
        self.bar.close()

    def _note(self, report):
        if report.failed:
            self.failures[report.nodeid] = report.longreprtext
        elif report.skipped:
            self.skips.add(report.longrepr[2])


def main(match):
    """Returns the failures."""
    tally = Tally()
    os.environ["METALLOID_TEST_CHECKED"] = "1"
    options = ["-m", "exhaustive or not exhaustive", "-k", match, "-p", "no:terminal"]
    status = pytest.main([str(Path(__file__).parents[1]), *options], plugins=[tally])

    header = ("source", "kernels run", "cases", "agree, plain", "agree, checked", "causes of findings")
    print_table(header, [_summary(source, runs) for source, runs in sorted(tally.runs.items())])
    if tally.logits:
        print_table(
            ("weights", "largest error of a logit", "of `transformers` in half", "same top token"), tally.logits
        )
    print(*sorted(tally.skips), sep="\n", end="\n" * bool(tally.skips))
    failures = [f"{name}\n{text}" for name, text in tally.failures.items()]
    return failures or [f"pytest: {status.name}"] * (status not in (status.OK, status.NO_TESTS_COLLECTED))


def _summary(source, runs):
    kernels, findings = ({each for run in runs for each in run[key]} for key in ("kernels", "findings"))
    plain, checked = ([run["agrees"] for run in runs if run["checked"] == flag] for flag in (False, True))
    return source, len(kernels), len(plain), sum(plain), sum(checked), len(findings)
