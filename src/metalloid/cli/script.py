"""Runs a Python program as `python` would: in a process of its own, so that however it ends, its report survives."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from metalloid.cli.common import UsageError


def parse_script(
    arguments: list[str], add_options: Callable[[argparse.ArgumentParser], None]
) -> argparse.Namespace | None:
    """Reads `COMMAND [OPTIONS] SCRIPT.py [ARGS]`, or gives None if the arguments name no program."""
    command, *rest = arguments
    start = next((at for at, word in enumerate(rest) if word == "-m" or word.endswith((".py", ".metal"))), None)
    if start is None or rest[start].endswith(".metal"):
        return None
    usage = "%(prog)s [OPTIONS] (SCRIPT.py | -m MODULE) [ARGS ...]"
    parser = argparse.ArgumentParser(f"metalloid {command}", usage, allow_abbrev=False)
    add_options(parser)
    options = parser.parse_args(rest[:start])
    options.program = rest[start:]
    if options.program == ["-m"]:
        parser.error("-m takes the name of a module")
    return options


def run_script(options: argparse.Namespace, output: TextIO | None = None) -> int:
    """Its exit status, as a shell would give it. `output` takes the place of its standard output."""
    import subprocess

    script = options.program[0]
    if script != "-m" and not Path(script).is_file():
        raise UsageError(f"cannot read {script}: there is no such file")
    sys.stdout.flush()
    with subprocess.Popen([sys.executable, *options.program], stdout=output) as process:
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
