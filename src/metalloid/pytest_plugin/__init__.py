"""`pytest --metalloid=check`. Every run of pytest loads this file, so all that is not an option waits to be asked for.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from argparse import Namespace
from itertools import pairwise
from typing import Literal

import pytest

from metalloid.run_options import CHECKER_OPTIONS, PROGRAM_OPTIONS

_MODES = ("run", "check", "profile")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("metalloid", "Metal kernels on this machine")
    group.addoption(
        "--metalloid",
        nargs="?",
        const="check",
        metavar="|".join(_MODES),
        help="install the drop-ins, and run, check or profile each dispatch (alone: check)",
    )
    for name, description in (PROGRAM_OPTIONS | CHECKER_OPTIONS).items():
        group.addoption(f"--metalloid-{name.replace('_', '-')}", **description)
        kind: Literal["bool", "string"] = "bool" if "const" in description else "string"
        parser.addini(f"metalloid_{name}", description["help"], kind)
    group.addoption(
        "--metalloid-report",
        action="append",
        metavar="FILE",
        help="write the findings or the profile to a .txt, .json, .sarif or .html file; may be repeated",
    )
    group.addoption(
        "--metalloid-cov",
        action="append",
        nargs="?",
        const="",
        metavar="PATH",
        help="measure the line coverage of the .metal files there (default: the root folder); may be repeated",
    )
    group.addoption(
        "--metalloid-cov-report",
        action="append",
        metavar="FILE",
        help="write the coverage as LCOV (.lcov, .info), Cobertura (.xml) or text (.txt); may be repeated",
    )
    about = "where a failing test leaves its dispatches (default: metalloid-captures); 0 saves none"
    group.addoption("--metalloid-capture", metavar="FOLDER", help=about)
    parser.addini("metalloid_capture", about)
    group.addoption("--metalloid-cov-fail-under", type=float, metavar="PERCENT", help="fail if the coverage is lower")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """Hosts' kernels are often made as a module is imported, so this is the last moment to install the drop-ins."""
    options = early_config.known_args_namespace
    for at, (option, following) in enumerate(pairwise(args)):
        if option == "--metalloid" and following not in _MODES and not following.startswith("-"):
            args[at] = "--metalloid=check"  # What follows is a test's path.
            options.file_or_dir.append(following)
            options.metalloid = "check" if options.metalloid == following else options.metalloid
    _start_if_asked(early_config, options)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "metalloid(expect=KINDS, allow=KINDS): under --metalloid=check, the test must have findings of the kinds in "
        "`expect`, and may have those in `allow`",
    )
    if not config.pluginmanager.has_plugin("metalloid-run"):  # A conftest file may have loaded us, after that hook.
        _start_if_asked(config, config.option)


def _start_if_asked(config: pytest.Config, options: Namespace) -> None:
    if options.metalloid not in (None, *_MODES):
        raise pytest.UsageError(f"--metalloid: invalid choice: {options.metalloid!r} (choose from {', '.join(_MODES)})")
    names = (*PROGRAM_OPTIONS, *CHECKER_OPTIONS, "report", "capture", "cov", "cov_report", "cov_fail_under")
    if options.metalloid or any(getattr(options, f"metalloid_{name}") is not None for name in names):
        from metalloid.pytest_plugin.run import start

        start(config, options)
