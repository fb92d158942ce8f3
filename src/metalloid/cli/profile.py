"""Counts what one kernel, or every dispatch of a Python program, does, and estimates its time on a target."""

import argparse

import metalloid
from metalloid.cli.call import Call, add_call_arguments, claim_saves
from metalloid.cli.common import Status
from metalloid.cli.output import Presenter, add_output_arguments
from metalloid.cli.script import observe_script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_arguments(parser)
    add_script_arguments(parser)
    group = parser.add_argument_group("comparison, with the same arguments")
    for flag, what in (
        ("kernel", "another kernel of the file"),
        ("file", "that of another file"),
        ("target", "another GPU"),
    ):
        group.add_argument(
            f"--versus-{flag}", action="append", default=[], metavar=flag.upper(), help=f"compare with {what}"
        )


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("profile")
    group.add_argument("--exact", action="store_true", help="look at all addresses, and not only at a sample")
    add_output_arguments(parser, "profile")


def execute(options: argparse.Namespace) -> Status:
    presenter, saves = Presenter(options), claim_saves(options)
    changes = [{key: value} for key in ("kernel", "file", "target") for value in getattr(options, f"versus_{key}")]
    calls = [Call(options, saves), *(Call(argparse.Namespace(**vars(options) | change), {}) for change in changes)]
    profiles, status = [], Status.CLEAN
    for call in calls:
        with metalloid.profiling(exact=options.exact) as profile:
            status = max(status, call.dispatch())
        profiles.append(profile)
    calls[0].save()
    presenter.present(metalloid.compare(*profiles) if changes else profiles[0])
    return status


def execute_script(options: argparse.Namespace) -> int:
    return observe_script(options, "profile", metalloid.profiling(exact=options.exact, subprocesses=True))
