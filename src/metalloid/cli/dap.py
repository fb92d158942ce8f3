"""Serves the Debug Adapter Protocol on standard input and output, for an editor."""

import argparse
import os
import sys
from typing import Any, NoReturn

import metalloid
from metalloid.cli import debug
from metalloid.cli.call import Call
from metalloid.cli.common import Status, UsageError, read_size
from metalloid.cli.flags import translate_flags
from metalloid.cli.script import parse_script
from metalloid.outputs import Outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The editor's `launch` request has them."""


def execute(options: argparse.Namespace) -> Status:
    from metalloid.debug.adapter import Adapter

    # Neither a program nor a kernel's log may touch the protocol's streams.
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies, open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        Adapter(requests, replies, lambda request: _launch(request, options.outputs)).serve()
    return Status.CLEAN


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _launch(request: dict[str, Any], outputs: Outputs) -> "tuple[metalloid.Trace, tuple[int, ...] | None]":
    """`args` are those of `metalloid debug`, and `program` goes before them."""
    words = [str(each) for each in (*filter(None, [request.get("program")]), *(request.get("args") or ()))]
    try:
        os.chdir(request.get("cwd") or ".")
        if options := parse_script(["debug", *words], debug.add_script_arguments, _Parser):
            options.outputs = outputs
            trace = debug.trace_program(options)
        else:
            debug.add_arguments(parser := _Parser(add_help=False))
            options = parser.parse_intermixed_args(translate_flags(words), argparse.Namespace(outputs=outputs))
            trace, _ = debug.trace_call(Call(options, {}))
        if (thread := request.get("thread")) is not None:
            return trace, read_size(str(thread).strip("[]()"))
    except (UsageError, OSError, argparse.ArgumentTypeError) as error:
        raise metalloid.Error(str(error)) from None
    finally:
        sys.stdout.flush()
    writers = [origin.thread for element in options.why if (origin := trace.origin(*element))]
    return trace, next(iter([*options.thread, *writers]), None)
