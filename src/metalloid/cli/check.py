"""Checks one kernel, or every dispatch of a Python program, and reports what is wrong."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

import metalloid
from metalloid.cli.call import Call, add_call_arguments, claim_saves
from metalloid.cli.common import Status, add_capture_argument, add_options
from metalloid.cli.coverage import add_coverage_arguments
from metalloid.cli.expect import Expectations, add_expect_arguments
from metalloid.cli.output import Presenter, add_output_arguments
from metalloid.cli.script import observe_script
from metalloid.run_options import CHECKER_OPTIONS

_STOPS = ("deadlock", "stack-overflow", "limit-exceeded")
"""An error of these kinds is what a plain run raises."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_arguments(parser)
    add_expect_arguments(parser)
    add_script_arguments(parser)


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("checks").add_argument, CHECKER_OPTIONS)
    add_output_arguments(parser, "check")


def execute(options: argparse.Namespace) -> Status:
    presenter, saves, call = Presenter(options), claim_saves(options), None
    with suppress(metalloid.LimitError), _checking(options, subprocesses=False) as report:  # It becomes a finding.
        call = Call(options, saves)
        with (expected := Expectations(options, call.array_names)).watching(), _reopened(options):
            call.dispatch()
    presenter.present(report)
    if call and not any(
        each.kind in _STOPS and each.severity == "error" for each in report.findings + report.suppressed
    ):
        call.save()
        if expected.report(sys.stdout if presenter.is_plain else sys.stderr):
            return Status.FAILED
    elif saves or options.expect:
        print(
            "error: the kernel did not finish, so no buffer was " + ("saved" if saves else "compared"), file=sys.stderr
        )
        return Status.FAILED
    return Status.CLEAN if report.ok else Status.FAILED


def execute_script(options: argparse.Namespace) -> int:
    with _reopened(options, options.program):
        return observe_script(options, "check", _checking(options, subprocesses=True))


def _reopened(options: argparse.Namespace, program: Sequence[str] = ()) -> AbstractContextManager[None]:
    """The debugger is given the same words, but for those of checks and outputs."""
    from metalloid.check.explain.reopening import reopened_by

    ours = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for add in add_script_arguments, add_expect_arguments, add_capture_argument, add_coverage_arguments:
        add(ours)
    ours.add_argument("--save")
    _, rest = ours.parse_known_args(options.words[: len(options.words) - len(program)])
    return reopened_by([word for word in rest if word != "--"], program)


def _checking(options: argparse.Namespace, subprocesses: bool) -> "AbstractContextManager[metalloid.Report]":
    given = {name: value for name in CHECKER_OPTIONS if (value := getattr(options, name)) is not None}
    return metalloid.checking(**given, subprocesses=subprocesses)
