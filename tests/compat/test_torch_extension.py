"""An extension of PyTorch in Objective-C++, in a process of its own, since it changes the host of Metal's API."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("extension.mm")
PROGRAM = """
import sys, pytest, torch, metalloid
from torch.utils.cpp_extension import load

load("extension", [sys.argv[1]], extra_cflags=sys.argv[2:], extra_ldflags=["-framework Metal"], is_python_module=False)
own, shared = torch.ops.extension.own, torch.ops.extension.shared
source = "kernel void negate(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= -1; }"
negate = torch.mps.compile_shader(source).negate

x = torch.arange(6.0, device="mps")
assert own(x[2:] + 1, 2, 4).tolist() == [6, 8, 10, 12] and own(x[4:], 3, 2).tolist() == [12, 15]
assert shared(shared(x[::2], 2, 3) + 1, 10, 3).tolist() == [10, 50, 90]
negate(y := shared(x, 1, 6))
assert own(y, 2, 6).sum() == -30
with pytest.raises(RuntimeError, match="x must be contiguous"):
    own(x[::2], 1, 3)
with pytest.raises(RuntimeError, match="no threads"):
    shared(x, 1, 0)
for run in own, shared:
    with metalloid.checking() as report:
        run(x, 1, 7)
    print(report.findings[0].kind, report.dispatches)
"""


@pytest.mark.parametrize("flags", [[], pytest.param(["-fobjc-arc", "-O2"], marks=pytest.mark.exhaustive)], ids=str)
def test_an_extension_builds_runs_and_is_checked(tmp_path, flags):
    pytest.importorskip("torch")
    if not shutil.which("ninja"):
        pytest.skip("PyTorch builds with ninja")
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(tmp_path), "METALLOID_DEVICE": "cpu"}
    command = [sys.executable, "-m", "metalloid", "run", tmp_path / "program.py", SOURCE, *flags]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.stdout == "out-of-bounds 1\n" * 2, done.stdout + done.stderr
