"""The `metalloid` command. It uses only the public API."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

import metalloid
from metalloid.cli import compile as compile_command
from metalloid.cli import info, run
from metalloid.cli.common import Status, UsageError
from metalloid.cli.flags import translate_flags


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = _parse(sys.argv[1:] if arguments is None else list(arguments))
        status: Status = options.execute(options)
        sys.stdout.flush()
        return status
    except metalloid.CompileError as error:
        return _fail(str(error), Status.WRONG_CALL)
    except metalloid.KernelError as error:
        return _fail(f"error: {error}", Status.FAILED)
    except (metalloid.Error, UsageError) as error:
        return _fail(f"error: {error}", Status.WRONG_CALL)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it ends.
        return 128 + signal.SIGPIPE
    except (OSError, MemoryError) as error:
        return _fail(f"error: {error}", Status.WRONG_CALL)
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="metalloid",
        description="Runs Apple Metal compute kernels on any machine.",
        epilog="Exit status: 0 clean, 1 the kernel failed, 2 a wrong call or a source that does not compile.",
    )
    parser.add_argument("--version", action="version", version=f"metalloid {metalloid.__version__}")
    choice = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {}
    for name, module in ("run", run), ("compile", compile_command), ("info", info):
        commands[name] = choice.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        commands[name].set_defaults(execute=module.execute)
        module.add_arguments(commands[name])
    if not arguments or arguments[0] not in commands:
        return parser.parse_args(arguments)
    # Only a command's own parser can take options between its files.
    return commands[arguments[0]].parse_intermixed_args(translate_flags(arguments[1:]))


def _fail(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
