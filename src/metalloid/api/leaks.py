"""The report of the buffers that are still alive."""

import atexit
import os
import sys
import weakref
from collections import defaultdict
from typing import Any, NamedTuple

from metalloid.api import host

_MOST_LABELS = 4
IS_REPORTED = os.environ.get("METALLOID_LIVE_BUFFERS", "0") not in ("", "0")


class LiveBuffer(NamedTuple):
    """It does not keep its buffer alive."""

    length: int
    label: str | None
    file: str
    line: int
    function: str


class LiveBuffers(list[LiveBuffer]):
    def __repr__(self) -> str:
        """A line for each place, with the one that holds most first."""
        if not self:
            return "no buffers are alive"
        places: dict[str, list[LiveBuffer]] = defaultdict(list)
        for buffer in self:
            places[f"{buffer.file}:{buffer.line} in {buffer.function}"].append(buffer)
        lines = [f"{_counted(self)} of {_bytes(self):,} bytes in all {'is' if len(self) == 1 else 'are'} alive"]
        for place, buffers in sorted(places.items(), key=lambda item: -_bytes(item[1])):
            labels = list(dict.fromkeys(repr(each.label) for each in buffers if each.label))
            shown = ", ".join(labels[:_MOST_LABELS] + ["..."] * (len(labels) > _MOST_LABELS))
            lines.append(f"  {place}: {_counted(buffers)}, {_bytes(buffers):,} bytes" + f" ({shown})" * bool(labels))
        return "\n".join(lines)


_alive: dict[int, tuple[weakref.ref[Any], int, host.Place | None]] = {}


def watch(buffer: object, length: int) -> None:
    """Notes a new buffer, with the line of the program that asked for it."""
    key, forget = id(buffer), _alive.pop
    _alive[key] = weakref.ref(buffer, lambda _: forget(key)), length, host.current.caller()


def live_buffers() -> LiveBuffers:
    """The buffers that something still refers to, oldest first, each with the line that made it."""
    return LiveBuffers(
        LiveBuffer(length, getattr(buffer, "label", None), *(at.file, at.line, at.function) if at else ("?", 0, "?"))
        for reference, length, at in _alive.copy().values()
        if (buffer := reference()) is not None
    )


def _counted(buffers: list[LiveBuffer]) -> str:
    return f"{len(buffers):,} buffer" + "s" * (len(buffers) != 1)


def _bytes(buffers: list[LiveBuffer]) -> int:
    return sum(each.length for each in buffers)


if IS_REPORTED:
    atexit.register(lambda: print(live_buffers(), file=sys.stderr))
