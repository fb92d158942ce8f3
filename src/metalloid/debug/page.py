"""A trace as one page. It cannot replay, so it holds as many threads and origins as a fixed amount of work gives."""

import base64
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloid.backends import Dim3
from metalloid.debug.differences import Differences
from metalloid.debug.origin import Origin
from metalloid.debug.replay import unflatten
from metalloid.debug.traced_run import TracedRun
from metalloid.debug.values import show
from metalloid.errors import TraceError
from metalloid.ir.signature import Place
from metalloid.pages import Page, text

_MOST_THREADS = 1024
_MOST_STEPS = 30_000
_MOST_STEPS_OF_A_THREAD = 10_000
_MOST_ORIGINS = 1024
_MOST_RECORDS = 20_000_000
"""Those that are replayed for the origins of all buffers."""
_MOST_MARKED = 512
_LONGEST_SIDE = 256
_LINES_AROUND = 3


def draw_page(
    trace: TracedRun,
    threads: Sequence[Dim3] = (),
    origins: Sequence[Origin] = (),
    differences: Sequence[Differences] = (),
) -> Page:
    """The first of these threads and origins are shown as it opens."""
    wrong = {each.name: each.wrong for each in differences}
    pictures = {name: _Picture(trace, name, wrong.get(name)) for name in trace.buffers}
    known = {(each.name, each.index): _origin(each) for each in origins}
    for name in trace.outputs:
        known |= _origins(trace, pictures[name], _MOST_RECORDS // len(trace.outputs))
    everyone = (unflatten(at, trace.grid) for at in range(min(math.prod(trace.grid), _MOST_THREADS)))
    steps = _Steps(trace, [*threads, *(each.thread for each in origins)], everyone)
    data = {
        "grid": trace.grid,
        "width": trace._replay.width,
        "threads": steps.threads,
        "lines": steps.lines(),
        "buffers": [each.to_dict() for each in pictures.values()],
        "origins": {f"{name}[{index}]": each for (name, index), each in known.items()},
        "opened": [[each.name, each.index] for each in origins[:1]],
    }
    heading = f"{trace.kernel}: {' × '.join(map(str, trace.grid))} threads"  # noqa: RUF001
    report = "".join(
        f'<pre class="panel error">{"<br>".join(map(text, each.headline()))}</pre>' for each in differences
    )
    body = f'<h1>{text(heading)}</h1>{report}<div id="trace" data-trace="{escape(json.dumps(data))}"></div>'
    folder = Path(__file__).parent
    return Page(heading, body, (folder / "page.css").read_text(), (folder / "page.js").read_text())


def in_frame(page: Page) -> str:
    """For a notebook: the script runs in a frame of its own, and cannot reach the notebook."""
    style = "width: 100%; height: 44rem; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(page.document())}"></iframe>'


class _Steps:
    def __init__(self, trace: TracedRun, wanted: list[Dim3], others: Iterable[Dim3]) -> None:
        self._trace, self._places = trace, dict[tuple[str, int], int]()
        self.threads: dict[str, list[Any]] = {}
        for position in (*wanted, *others):
            if position not in wanted and sum(map(len, self.threads.values())) > _MOST_STEPS:
                break
            if (key := ",".join(map(str, position))) not in self.threads:
                self.threads[key] = list(self._of(position))

    def _of(self, position: Dim3) -> Iterator[list[Any]]:
        for step in self._trace._steps(position):
            if step.number == _MOST_STEPS_OF_A_THREAD:
                return
            place = self._places.setdefault((step.file, step.line), len(self._places))
            values = [[name, _shown(value)] for name, value in step.values.items()]
            earlier = step._earlier.number if step._earlier else -1
            yield [place, f"{step._mask:x}", earlier, step.function, values]

    def lines(self) -> list[list[Any]]:
        """Those near any step, each with the number by which steps know it."""
        replay, files = self._trace._replay, list(dict.fromkeys(file for file, _ in self._places))
        near = {(file, line + by) for file, line in self._places for by in range(-_LINES_AROUND, _LINES_AROUND + 1)}
        module = replay.before.code.module
        return [
            [_plain(file), line, replay.source_line(Place(file, line, 0)), self._places.get((file, line), -1)]
            for file, line in sorted(near, key=lambda each: (files.index(each[0]), each[1]))
            if 0 < line <= len(module.lines(file)) or (file, line) in self._places
        ]


def _plain(words: str) -> str:
    return "".join(each if each.isprintable() else "\ufffd" for each in words)


def _shown(value: Any) -> str:
    """A matrix has a line for each of its rows or columns."""
    return "\n".join(map(show, value[:16])) if isinstance(value, np.ndarray) and value.ndim == 2 else show(value)


class _Picture:
    """Rows of cells, of which each has one element or the channels of a texel. A large array is thinned out."""

    def __init__(self, trace: TracedRun, name: str, wrong: NDArray[np.bool_] | None) -> None:
        self.name, self.array, self._wrong = name, trace.after(name), wrong
        self._is_output = name in trace.outputs
        shape = self.array.shape if wrong is None else wrong.shape
        is_texture = trace._replay.before.bindings[trace._number(name) - 1].memory == "texture"
        self.channels = shape[-1] if is_texture and len(shape) > 2 and shape[-1] <= 4 else 1
        cells = self.array.size // self.channels
        columns = shape[-1 - (self.channels > 1)] if len(shape) > 1 else max(32, 1 << (cells.bit_length() + 1) // 2)
        columns = max(min(columns, cells), 1)
        rows = -(-cells // columns)
        down, along = (np.arange(0, each, -(-each // _LONGEST_SIDE) or 1) for each in (rows, columns))
        self._layout = {"rows": down.tolist(), "columns": along.tolist(), "stride": columns, "channels": self.channels}
        indices = ((down[:, None] * columns + along)[..., None] * self.channels + np.arange(self.channels)).ravel()
        self.indices = indices[indices < self.array.size]

    def to_dict(self) -> dict[str, Any]:
        numbers = self.array.reshape(-1)[self.indices]
        while numbers.dtype.names:
            numbers = numbers[numbers.dtype.names[0]].reshape(len(numbers), -1)[:, 0]
        with np.errstate(all="ignore"):
            values = numbers.real.astype("<f4") if numbers.dtype.kind in "biufc" else np.zeros(len(numbers), "<f4")
        wrong = [] if self._wrong is None else self._wrong.reshape(-1)[self.indices].nonzero()[0].tolist()
        return self._layout | {
            "name": self.name,
            "about": f"{'struct' if self.array.dtype.names else self.array.dtype} {list(self.array.shape)}",
            "isOutput": self._is_output,
            "values": base64.b64encode(values.tobytes()).decode(),
            "wrong": wrong,
        }


def _origins(trace: TracedRun, picture: _Picture, records: int) -> Iterator[tuple[tuple[str, int], Any]]:
    """For elements that are spread evenly over the picture."""
    replay, indices = trace._replay, picture.indices
    if not len(indices) or not replay.before.group_count:
        return
    cost = len(replay.log(range(1)).records) * (1 if replay.is_independent else replay.before.group_count)
    cost += sum(each.readable for each in replay.before.bindings) // 64
    count = min(records // cost, _MOST_ORIGINS, len(indices))
    for index in indices[np.linspace(0, len(indices) - 1, count).round().astype(int)].tolist():
        try:
            origin = trace.origin(picture.name, index)
            yield (picture.name, index), origin and _origin(origin)
        except TraceError:
            return


def _origin(origin: Origin) -> dict[str, Any]:
    inputs = {name: each[:: len(each) // _MOST_MARKED + 1] for name, each in origin.inputs.items()}
    place = {"thread": ",".join(map(str, origin.thread)), "file": _plain(origin.file), "line": origin.line}
    return place | {
        "inputs": inputs,
        "summary": origin._summary(),
        "chain": origin._rows(),
    }
