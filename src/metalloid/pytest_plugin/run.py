"""One run of pytest with the drop-ins: sets it up, and tells what came of it.

Under pytest-xdist the workers are child processes, so the profile and the coverage gather their dispatches as they do
any child's. Only findings travel by pytest's own reports, since each belongs to a test.
"""

import os
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import pytest

import metalloid
from metalloid import compat
from metalloid.compat.inheritance import HOSTS_VARIABLE
from metalloid.outputs import Output, Outputs
from metalloid.pytest_plugin.captures import Captures
from metalloid.pytest_plugin.checks import Checks
from metalloid.pytest_plugin.settings import Settings, read_settings
from metalloid.pytest_plugin.silence import Silence
from metalloid.run_options import no_dispatch, program_variables

_RUNS_NO_TEST = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test", "cacheshow")


def start(config: pytest.Config, options: Namespace) -> None:
    outputs = Outputs()
    config.add_cleanup(outputs.close)
    environment = outputs.enter_context(pytest.MonkeyPatch.context())
    try:
        settings = read_settings(config, options, outputs)
        for name, value in program_variables(settings.program).items():
            environment.setenv(name, value)
        if HOSTS_VARIABLE not in os.environ:  # Otherwise they were installed before.
            config.add_cleanup(compat.uninstall)
        compat.install()
        config.pluginmanager.register(Run(config, settings), "metalloid-run")
        outputs.protect(filter(None, [config.inipath, getattr(options, "xmlpath", None)]))
        outputs.check()
    except metalloid.Error as error:
        raise pytest.UsageError(f"metalloid: {error}") from None


class Run:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._settings = settings
        self._gpu = f"as {metalloid.find_target(None).name} on {os.environ.get('METALLOID_DEVICE') or 'cpu'}"
        self._blocks = ExitStack()
        self._checks: Checks | None = None
        self._profile: metalloid.Profile | None = None
        self._coverage: metalloid.Coverage | None = None
        self._sections: dict[str, str] = {}
        self._remarks: list[str] = []
        self._failures: list[str] = []
        self._silence = Silence(config)
        config.pluginmanager.register(self._silence, "metalloid-silence")
        config.add_cleanup(self._blocks.close)
        if settings.mode == "check":
            self._checks = Checks(config, settings.checking)
            config.pluginmanager.register(self._checks, "metalloid-checks")
        elif settings.mode == "profile":
            self._profile = self._blocks.enter_context(metalloid.profiling(subprocesses=True))
        if settings.captures:
            config.pluginmanager.register(Captures(config, settings.captures), "metalloid-captures")
        if settings.covered:
            self._coverage = self._blocks.enter_context(metalloid.covering(settings.covered))

    def pytest_configure(self, config: pytest.Config) -> None:
        if hasattr(config, "workerinput"):
            self._blocks.close()

    def pytest_report_header(self) -> str:
        return f"metalloid: {self._settings.mode}, {self._gpu}"

    @pytest.hookimpl(trylast=True)  # after the last fixtures' teardown
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        if hasattr(config, "workerinput"):
            return
        self._blocks.close()
        if any(config.getoption(name, False) for name in _RUNS_NO_TEST):
            return
        if untested := self._silence.summary():
            self._sections["metalloid: not tested"] = untested
        if self._checks:
            self._sections["metalloid check"] = self._checks.summary()
            self._failures += self._checks.failures()
            self._finish(self._checks.report)
        if self._profile is not None:
            self._sections["metalloid profile"] = self._profile.to_text() if self._profile.dispatches else ""
            self._finish(self._profile)
        if self._coverage is not None:
            self._finish_coverage(self._coverage)
        if self._failures and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for title, text in self._sections.items():
            terminalreporter.section(title)
            terminalreporter.write(text and f"{text}\n")
        for remark in self._remarks:
            terminalreporter.line(remark)
        for failure in self._failures:
            terminalreporter.line(f"FAILED: {failure}", red=True, bold=True)

    def _finish(self, result: "metalloid.Report | metalloid.Profile") -> None:
        if not result.dispatches:
            self._failures.append(no_dispatch("the tests", self._settings.mode))
        self._save(result, self._settings.reports)

    def _finish_coverage(self, coverage: "metalloid.Coverage") -> None:
        self._sections["metalloid coverage"] = coverage.to_text()
        self._save(coverage, self._settings.coverage_reports)
        least = self._settings.least_coverage
        if least is not None and coverage.percent < least:
            self._failures.append(
                f"{int(coverage.percent * 10) / 10}% of the lines were reached, and {least:g}% must be"
            )

    def _save(self, result: Any, formats: dict[Output, str]) -> None:
        for output, format in formats.items():
            try:
                output.write(f"{getattr(result, f'to_{format}')()}\n")
                self._remarks.append(f"wrote {output.name}")
            except metalloid.Error as error:
                self._failures.append(str(error))
