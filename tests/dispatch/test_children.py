"""Nothing that a child process finds is lost: it reaches the parent's block, or else the child warns as usual."""

import multiprocessing
import os
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import metalloid

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SOURCE = Path(__file__).with_name("kernels.metal")
STARTS = "fork", "spawn", "forkserver"


@cache
def kernel(name):
    return metalloid.load(SOURCE).kernel(name)


def warnings_of(dispatch):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dispatch()
    return [str(each.message) for each in caught if each.category is metalloid.FaultWarning]


def overrun():
    return warnings_of(lambda: kernel("fill")(np.zeros(4, np.int32), grid=8))


def overrun_in_a_child(start):
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(overrun).result()


@pytest.mark.parametrize("start", STARTS)
def test_every_kind_of_block_hears_a_pool(start, tmp_path, monkeypatch):
    # A fork server that is older than the blocks knows nothing of their environment.
    assert start != "forkserver" or overrun_in_a_child(start)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with metalloid.checking() as report, metalloid.profiling() as profile, metalloid.covering(SOURCE) as coverage:
        assert overrun() == overrun_in_a_child(start) == []
    assert [(finding.kind, finding.count) for finding in report.findings] == [("out-of-bounds", 8)]
    assert report.dispatches == profile.dispatches == coverage.dispatches == 2
    assert profile.counters["device_bytes_written"] == 2 * 8 * 4 and max(coverage.files[0].lines.values()) == 2 * 8
    assert not list(tmp_path.glob("*.journal"))


def test_a_block_hears_grandchildren():
    with metalloid.checking() as report, ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(overrun_in_a_child, "spawn").result() == []
    assert (report.ok, report.dispatches) == (False, 1)


@pytest.mark.parametrize("subprocesses", [False, True])
def test_another_program_reports_or_warns(subprocesses):
    with metalloid.checking(subprocesses=subprocesses) as report:
        printed = subprocess.run([sys.executable, __file__], check=True, capture_output=True, text=True).stdout
    assert report.ok == ("out of bounds" in printed) == (not subprocesses)


@pytest.mark.parametrize("start", STARTS[:2])
def test_a_worker_that_outlives_the_block_warns_again(start):
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        with metalloid.checking(subprocesses=True) as report:
            assert pool.submit(overrun).result() == []
        assert "out of bounds" in pool.submit(overrun).result()[0]
    assert (report.ok, report.dispatches) == (False, 1)


def test_a_dispatch_that_outlives_the_block_warns():
    flags, context = multiprocessing.RawArray("I", 2), multiprocessing.get_context("fork")

    def child():
        warned = warnings_of(lambda: kernel("linger")(np.frombuffer(flags, np.uint32), None, grid=1, timeout=120))
        os._exit(0 if "null" in "".join(warned) else 1)

    with metalloid.checking():
        (process := context.Process(target=child)).start()
        while not flags[0] and process.is_alive():
            process.join(0.01)
    flags[1] = 1
    process.join()
    assert process.exitcode == 0


if __name__ == "__main__":
    print(overrun())
