"""No output takes the place of an input or of another output, and a file that is replaced keeps what it can."""

import io
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid.cli import main

FILES = {
    "k.txt": '#include "step.inc"\nkernel void k(device float* x, constant float& y) { *x += y * STEP; }',
    "step.inc": "#define STEP 2",
    "a.metal": "kernel void a() {}",
    "b.metal": "kernel void b() {}",
    "hang.metal": "kernel void k(device volatile float* x) { x[0] = 7; while (x[1]) {} }",
    "deep.metal": "float f(float n) { return n ? f(n + 1) * f(n - 3) : 0; }\n"
    "kernel void k(device float* x) { x[0] = 7; x[1] = f(x[1] + 0.5f); }",
    "y.json": "3",
    "x.bin": "\0" * 4,
    "allow.toml": "version = 1",
    "program": "#!/usr/bin/python\nimport metalloid, sys\nopen('y.json').read()\nopen('made.txt', 'w').write('mine')\n"
    "metalloid.load('a.metal').kernel('a')(grid=1)",
}
CALL = "k.txt --grid 1 --arg x=x.npy --arg y=y.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    np.save("x.npy", np.float32([1, 2]))
    Path("soft").symlink_to("step.inc")
    Path("hard").hardlink_to("x.npy")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def start(line, **options):
    command = [sys.executable, "-m", "metalloid", *line.split()]
    return subprocess.run(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options)


@pytest.mark.parametrize(
    "line",
    [
        *(f"check {CALL} -o {name}" for name in ("k.txt", "step.inc", "soft", "hard", "./x.npy", "y.json", "a.metal")),
        f"check {CALL} --suppressions allow.toml -o allow.toml",
        f"check {CALL} --save x=out -o ./out",
        f"profile {CALL} --versus-target m2 -o x.npy",
        f"run {CALL} --save x=y.json",
        f"run {CALL} --save x=hard",
        f"run {CALL} --save x=step.inc",
        "run k.txt --grid 1 --arg x=1 --arg y=@x.bin --save x=x.bin",
        "run k.txt --grid 1 --arg x=y.json --arg y=1 --save x=y.json",
        "compile k.txt -o soft",
        "xcrun metal -E k.txt -o k.txt",
        "xcrun metal -E k.txt -o step.inc",
        "xcrun metal -c k.txt -MD -MF soft",
        "xcrun metal -c k.txt -MD -o k.d",
        "xcrun metal -c a.metal ./a.metal",
        "check --output=program program",
        "check -o x.npy program --data=x.npy",
    ],
)
def test_an_output_that_is_in_use_is_refused_before_anything_is_written(line, capfd):
    before = contents()
    for _ in "cold", "from the cache":
        assert main(line.split()) == 2
        printed, errors = capfd.readouterr()
        assert not printed and ("would replace" in errors or "name one file" in errors)
        assert contents() == before


@pytest.mark.parametrize(("name", "kept"), [("y.json", "3"), ("made.txt", "mine")])
def test_a_file_of_the_program_is_kept_and_the_report_is_printed(name, kept, capfd):
    assert main(["check", "-o", name, "program"]) == 2
    assert Path(name).read_text() == kept
    assert "no findings in 1 dispatch" in capfd.readouterr().out


def test_a_file_of_targets_and_standard_input_are_inputs():
    Path("gpus.json").write_text('{"name": "mine", "like": "m1"}')
    before = contents()
    with_targets = start(f"check {CALL} -o gpus.json", env=os.environ | {"METALLOID_TARGETS": "gpus.json"})
    with Path("a.metal").open() as source:
        piped = start("xcrun metal -E - -o a.metal", stdin=source)
    assert b"would replace" in with_targets.stderr and b"would replace" in piped.stderr
    assert contents() == before


def test_an_array_may_be_updated_through_a_link_and_keeps_its_mode():
    Path("link.npy").symlink_to("x.npy")
    Path("x.npy").chmod(0o640)
    assert main(f"run {CALL} --save 0=link.npy".split()) == 0
    assert main(["run", "k.txt", "--grid", "1", "--arg", "x=@x.bin", "--arg", "y=4", "--save", "x=x.bin"]) == 0
    assert np.load("x.npy").tolist() == [7, 2] and np.fromfile("x.bin", np.float32).tolist() == [8]
    assert Path("link.npy").is_symlink() and Path("x.npy").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("command", ["run", "check", "check --skip deadlock,stack-overflow", "profile"])
@pytest.mark.parametrize("call", ["hang.metal --timeout 0.1", "deep.metal", "hang.metal --threadgroup 2048"])
def test_the_buffers_of_a_kernel_that_did_not_finish_are_not_saved(command, call):
    assert main(f"{command} {call} --grid 1 --arg x=x.npy --save x=x.npy".split()) != 0
    assert np.load("x.npy").tolist() == [1, 2]


def test_streams_are_written_where_they_stand():
    Path("out.npy").symlink_to("/dev/stdout")
    assert np.load(io.BytesIO(start(f"run {CALL} --save x=out.npy").stdout)).tolist() == [7, 2]
    with Path("log").open("ab", buffering=0) as log:
        log.write(b"before\n")
        start("xcrun metal -E a.metal -o /dev/stdout", stdout=log)
        start(f"xcrun metal -E b.metal -o /dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert Path("log").read_text().splitlines() == ["before", FILES["a.metal"], FILES["b.metal"]]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a full device")
def test_a_full_disk_loses_nothing_and_has_a_message():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000_000, 50_000_000))

    before = contents()
    done = start("run k.txt --grid 1 --arg x=zeros:13000000 --arg y=1 --save x=x.bin", preexec_fn=limit_files)
    assert (done.returncode, done.stderr, contents()) == (2, b"error: cannot write x.bin: File too large\n", before)
    with Path("/dev/full").open("w") as full:
        done = start(f"run {CALL}", stdout=full)
    assert (done.returncode, done.stderr) == (2, b"error: [Errno 28] No space left on device\n")


def test_an_archive_keeps_its_members():
    assert main(["xcrun", "metal", "-c", "a.metal", "b.metal", "-MD", "-MF", "all.d"]) == 0
    assert Path("all.d").read_text() == "a.air: a.metal\nb.air: b.metal\n"
    for members, status in ("a.air", 0), ("b.air", 0), ("a.air b.air", 0), ("a.air", 2):
        assert main(f"xcrun metal-ar r all.metalar {members}".split()) == status
    assert metalloid.load("all.metalar").names == ["a", "b"]


def test_a_library_is_saved_over_its_own_file_but_not_over_its_sources(tmp_path, monkeypatch):
    library, before = metalloid.load("k.txt"), contents()
    monkeypatch.chdir(tmp_path.parent)
    for name in "k.txt", "step.inc", "soft", "a.metal":
        with pytest.raises(metalloid.LibraryError, match="would replace the source"):
            library.save(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert contents() == before
    Path("k.mtllib").touch(0o600)
    library.save("k.mtllib", kernels=[])
    metalloid.load("k.mtllib").save("k.mtllib", kernels=[])
    assert Path("k.mtllib").stat().st_mode & 0o777 == 0o600
