"""What the debugger's tests share."""

import subprocess
import sys

import metalloid
from metalloid.debug.log import Log
from metalloid.debug.values import bytes_at

COMMAND = sys.executable, "-m", "metalloid"
HEADER = "#include <metal_stdlib>\nusing namespace metal;\n"


class Source:
    """Its lines are found by the comments that end them."""

    def __init__(self, text, **options):
        self.text = HEADER + text
        self.library = metalloid.compile(self.text, **options)
        self.kernel = self.library.kernel(self.library.names[0])

    def line(self, label):
        (number,) = (at for at, line in enumerate(self.text.split("\n"), 1) if line.endswith(f"// {label}"))
        return number


def history(steps, name):
    return [step.values[name] for step in steps if name in step.values]


def listed(steps, name):
    return [value.tolist() for value in history(steps, name)]


def replayed(trace, name):
    """A buffer's bytes after the whole dispatch has run as the code that replays threadgroups."""
    replay = trace._replay
    dispatch = replay.before.on_copies()
    assert not Log(replay.code, dispatch, range(dispatch.group_count), gang=255, room=1 << 24).is_cut
    binding = dispatch.bindings[trace._number(name) - 1]
    return bytes_at(binding.address, binding.length).tobytes()


def command(*arguments, folder=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True, timeout=300)
