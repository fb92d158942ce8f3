import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import metalloid

KERNELS = Path(__file__).with_name("kernels.metal")


@pytest.fixture(scope="session")
def library():
    return metalloid.load(KERNELS)


@pytest.fixture(scope="session")
def kernel(library):
    """Gives a kernel of `kernels.metal`, compiled once."""
    return functools.cache(library.kernel)


@pytest.fixture
def start_python(tmp_path):
    """Starts a program in a fresh process, where `np`, `metalloid` and `KERNELS` are defined."""
    processes = []

    def start(program, **environment):
        script = tmp_path / f"program{len(processes)}.py"
        prelude = f"import os, sys, time, numpy as np, metalloid\nKERNELS = {str(KERNELS)!r}\n"
        script.write_text(prelude + textwrap.dedent(program))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(
            subprocess.Popen([sys.executable, script], cwd=tmp_path, env=os.environ | environment, **pipes)
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def run_python(start_python):
    """Runs such a program, and gives what it printed."""

    def run(program, **environment):
        process = start_python(program, **environment)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return output.strip()

    return run
