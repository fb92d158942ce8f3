"""Runs a program with the drop-ins, in a process of its own, so that however it ends, its report survives."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TextIO

import metalloid
from metalloid.cli.common import Status, UsageError, add_capture_argument, add_options, captured
from metalloid.cli.coverage import add_coverage_arguments, covered
from metalloid.cli.output import Presenter
from metalloid.compat.inheritance import child_variables
from metalloid.run_options import PROGRAM_OPTIONS, no_dispatch, program_variables

PROGRAM_USAGE = "[OPTIONS] (SCRIPT.py | -m MODULE | -- COMMAND) [ARGS ...]"
_KERNEL_FILES = (".metal", ".mtllib", ".metallib", ".air", ".mtldispatch")


def parse_script(
    arguments: list[str],
    add_arguments: Callable[[argparse.ArgumentParser], None],
    kind: type[argparse.ArgumentParser] = argparse.ArgumentParser,
) -> argparse.Namespace | None:
    """Reads `COMMAND [OPTIONS] SCRIPT.py [ARGS]`, or gives None if the arguments name no program."""
    command, *rest = arguments
    before_source = takewhile(lambda pair: not _is_source(*pair), pairwise(arguments))
    start = next((at for at, (_, word) in enumerate(before_source) if word == "--" or _is_python(word)), None)
    if start is None:
        return None
    program = rest[start + (rest[start] == "--") :]
    if program and program[0].lower().endswith(_KERNEL_FILES):
        return None
    parser = kind(f"metalloid {command}", f"%(prog)s {PROGRAM_USAGE}", allow_abbrev=False)
    add_options(parser.add_argument, PROGRAM_OPTIONS)
    add_arguments(parser)
    add_coverage_arguments(parser)
    add_capture_argument(parser)
    options = parser.parse_args(rest[:start])
    options.program = program
    if program in ([], ["-m"]):
        parser.error("-m takes the name of a module" if program else "-- must be followed by a command")
    return options


def _is_source(previous: str, word: str) -> bool:
    return word.lower().endswith(".metal") and "--cov" not in (previous, word.partition("=")[0])


def _is_python(word: str) -> bool:
    """An installed command has no ending, and names Python in its first line."""
    if word == "-m" or word.lower().endswith(".py"):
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
    with covered(options), captured(options):
        return _run(options, output)


def _run(options: argparse.Namespace, output: TextIO | None) -> int:
    import subprocess

    environment = os.environ | child_variables() | program_variables(vars(options))
    command = _command(options.program, environment)
    options.outputs.protect(word.partition("=")[2] or word for word in options.program)
    options.outputs.check()
    sys.stdout.flush()
    with subprocess.Popen(command, stdout=output, env=environment) as process:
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


def _command(program: list[str], environment: dict[str, str]) -> list[str]:
    """For one that is not Python's, the environment gains the compilers and the frameworks."""
    first = program[0]
    if _is_python(first):
        if first != "-m" and not Path(first).is_file():
            raise UsageError(f"cannot read {first}: there is no such file")
        return [sys.executable, *program]
    import shutil

    from metalloid.native.environment import variables

    environment |= variables(environment, program)
    if not shutil.which(first, path=environment["PATH"]):
        cure = f": to run the file of that name, write ./{first}" if shutil.which(f"./{first}") else ""
        raise UsageError(f"there is no command {first}{cure}")
    return program
