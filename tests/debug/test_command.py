"""`metalloid debug`, `--expect` and `--capture`."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import metalloid
from tests.debug.tracing import command

EXAMPLE = Path(__file__).parents[2] / "examples/dequantise.metal"
CALL = EXAMPLE, "--grid=64,2", "--arg=weights=range:2x64", "--arg=scales=range:4", "--arg=out=zeros:2x64"
PROGRAM = '''
import numpy as np, metalloid
library = metalloid.compile("""
kernel void twice(device float* x, uint id [[thread_position_in_grid]]) { x[id] *= 2; }
kernel void turn(device const float* x, device float* y, uint id [[thread_position_in_grid]]) { y[id] = x[3 - id]; }""")
x = np.arange(4, dtype="f")
for _ in range(3):
    library.kernel("twice")(x, grid=4)
    library.kernel("turn")(x, np.zeros(4, "f"), grid=4)
    print("round")
'''


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, weights = tmp_path_factory.mktemp("debug"), np.arange(128.0).reshape(2, 64)
    np.save(folder / "meant.npy", weights * np.arange(4).repeat(32).reshape(2, 64))
    np.save(folder / "made.npy", weights * [[0], [2]])
    (folder / "program.py").write_text(PROGRAM)
    return folder


@pytest.mark.parametrize("name", ["run", "check", "debug"])
def test_expect(folder, name):
    done = command(name, *CALL, "--expect=out=meant.npy", folder=folder)
    assert done.returncode == 1 and "in the last 32 columns" in done.stdout
    assert "out[32] = 0 was written by thread (32, 0, 0)" in done.stdout
    done = command(name, *CALL, "--expect=2=made.npy", folder=folder)
    assert done.returncode == 0 and done.stdout.endswith("out: as expected\n")


def test_json_of_a_capture(folder):
    assert command("run", *CALL, "--capture=saved", folder=folder).returncode == 0
    questions = "--thread=40,1", "--why=out[1,40]", "--expect=out=meant.npy", "--across=block", "--format=json"
    found = json.loads(command("debug", "saved/0001-dequantise.mtldispatch", *questions, folder=folder).stdout)
    ((thread,), (origin,), (differences,)) = found["threads"], found["origins"], found["differences"]
    assert [each["values"] for each in thread["steps"][-4:]] == [
        {"at": 104},
        {"block": 2},
        {"scale": 2},
        {"out[104]": 208},
    ]
    assert thread["across"]["block"][3] == [[3, 1, 0], 2]
    assert (origin["thread"], origin["inputs"]) == ([40, 1, 0], {"weights": [104], "scales": [2]})
    assert (differences["count"], differences["index"]) == (64, 32)


def test_a_program_stops_at_the_chosen_dispatch(folder):
    done = command("debug", "--kernel=turn", "--dispatch=2", "--why=y[0]", "program.py", folder=folder)
    assert done.returncode == 0 and done.stderr == "round\n" and done.stdout.startswith("y[0] = 12 was written")
    assert (
        "x[3] came from an earlier dispatch, of twice:\n    x[3] = 12" in done.stdout and "x[3] = 6 was" in done.stdout
    )
    done = command("debug", "--kernel=tun", "program.py", folder=folder)
    assert done.returncode == 2 and "did you mean 'turn'?" in done.stderr
    assert command("run", "--capture=all", "program.py", folder=folder).returncode == 0
    assert sorted(each.stem for each in (folder / "all").iterdir())[-2:] == ["0005-twice", "0006-turn"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((*CALL, "--thread=64"), "there is no thread (64,)"),
        ((*CALL, "--why=out"), "is not a name with an index"),
        ((*CALL, "--why=out[128]"), "out has no element 128"),
        ((*CALL, "--across=nothing"), "assigns no nothing"),
        ((*CALL, "--expect=otu=made.npy"), "did you mean 'out'?"),
        ((*CALL, "--expect=out=program.py"), "is not an array in NumPy's format"),
        (("missing.mtldispatch",), "cannot read missing.mtldispatch"),
    ],
)
def test_wrong_calls(folder, arguments, words):
    done = command("debug", *arguments, folder=folder)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("call", "hint"), [('printf("%d", x[0])', "metal::os_log_default"), ("memcpy(x, x + 1, 4)", "staging.h")]
)
def test_hints_for_what_metal_lacks(call, hint):
    with pytest.raises(metalloid.CompileError, match=hint):
        metalloid.compile(f"kernel void k(device int* x) {{ {call}; }}").kernel("k")


@pytest.mark.parametrize("is_program", [False, True])
def test_a_finding_opens_its_thread(folder, is_program):
    (folder / "late one.py").write_text(PROGRAM.replace('np.zeros(4, "f")', 'np.zeros(4 - (_ == 2), "f")'))
    call = ["late one.py"] if is_program else [*CALL[:3], "--arg=scales=1,2", CALL[4], "--save", "out=out.npy"]
    found = json.loads(command("check", "--format=json", "--skip", "data-race", *call, folder=folder).stdout)
    _, *words = shlex.split(found["findings"][0]["debug"])
    shown = command(*words, folder=folder).stdout
    assert all(
        each in shown
        for each in (["Thread (3, 0, 0)", "y[3] (outside) = 0"] if is_program else ["(0, 1, 0)", "block = 2"])
    )
    assert words[-4:-2] == ["--dispatch", "3"] if is_program else "--save" not in words
