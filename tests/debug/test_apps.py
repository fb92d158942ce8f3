"""The files with which an app writes a capture, on our frameworks."""

from pathlib import Path

import pytest

import metalloid
from tests.programs.building import build, run
from tests.programs.test_swift import needs_swift

SHIPPED = Path(metalloid.__file__).with_name("capture") / "apps"
APPS = Path(__file__).with_name("apps")


@pytest.mark.parametrize(
    ("compiler", "arguments"),
    [
        ("cc", ("-fobjc-arc", "-Wall", "-I", SHIPPED, APPS / "app.m")),
        pytest.param("swiftc", (APPS / "main.swift", SHIPPED / "DispatchCapture.swift"), marks=needs_swift),
    ],
    ids=["objective-c", "swift"],
)
def test_an_app_writes_a_capture(tmp_path, compiler, arguments):
    app = build(tmp_path, "-framework", "Metal", *arguments, compiler=compiler)
    done = run(app, APPS / "shade.metal", tmp_path / "shade.mtldispatch")
    assert (done.returncode, done.stderr) == (0, "")
    capture = metalloid.load_capture(tmp_path / "shade.mtldispatch")
    trace = capture.kernel().trace(**capture.arguments())
    assert trace.after("in").tolist() == [0, 1, 2, 3, 143, 137, 131, 125]
    assert trace.origin("out", 0).inputs == {"in": [7], "gain": [0], "image": [4, 5, 6, 7]}
