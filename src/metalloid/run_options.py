"""The options of a run of a whole program, which the command and the pytest plug-in both take.

Every run of pytest imports this file, so it imports nothing that takes time.
"""

import os
from collections.abc import Mapping
from typing import Any

import metalloid


def read_count(text: str) -> int | str:
    """What is no number is left for the checker to refuse, in its own words."""
    return int(text) if text.isdecimal() else text


GPU_OPTIONS: dict[str, dict[str, Any]] = {
    "target": {"metavar": "GPU", "help": "the GPU that kernels behave as, unless a program names one (default: m1)"},
    "device": {"help": "where kernels run, unless a program says (default: cpu)"},
}
PROGRAM_OPTIONS = GPU_OPTIONS | {
    "as_mac": {
        "metavar": "PACKAGE,...",
        "help": "the installed packages that are told of a Mac; 0 tells no code at all",
    }
}
"""Each reaches the program as a variable, such as METALLOID_AS_MAC."""
CHECKER_OPTIONS: dict[str, dict[str, Any]] = {
    "checks": {"action": "append", "metavar": "KIND,...", "help": "look only for these kinds of finding"},
    "skip": {"action": "append", "metavar": "KIND,...", "help": "do not look for these kinds of finding"},
    "warnings_as_errors": {"action": "store_const", "const": True, "help": "let warnings count as errors"},
    "thorough": {"action": "store_const", "const": True, "help": "add the checks that cost further runs"},
    "sample": {"type": read_count, "metavar": "N", "help": "check at most N threadgroups of each dispatch"},
    "suppressions": {"metavar": "FILE", "help": "accept the findings that this TOML file describes"},
}
"""Each is a keyword of `metalloid.checking`, described as argparse takes it."""
FORMATS = {
    "check": {".txt": "text", ".json": "json", ".sarif": "sarif", ".html": "html"},
    "profile": {".txt": "text", ".json": "json", ".html": "html"},
    "debug": {".txt": "text", ".json": "json", ".html": "html"},
    "coverage": {".lcov": "lcov", ".info": "lcov", ".xml": "cobertura", ".txt": "text"},
}
"""By a file's ending. The result of such a run has a method `to_FORMAT` for each."""


def program_variables(options: Mapping[str, Any]) -> dict[str, str]:
    """A wrong name is refused now, because a program may take the error for a missing GPU, and skip its work."""
    target, device = options["target"], options["device"]
    metalloid.find_target(target)
    if (device or os.environ.get("METALLOID_DEVICE") or "cpu") != "cpu":
        metalloid.compile("kernel void probe() {}").kernel("probe", device=device, target=target)
    return {f"METALLOID_{name.upper()}": options[name] for name in PROGRAM_OPTIONS if options[name]}


def no_dispatch(program: str, mode: str) -> str:
    return f"{program} dispatched no kernel, so nothing was {mode.removesuffix('e')}ed"
