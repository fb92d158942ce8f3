"""Line coverage of a program's kernels, beside any mode."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import metalloid
from metalloid.cli.common import UsageError
from metalloid.run_options import FORMATS

_FORMATS = FORMATS["coverage"]


def add_coverage_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("line coverage")
    group.add_argument("--cov", action="append", nargs="?", const=".", metavar="PATH", help="of the .metal files there")
    group.add_argument("--cov-report", action="append", metavar="FILE", help=f"one of {', '.join(_FORMATS)}")


@contextmanager
def covered(options: argparse.Namespace) -> Iterator[None]:
    """The table goes to standard error, since standard output may hold a report in JSON."""
    if not (options.cov or options.cov_report):
        yield
        return
    reports = {}
    for name in options.cov_report or ():
        if Path(name).suffix not in _FORMATS:
            raise UsageError(f"--cov-report {name}: the name must end in one of {', '.join(_FORMATS)}")
        reports[options.outputs.claim(name, "--cov-report")] = _FORMATS[Path(name).suffix]
    with metalloid.covering(options.cov or ".") as coverage:
        yield
    print(coverage.to_text(), file=sys.stderr)
    for output, form in reports.items():
        output.write(f"{getattr(coverage, f'to_{form}')()}\n")
