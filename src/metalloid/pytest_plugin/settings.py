"""What the command line and the configuration file ask for."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from metalloid.outputs import Output, Outputs, read_path
from metalloid.run_options import CHECKER_OPTIONS, FORMATS, PROGRAM_OPTIONS, read_count


@dataclass(frozen=True)
class Settings:
    mode: str
    program: dict[str, str | None]
    checking: dict[str, Any]
    """The arguments of `metalloid.checking`."""
    reports: dict[Output, str]
    """Each file to write, with its format."""
    covered: list[Path]
    coverage_reports: dict[Output, str]
    least_coverage: float | None
    captures: Path | None


def read_settings(config: pytest.Config, options: Namespace, outputs: Outputs) -> Settings:
    mode, here = options.metalloid or "run", config.invocation_params.dir

    def value(name: str) -> Any:
        given = getattr(options, f"metalloid_{name}")
        return config.getini(f"metalloid_{name}") or None if given is None else given

    def claim(option: str, names: list[str] | None, formats: dict[str, str]) -> dict[Output, str]:
        paths = dict.fromkeys(here / read_path(name) for name in names or ())
        if odd := next((path.name for path in paths if path.suffix.lower() not in formats), None):
            raise pytest.UsageError(f"{option}: the file's ending chooses the format: {', '.join(formats)}; not {odd}")
        return {outputs.claim(str(path), option, makes_folder=True): formats[path.suffix.lower()] for path in paths}

    for name in CHECKER_OPTIONS:
        if mode != "check" and getattr(options, f"metalloid_{name}"):
            raise pytest.UsageError(f"--metalloid-{name.replace('_', '-')} needs --metalloid=check")
    if mode == "run" and options.metalloid_report:
        raise pytest.UsageError("--metalloid-report needs --metalloid=check or --metalloid=profile")

    checking = {name: value(name) for name in CHECKER_OPTIONS if value(name) is not None}
    for name in checking.keys() & {"checks", "skip"}:
        if isinstance(checking[name], str):  # A configuration file may have a kind on each line.
            checking[name] = ",".join(checking[name].replace(",", " ").split())
    if "sample" in checking:
        checking["sample"] = read_count(str(checking["sample"]))
    if "suppressions" in checking:
        folder = config.inipath.parent if config.inipath and not options.metalloid_suppressions else here
        checking["suppressions"] = folder / read_path(checking["suppressions"])

    least = options.metalloid_cov_fail_under
    if least is not None and not 0 <= least <= 100:
        raise pytest.UsageError(f"--metalloid-cov-fail-under takes a number from 0 to 100, not {least:g}")
    sources = options.metalloid_cov or [""] * bool(options.metalloid_cov_report or least is not None)
    captures = value("capture") or "metalloid-captures"
    return Settings(
        mode,
        {name: value(name) for name in PROGRAM_OPTIONS},
        checking,
        claim("--metalloid-report", options.metalloid_report, FORMATS.get(mode, {})),
        [here / read_path(each) if each else config.rootpath for each in sources],
        claim("--metalloid-cov-report", options.metalloid_cov_report, FORMATS["coverage"]),
        least,
        None if captures == "0" else (here if options.metalloid_capture else config.rootpath) / read_path(captures),
    )
