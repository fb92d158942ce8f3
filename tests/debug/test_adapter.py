"""`metalloid dap`, through debugpy's client of the protocol."""

import json
import queue
import subprocess
from types import SimpleNamespace

import pytest

from metalloid import TraceError
from metalloid.debug.expressions import Expression
from tests.debug.tracing import COMMAND, command

messaging = pytest.importorskip("debugpy.common.messaging")

SOURCE = """float square(float x) {
    float y = x * x;
    return y;
}
kernel void k(device const float* in, device float* out, uint2 id [[thread_position_in_grid]]) {
    float2 sum = 0;
    for (int i = 0; i < 4; i++) {
        sum.y += square(in[id.x] + i);
    }
    out[id.x] = sum.y;
}
"""
CALL = "--grid=70", "--arg=in=range:70", "--arg=out=zeros:70"


def _with_attributes(body):
    return json.loads(json.dumps(body), object_hook=lambda each: SimpleNamespace(**each))


class Editor:
    def __init__(self, process):
        self.events, self.thread = queue.Queue(), None
        stream = messaging.JsonIOStream.from_process(process)
        self.channel = messaging.JsonMessageChannel(stream, SimpleNamespace(event=self.events.put))
        self.channel.start()
        self.capabilities = self.ask("initialize", adapterID="metalloid")
        self.hear("initialized")

    def hear(self, name):
        event = self.events.get(timeout=120)
        assert event.event == name
        return _with_attributes(event.body)

    def ask(self, request, **arguments):
        try:
            return _with_attributes(self.channel.request(request, arguments))
        except messaging.MessageHandlingError as error:
            return SimpleNamespace(message=str(error))

    def move(self, request):
        """Gives the reason for the stop, and the lines of the stack."""
        self.ask(request, threadId=self.thread)
        stop = self.hear("stopped")
        self.thread = stop.threadId
        self.frames = self.ask("stackTrace", threadId=self.thread).stackFrames
        return stop.reason, [each.line for each in self.frames]

    def value(self, expression):
        return self.ask("evaluate", expression=expression, frameId=self.frames[0].id).result


@pytest.fixture
def editor(tmp_path):
    (tmp_path / "k.metal").write_text(SOURCE)
    with subprocess.Popen([*COMMAND, "dap"], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        editor = Editor(process)
        yield editor
        editor.ask("disconnect")
        editor.channel.wait()
    assert process.returncode == 0


def test_breakpoints_and_steps_both_ways(editor, tmp_path):
    assert editor.capabilities.supportsStepBack and editor.capabilities.supportsConditionalBreakpoints
    assert "missing --arg" in editor.ask("launch", program="k.metal", args=["--grid=1"]).message
    editor.ask("launch", program="k.metal", args=CALL)
    wanted = [{"line": 8, "condition": "id.x == 66 && i >= 2"}, {"line": 10, "condition": "1 +"}]
    set_ = editor.ask("setBreakpoints", source={"path": str(tmp_path / "k.metal")}, breakpoints=wanted)
    assert [each.verified for each in set_.breakpoints] == [True, False]
    assert editor.move("configurationDone") == ("breakpoint", [8])
    assert [each.name for each in editor.ask("threads").threads] == ["thread (66, 0, 0)"]
    scope = editor.ask("scopes", frameId=editor.frames[0].id).scopes[0]
    variables = {
        each.name: each for each in editor.ask("variables", variablesReference=scope.variablesReference).variables
    }
    assert (variables["i"].value, variables["sum"].value) == ("2", f"[0, {66**2 + 67**2}]")
    parts = editor.ask("variables", variablesReference=variables["sum"].variablesReference).variables
    assert [each.name for each in parts] == ["[0]", "[1]"] and editor.value("in[id.x + 1] / 2") == "33.5"
    assert [editor.move(each)[1] for each in ("stepIn", "next", "next")] == [[1, 8], [2, 8], [3, 8]]
    assert editor.value("y") == str(68**2)
    assert [editor.move(each)[1] for each in ("stepOut", "next", "stepBack", "stepBack")] == [[8], [7], [8], [7]]
    assert [(editor.move(each), editor.value("i")) for each in ("continue", "continue", "reverseContinue")] == [
        (("breakpoint", [8]), each) for each in "232"
    ]
    assert "computed from in[5]" in editor.value("why out[5]") and "(65, 0, 0): 2" in editor.value("across i")
    assert "no variable z" in editor.ask("evaluate", expression="z").message
    editor.ask("setBreakpoints", source={"path": str(tmp_path / "k.metal")}, breakpoints=[])
    editor.ask("continue", threadId=editor.thread)
    assert editor.hear("exited").exitCode == 0 and editor.hear("terminated")


def test_a_capture_brings_its_source(editor, tmp_path):
    command("run", "k.metal", *CALL, "--capture=.", folder=tmp_path)
    (tmp_path / "k.metal").unlink()
    editor.ask("launch", program="0001-k.mtldispatch", thread="3", stopOnEntry=True)
    assert editor.move("configurationDone") == ("entry", [5]) and editor.thread == 4
    assert (
        editor.ask("source", sourceReference=editor.frames[0].source.sourceReference).content.strip() == SOURCE.strip()
    )
    assert "malformed" in editor.ask("scopes").message and "not supported" in editor.ask("restart").message


@pytest.mark.parametrize(
    ("text", "value"), [("-7 / 2", -3), ("-7 % 2", -1), ("0xFu >> 1", 7), ("!s.in || 1.5f < 1", 0)]
)
def test_expressions_are_c(text, value):
    assert Expression(text).value({"s": {"in": 1}}, None) == value


@pytest.mark.parametrize("text", ["s.__class__", "'a' * 9", "open(1)", "9 ** 9", "[1]", "s[-1]", "(" * 500])
def test_expressions_can_only_read(text):
    with pytest.raises(TraceError):
        Expression(text).value({"s": [1]}, None)
