"""Runs a Python program with the drop-ins, in a process of its own, so that however it ends, its report survives."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import takewhile
from pathlib import Path
from typing import TextIO

import metalloid
from metalloid.cli.common import Status, UsageError, add_options
from metalloid.cli.output import Presenter
from metalloid.compat.inheritance import child_variables
from metalloid.run_options import PROGRAM_OPTIONS, no_dispatch, program_variables


def parse_script(
    arguments: list[str], add_arguments: Callable[[argparse.ArgumentParser], None]
) -> argparse.Namespace | None:
    """Reads `COMMAND [OPTIONS] SCRIPT.py [ARGS]`, or gives None if the arguments name no program."""
    command, *rest = arguments
    before_source = takewhile(lambda word: not word.lower().endswith(".metal"), rest)
    start = next((at for at, word in enumerate(before_source) if word == "-m" or _is_program(word)), None)
    if start is None:
        return None
    usage = "%(prog)s [OPTIONS] (SCRIPT.py | -m MODULE) [ARGS ...]"
    parser = argparse.ArgumentParser(f"metalloid {command}", usage, allow_abbrev=False)
    add_options(parser.add_argument, PROGRAM_OPTIONS)
    add_arguments(parser)
    options = parser.parse_args([word for word in rest[:start] if word != "--"])
    options.program = rest[start:]
    if options.program == ["-m"]:
        parser.error("-m takes the name of a module")
    return options


def _is_program(word: str) -> bool:
    """An installed command has no ending, and names Python in its first line."""
    if word.lower().endswith(".py"):
        return True
    with suppress(OSError, ValueError):
        if Path(word).is_file():  # Looking into a pipe would take its bytes.
            with Path(word).open("rb") as file:
                return re.match(rb"#!.*python", file.readline(1024)) is not None
    return False


def observe_script(
    options: argparse.Namespace, mode: str, block: "AbstractContextManager[metalloid.Report | metalloid.Profile]"
) -> int:
    """Runs the program inside the block, and presents what that has gathered."""
    presenter = Presenter(options)
    with block as result:
        status = run_script(options, presenter.program_stream)
    if result.dispatches or not presenter.is_plain:
        presenter.present(result)
    if not result.dispatches:
        print(f"error: {no_dispatch('the program', mode)}", file=sys.stderr)
    if status:
        print(f"error: the program ended with status {status}", file=sys.stderr)
    return status if result.dispatches and getattr(result, "ok", True) else Status.FAILED


def run_script(options: argparse.Namespace, output: TextIO | None = None) -> int:
    """Its exit status, as a shell would give it. `output` takes the place of its standard output."""
    import subprocess

    script = options.program[0]
    if script != "-m" and not Path(script).is_file():
        raise UsageError(f"cannot read {script}: there is no such file")
    environment = os.environ | child_variables() | program_variables(vars(options))
    options.outputs.protect(word.partition("=")[2] or word for word in options.program)
    options.outputs.check()
    sys.stdout.flush()
    with subprocess.Popen([sys.executable, *options.program], stdout=output, env=environment) as process:
        # A terminal sends Ctrl-C to the program as well, which decides what that means.
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
        }
        try:
            status = process.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status
