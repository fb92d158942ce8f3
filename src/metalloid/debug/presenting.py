"""The answers to one set of questions about a trace, as text, as JSON and as a page."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metalloid.backends import Dim3
from metalloid.debug.differences import Differences
from metalloid.debug.origin import Origin, line_name, runs, shortened
from metalloid.debug.page import draw_page
from metalloid.debug.steps import Step
from metalloid.debug.traced_run import Position, TracedRun
from metalloid.debug.values import for_json, show
from metalloid.errors import TraceError
from metalloid.wording import counted, printable, table

_MOST_STEPS = 200
_FIRST_VISITS = 2


@dataclass
class Answers:
    trace: TracedRun
    differences: Sequence[Differences] = ()
    threads: dict[Dim3, list[Step]] = field(default_factory=dict)
    origins: dict[tuple[str, Position], Origin | None] = field(default_factory=dict)
    line: tuple[str, int] | None = None
    """The end of a file's name, and the line in it to which steps are confined."""
    across: Sequence[str] = ()
    shows_barriers: bool = False

    def add_thread(self, position: Position) -> None:
        steps = self.trace.thread(position)
        if self.line:
            steps = [each for each in steps if each.line == self.line[1] and each.file.endswith(self.line[0])]
        self.threads[self.trace._position(position)] = steps
        if missing := [name for name in self.across if not any(name in each._assigned for each in steps)]:
            raise TraceError(f"thread {position} assigns no {missing[0]}" + " on that line" * bool(self.line))

    def to_json(self) -> str:
        trace = self.trace
        found: dict[str, Any] = {"kernel": trace.kernel, "grid": trace.grid, "threadgroup": trace.threadgroup}
        found["threads"] = [self._thread(*each) for each in self.threads.items()]
        found["origins"] = [each and each.to_dict() for each in self.origins.values()]
        found["differences"] = [each.to_dict() for each in self.differences]
        return json.dumps(found, allow_nan=False)

    def _thread(self, position: Dim3, steps: list[Step]) -> dict[str, Any]:
        names = "file", "line", "function", "depth", "lanes", "values", *["variables"] * bool(self.line)
        found: dict[str, Any] = {"thread": position}
        found["steps"] = [{name: for_json(getattr(each, name)) for name in names} for each in steps]
        found["across"] = {name: for_json(list(_last(steps, name).across(name).items())) for name in self.across}
        if self.shows_barriers:
            found["barriers"] = [for_json(each._asdict()) for each in self.trace.barriers(position)]
        return found

    def to_html(self) -> str:
        origins = [*self.origins.values(), *(each.origin for each in self.differences)]
        return draw_page(self.trace, [*self.threads], [*filter(None, origins)], self.differences).document()

    def to_text(self) -> str:
        parts = [each.to_text() for each in self.differences]
        for (name, index), origin in self.origins.items():
            parts.append(origin.to_text() if origin else f"Nothing wrote {printable(name)}[{show(index).strip('()')}].")
        parts += ["\n".join(self._thread_lines(*each)) for each in self.threads.items()]
        return "\n\n".join(parts)

    def _thread_lines(self, position: Dim3, steps: list[Step]) -> Iterator[str]:
        group, gang, lane = self.trace._seat(position)
        seat = f"lane {lane} of SIMD-group {gang} in threadgroup {group}"
        yield printable(f"Thread {position} of {self.trace.kernel}{f' in {steps[0].file}' if steps else ''}: {seat}")
        yield from _step_lines(steps, is_whole=bool(self.line)) if steps else ["  It does not come to that line."]
        if self.line and steps:
            last = steps[-1]
            yield f"After its last visit, in lanes [{runs(last.lanes)}]:"
            yield from (printable(f"  {name} = {show(value, 64)}") for name, value in last.variables.items())
        for name in self.across:
            step = _last(steps, name)
            yield printable(f"{name} at line {step.line}, across the threadgroup:")
            yield from table([[str(thread), show(value)] for thread, value in step.across(name).items()], range(2))
        for number, barrier in enumerate(self.trace.barriers(position) if self.shows_barriers else (), 1):
            yield f"Barrier {number}, at line {barrier.line}:"
            for name, array in barrier.memory.items():
                yield f"  {printable(name)} =\n{np.array2string(array, max_line_width=120)}"


def _last(steps: list[Step], name: str) -> Step:
    return next(each for each in reversed(steps) if name in each._assigned)


def _step_lines(steps: list[Step], is_whole: bool) -> Iterator[str]:
    """Of a long run, only the first visits to each line and the last are shown."""
    totals, seen = Counter((each.file, each.line) for each in steps), Counter[tuple[str, int]]()
    rows: list[list[str]] = []
    skipped, widest = 0, max(len(each.lanes) for each in steps)
    for step in steps:
        seen[key := (step.file, step.line)] += 1
        if not is_whole and len(steps) > _MOST_STEPS and _FIRST_VISITS < seen[key] < totals[key]:
            skipped += 1
            continue
        rows += [["", f"… {counted(skipped, 'step')}: --line shows every visit to a line", ""]] * bool(skipped)
        values = ", ".join(f"{name} = {show(value)}" for name, value in step._changes())
        lanes = f"  (lanes [{runs(step.lanes)}])" * (len(step.lanes) < widest)
        rows.append(
            [
                line_name(step.file, step.line, steps[0].file),
                shortened("  " * step.depth + step.source),
                (values + lanes).strip(),
            ]
        )
        skipped = 0
    return table(rows, (1, 2))
