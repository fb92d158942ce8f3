"""Leaves captures of a failing test: the first and the last dispatch of each of its kernels."""

import re
import shlex
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest

import metalloid
from metalloid.capture.instrument import Drafting, captures_in, save
from metalloid.capture.writing import Draft
from metalloid.dispatch.gathering import gathering
from metalloid.dispatch.instrument import Observation

_MOST_BYTES_OF_ONE = 64 << 20
_MOST_KEPT = 8
_LONGEST_NAME = 120


class Captures:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._folder, self._drafts = folder, list[Draft]()
        block = ExitStack()
        block.enter_context(gathering(Drafting(_MOST_BYTES_OF_ONE), self._keep))
        config.add_cleanup(block.close)

    def _keep(self, observation: Observation) -> None:
        superseded = [each for each in self._drafts if each.kernel == observation.data.kernel][1:]
        self._drafts = [*(each for each in self._drafts if each not in superseded), observation.data][-_MOST_KEPT:]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        self._drafts = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # around the checker's, which may fail the test
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self._drafts:
            report.sections.append(("metalloid captures", self._save(item.nodeid)))
            self._drafts = []
        return report

    def _save(self, test: str) -> str:
        name = re.sub(r"[^\w.-]+", "-", test, flags=re.ASCII)[-_LONGEST_NAME:].strip("-.")
        folder = self._folder / f"{name}-{zlib.crc32(test.encode(errors='replace')):08x}"
        try:
            for old in captures_in(folder) if folder.is_dir() else ():
                old.unlink()
            return "\n".join(shlex.join(["metalloid", "debug", str(save(each, folder))]) for each in self._drafts)
        except (metalloid.Error, OSError) as error:
            return f"none could be saved: {error}"
