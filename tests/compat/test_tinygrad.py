"""tinygrad, from its pinned source packages, under `metalloid run` and `metalloid check`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real.packages import Package

HASHES = {
    "0.14.0": "437be6bb7481ec26e332e4f4342f6ea09e41258e62c5c09f4a9ed7aeb7829a07",
    "0.13.0": "c12c428edaaa5c1915ff76f4fc6f6ded9b82f19bea6ab6bcc469bb7dfe6fcf4a",
    "0.12.0": "299cd53d9452b8689b36c7026c866b73d1e4a862ec53a8ea5bc2a412358c1bbf",
    "0.11.0": "d9d468a55906cc49a1b4df5b69be78a58ab4d15714b7f238f2b0876d2bc09bc1",
    "0.10.3": "e79184ce68a42599e313bacd7283425f4ae2772cc117e0bb5b437465115cb1bf",
    "0.9.2": "f1ff5d61c9666e624a66b4c88d16e9a90327967825bed782958687291652d3b2",
}
PROGRAMS = Path(__file__).with_name("tinygrad_programs.py")
PYTEST = "-m", "pytest", "-q", "-p", "no:cacheprovider", "-W", "error::metalloid.FaultWarning"
MODEL = """
import numpy as np
from tinygrad import Device, Tensor, TinyJit

assert Device.DEFAULT == "METAL"
step = TinyJit(lambda a, b: ((a @ b).contiguous() + 1).realize())
for seed in range(4):
    a, b = np.random.default_rng(seed).integers(-4, 4, (2, 32, 32)).astype(np.float32)
    np.testing.assert_array_equal(step(Tensor(a).realize(), Tensor(b).realize()).numpy(), a @ b + 1)
"""


@pytest.fixture
def metalloid(tmp_path):
    def run(version, *arguments, **variables):
        folder = Package("tinygrad", version, HASHES[version], ("tinygrad/", "test/")).folder()
        variables = {"PYTHONPATH": str(folder), "CACHEDB": str(tmp_path / "cache.db"), "PARALLEL": "2", **variables}
        command = [sys.executable, "-m", "metalloid", *arguments]
        done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_tests_of_its_source_package(metalloid):
    """The two that it skips are for OpenCL."""
    assert "19 passed, 2 skipped" in metalloid("0.14.0", "run", *PYTEST, "test", DEV="METAL")


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=pytest.mark.exhaustive)], ids=str)
def test_random_programs_agree_with_its_cpu_device(metalloid, seeds):
    printed = metalloid("0.14.0", "run", PROGRAMS, str(seeds.start), str(seeds.stop))
    assert re.findall(r"^seed (\d+)", printed, re.MULTILINE) == list(map(str, seeds))


@pytest.mark.parametrize(
    "version",
    [pytest.param(each, marks=[pytest.mark.exhaustive] * (each not in ("0.14.0", "0.9.2"))) for each in HASHES],
)
def test_a_model_is_right_and_checked_in_each_version(metalloid, tmp_path, version):
    """Version 0.9.2 runs its own Metal device on PyObjC, with indirect command buffers."""
    script, output = tmp_path / "model.py", tmp_path / "report.json"
    script.write_text(MODEL)
    metalloid(version, "check", "--format", "json", "-o", output, script)
    report = json.loads(output.read_text())
    assert (report["findings"], report["dispatches"]) == ([], 8)


@pytest.mark.exhaustive
def test_the_operator_tests_of_the_last_source_package_that_has_them(metalloid):
    assert "401 passed" in metalloid("0.12.0", "run", *PYTEST, "test/test_ops.py", METAL="1")
