"""What the commands share: exit statuses, and the options that choose and specialise a kernel."""

import argparse
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from enum import IntEnum
from typing import Any

import metalloid
from metalloid.outputs import read_path
from metalloid.run_options import GPU_OPTIONS
from metalloid.wording import table


class Status(IntEnum):
    CLEAN = 0
    FAILED = 1
    WRONG_CALL = 2


class UsageError(Exception):
    """The command line asks for something that cannot be done."""


def add_options(add_argument: Callable[..., object], options: Mapping[str, dict[str, Any]]) -> None:
    for name, description in options.items():
        add_argument(f"--{name.replace('_', '-')}", **description)


def add_kernel_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--constant", action="append", default=[], metavar="NAME=VALUE", help="a function constant, by name or index"
    )
    add_options(parser.add_argument, GPU_OPTIONS)


def add_capture_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--capture", metavar="FOLDER", help="save each dispatch there, to be run again anywhere")


def captured(options: argparse.Namespace) -> AbstractContextManager[object]:
    return metalloid.capturing(read_path(options.capture)) if options.capture else nullcontext()


def make_kernel(library: metalloid.Library, name: str, options: argparse.Namespace, **more: Any) -> metalloid.Kernel:
    return library.kernel(name, read_constants(options), target=options.target, device=options.device, **more)


def read_constants(options: argparse.Namespace) -> dict[str | int, Any]:
    pairs = read_assignments("--constant", options.constant)
    return {key: read_literal(text, f"--constant {key}") for key, text in pairs.items()}


def read_assignments(flag: str, assignments: Iterable[str]) -> dict[str | int, str]:
    """`NAME=VALUE` items, where a name that is a number is an index."""
    values: dict[str | int, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (name and equals and value):
            raise UsageError(f"{flag} takes NAME=VALUE, not {assignment!r}")
        key = int(name) if re.fullmatch(r"[0-9]{1,9}", name) else name
        if key in values:
            raise UsageError(f"{flag} {name} is given twice")
        values[key] = value
    return values


def read_size(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,20}(\s*[,x]\s*[0-9]{1,20}){0,2}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not one to three whole numbers, such as 1024 or 8,8")
    return tuple(map(int, re.split("[,x]", text)))


def read_literal(text: str, subject: str) -> Any:
    """A number, numbers between commas, or JSON."""
    with suppress(ValueError):
        items = [_read_number(item.strip()) for item in text.split(",")]
        return items if len(items) > 1 else items[0]
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = f"is not valid JSON: {error}" if text.lstrip()[:1] in "[{" else "is not a number, true, false or JSON"
        raise UsageError(f"{subject}: {text!r:.80} {problem}") from None


def _read_number(text: str) -> int | float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for base in 10, 0:
        with suppress(ValueError):
            return int(text, base)
    return float(text)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    for line in table(rows, to_left=range(max(map(len, rows), default=0))):
        print(line)
