"""`metalloid.profiling`, and the commands."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid.cli import main

SOURCE = str(Path(__file__).with_name("kernels.metal"))
GATHER = [
    "profile",
    SOURCE,
    "gather",
    "--grid",
    "64",
    "--arg",
    "x=range:64",
    "--arg",
    "y=zeros:64",
    "--arg",
    "stride=1",
]


def test_dispatches_add_up_by_kernel(kernel):
    x, y = np.ones((2, 4096), np.float32)
    with metalloid.profiling() as profile:
        one = kernel("gather").profile(x, y, 1, grid=4096)
        worker = threading.Thread(target=lambda: kernel("gather")(x, y, 1, grid=4096))
        worker.start()
        worker.join()
        kernel("shift")(x, y, grid=64)
    kernel("shift")(x, y, grid=64)
    assert [(each.name, each.dispatches) for each in profile.kernels] == [("gather", 2), ("shift", 1)]
    assert profile.kernels[0].estimated_seconds == pytest.approx(2 * one.estimated_seconds)
    assert profile.counters["device_bytes_read"] == 4 * 2 * (4096 + 64)
    assert str(profile).startswith("2 kernels on m1")


def test_each_dispatch_has_its_cost(kernel):
    x, y = np.ones((2, 4096), np.float32)
    with metalloid.profiling() as pieces:
        for start in range(0, 4096, 512):
            kernel("gather")(x[start:], y[start:], 1, grid=512)
    comparison = metalloid.compare(pieces=pieces, whole=kernel("gather").profile(x, y, 1, grid=4096))
    assert "device_bytes_read" not in comparison.differences and comparison.speedups["whole"] > 4
    with pytest.raises(metalloid.Error, match="two or more"):
        metalloid.compare(pieces)


def test_checking_and_profiling_together_run_the_kernel_once_to_all_appearances(kernel):
    bins = np.zeros(1, np.uint32)
    with metalloid.checking() as report, metalloid.profiling() as profile:
        kernel("tally")(bins, 0, grid=64)
        kernel("tally").check(bins, 1, grid=64)
    assert (bins[0], profile.counters["atomics"], report.dispatches) == (96, 128, 2)
    assert [each.kind for each in report.findings] == ["out-of-bounds"]


def test_a_script_and_its_children(tmp_path, capfd):
    script = tmp_path / "two processes.py"
    script.write_text(f"""
import os, numpy as np, metalloid
kernel, x = metalloid.load({SOURCE!r}).kernel("gather"), np.ones(64, np.float32)
kernel(x, x, 1, grid=64)
if child := os.fork():
    os.waitpid(child, 0)
    print("done")
else:
    kernel(x, x, 1, grid=64)
    os._exit(0)
""")
    assert main(["profile", "--format", "json", str(script)]) == 0
    document = json.loads(capfd.readouterr().out)
    assert (document["dispatches"], document["counters"]["device_bytes_written"]) == (2, 512)
    assert "METALLOID_JOURNALS" not in os.environ
    script.write_text("")
    assert main(["profile", str(script)]) == 1
    assert "dispatched no kernel" in capfd.readouterr().err


def test_the_command(tmp_path, capsys):
    assert main([*GATHER, "--format", "html", "-o", str(tmp_path / "p.html"), "--save", f"y={tmp_path / 'y.npy'}"]) == 0
    assert capsys.readouterr().out.startswith("gather on m1: about")
    assert "x[id * stride]" in (tmp_path / "p.html").read_text()
    assert np.load(tmp_path / "y.npy").tolist() == list(range(64))
    assert main([*GATHER, "--versus-target", "m4-max", "--format", "json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["speedups"]) == ["m1", "m4-max"]
    assert main([*GATHER[:-1], "stride=2"]) == 1
    assert "warning" in capsys.readouterr().err
    assert main([*GATHER, "--versus-kernel", "absent"]) == 2
