"""Names what could pass in silence: kernels that never ran, and tests that used the GPU without a kernel."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from metalloid.dispatch import ledger

_CARRIER = "metalloid_silence"
"""The attribute of pytest's reports, and the key of a worker's output, that brings this to the main process."""
_MOST_NAMED = 20
"""Without -v."""

_Kernel = tuple[str, str, int]


class Silence:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._before = set(ledger.kernels)
        self._start = 0, 0
        self._has_run: dict[_Kernel, bool] = {}
        self._tests: dict[str, None] = {}

    def summary(self) -> str:
        idle = (kernel for kernel, has_run in self._has_run.items() if not has_run)
        kernels = [f"{name} ({self._shortened(file)}:{line})" for name, file, line in idle]
        return "\n".join(
            [
                *self._listed(kernels, "kernel was", "kernels were", "built and never dispatched"),
                *self._listed(list(self._tests), "test", "tests", "used the GPU and dispatched no kernel"),
            ]
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        self._start = _count()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        operations, dispatches = _count()
        if report.when == "call" and operations > self._start[0] and dispatches == self._start[1]:
            setattr(report, _CARRIER, True)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed and getattr(report, _CARRIER, False):
            self._tests[report.nodeid] = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._add(getattr(node, "workeroutput", {}).get(_CARRIER, ()))

    def pytest_sessionfinish(self) -> None:
        kernels = ledger.kernels.copy().items()
        own = [(kernel, entry.dispatches > 0) for kernel, entry in kernels if kernel not in self._before]
        getattr(self._config, "workeroutput", {})[_CARRIER] = own
        self._add(own)

    def _add(self, kernels: list[tuple[_Kernel, bool]]) -> None:
        for kernel, has_run in kernels:
            self._has_run[kernel] = has_run or self._has_run.get(kernel, False)

    def _listed(self, names: list[str], one: str, many: str, predicate: str) -> Iterator[str]:
        if names:
            yield f"{len(names):,} {one if len(names) == 1 else many} {predicate}:"
            most = len(names) if self._config.get_verbosity() > 0 else _MOST_NAMED
            yield from (f"  {name}" for name in names[:most])
            if names[most:]:
                yield f"  and {len(names) - most:,} more, which -v names"

    def _shortened(self, file: str) -> Path:
        path, root = Path(file), self._config.rootpath
        return path.relative_to(root) if path.is_relative_to(root) else path


def _count() -> tuple[int, int]:
    return ledger.host_work().operations, sum(entry.dispatches for entry in ledger.kernels.copy().values())
