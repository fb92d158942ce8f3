"""A server for the Debug Adapter Protocol. The dispatch has already run, so stepping only moves along a thread's steps.

A thread stands before the line that is shown. One more position, after its last line, shows what that assigned.
"""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from metalloid.debug.expressions import Expression
from metalloid.debug.replay import flatten, unflatten
from metalloid.debug.steps import Step
from metalloid.debug.trace import Trace
from metalloid.debug.traced_run import Position
from metalloid.debug.values import Pointer, show
from metalloid.errors import Error, TraceError

Message = dict[str, Any]
Launch = Callable[[Message], tuple[Trace, Position | None]]
"""Runs what a `launch` request names. Gives the thread too, if one was chosen."""

_CAPABILITIES = (
    "ConfigurationDoneRequest ConditionalBreakpoints HitConditionalBreakpoints StepBack EvaluateForHovers "
    "TerminateRequest"
)
_LONGEST_MESSAGE = 16 << 20
_MOST_LISTED = 1024
_MOST_STEPS_SEARCHED = 500_000
_WHY = re.compile(r"why\s+(.+)\[([\d, ]+)\]")
_THREAD = re.compile(r"thread\s+([\d, ]+)")
_ACROSS = re.compile(r"across\s+(\S+)")


class _Breakpoint(NamedTuple):
    condition: Expression | None
    visit: int | None


class _Thread:
    def __init__(self, trace: Trace, number: int) -> None:
        self.number, self.steps, self.at = number, trace.thread(number), 0

    @property
    def step(self) -> Step:
        return self.steps[min(self.at, len(self.steps) - 1)]

    @property
    def variables(self) -> Mapping[str, Any]:
        return self.step.variables_before if self.at < len(self.steps) else self.step.variables


class Adapter:
    def __init__(self, requests: BinaryIO, replies: BinaryIO, launch: Launch) -> None:
        self._requests, self._replies, self._launch = requests, replies, launch
        self._sequence = 0
        self._events: list[tuple[str, Message]] = []
        """They follow the response."""
        self._trace: Trace | None = None
        self._thread: _Thread | None = None
        self._stays = self._stops_on_entry = self._is_configured = False
        self._breakpoints: dict[str, dict[int, _Breakpoint]] = {}
        self._files: list[str] = []
        self._first_line = 1
        self._handles: list[Any] = []
        """Frames and values that the client may ask about until the next move."""

    def serve(self) -> None:
        while (request := self._receive()) is not None:
            command = str(request.get("command"))
            response: Message = {"type": "response", "request_seq": request.get("seq", 0), "command": command}
            try:
                if not (handle := getattr(self, "on_" + re.sub("(?=[A-Z])", "_", command).lower(), None)):
                    raise TraceError(f"the request {command!r:.80} is not supported")
                body = handle(request.get("arguments") or {})
                response |= {"success": True, "body": body or {}}
            except (Error, LookupError, TypeError, ValueError, AttributeError) as error:
                words = str(error) if isinstance(error, Error) else f"the request is malformed: {error!r}"
                response |= {"success": False, "message": words, "body": {}}
            self._send(response)
            while self._events:
                event, body = self._events.pop(0)
                self._send({"type": "event", "event": event, "body": body})
            if command == "disconnect":
                return

    def _receive(self) -> Message | None:
        length = None
        while line := self._requests.readline(1024):
            if match := re.fullmatch(rb"content-length: *(\d{1,9})\s*", line, re.IGNORECASE):
                length = int(match[1])
            elif not line.strip():
                with suppress(ValueError, RecursionError):
                    if (
                        length
                        and length <= _LONGEST_MESSAGE
                        and isinstance(message := json.loads(self._requests.read(length)), dict)
                    ):
                        return message
                raise Error("standard input does not hold messages of the Debug Adapter Protocol")
        return None

    def _send(self, message: Message) -> None:
        self._sequence += 1
        content = json.dumps({"seq": self._sequence, **message}).encode()
        self._replies.write(b"Content-Length: %d\r\n\r\n%s" % (len(content), content))
        self._replies.flush()

    @property
    def trace(self) -> Trace:
        if self._trace is None:
            raise TraceError("nothing has been launched")
        return self._trace

    # The session

    def on_initialize(self, arguments: Message) -> Message:
        self._first_line = int(arguments.get("linesStartAt1", True) is not False)
        self._events.append(("initialized", {}))
        return {f"supports{each}": True for each in _CAPABILITIES.split()}

    def on_launch(self, arguments: Message) -> None:
        trace, position = self._launch(arguments)
        self._trace, self._thread = trace, _Thread(trace, flatten(trace._position(position or 0), trace.grid))
        self._stays, self._stops_on_entry = position is not None, bool(arguments.get("stopOnEntry"))
        self._start()

    def on_configuration_done(self, _: Message) -> None:
        self._is_configured = True
        self._start()

    def _start(self) -> None:
        if self._thread and self._is_configured:
            if self._stops_on_entry:
                self._stop("entry")
            else:
                self._thread.at = -1
                self._run(self._thread)

    def on_set_breakpoints(self, arguments: Message) -> Message:
        source, found, answers = arguments["source"], {}, []
        for each in arguments.get("breakpoints") or ():
            answers.append({"verified": True, "line": each["line"]})
            try:
                condition = Expression(each["condition"]) if each.get("condition") else None
                visit = int(each["hitCondition"]) if each.get("hitCondition") else None
                found[each["line"] + 1 - self._first_line] = _Breakpoint(condition, visit)
            except (TraceError, ValueError) as error:
                answers[-1] |= {"verified": False, "message": str(error)}
        number = source.get("sourceReference")
        self._breakpoints[self._files[number - 1] if number else source["path"]] = found
        return {"breakpoints": answers}

    def on_set_exception_breakpoints(self, _: Message) -> Message:
        return {"breakpoints": []}

    def on_terminate(self, _: Message) -> None:
        self._events.append(("terminated", {}))

    def on_disconnect(self, _: Message) -> None:
        pass

    # Moving

    def on_continue(self, arguments: Message) -> Message:
        self._run(self._select(arguments))
        return {"allThreadsContinued": True}

    def on_reverse_continue(self, arguments: Message) -> None:
        thread = self._select(arguments)
        hits = [at for at in self._hits(thread) if at < thread.at]
        thread.at = hits[-1] if hits else 0
        self._stop("breakpoint" if hits else "entry")

    def on_step_in(self, arguments: Message) -> None:
        self._advance(self._select(arguments), lambda _: True)

    def on_next(self, arguments: Message) -> None:
        here = (thread := self._select(arguments)).step
        self._advance(thread, lambda step: step.depth <= here.depth and not step._resumes)

    def on_step_out(self, arguments: Message) -> None:
        here = (thread := self._select(arguments)).step
        self._advance(thread, lambda step: step.depth < here.depth)

    def on_step_back(self, arguments: Message) -> None:
        here = (thread := self._select(arguments)).step
        earlier = (
            each for each in reversed(thread.steps[: thread.at]) if each.depth <= here.depth and not each._resumes
        )
        thread.at = next(earlier, thread.steps[0]).number
        self._stop("step")

    def on_pause(self, _: Message) -> None:
        self._stop("pause")

    def _select(self, arguments: Message) -> _Thread:
        number = arguments["threadId"] - 1
        if not self._thread or self._thread.number != number:
            self._thread = _Thread(self.trace, number)
        return self._thread

    def _advance(self, thread: _Thread, stops: Callable[[Step], bool]) -> None:
        if thread.at == len(thread.steps):
            self._end()
            return
        end = next((each.number for each in thread.steps[thread.at + 1 :] if stops(each)), len(thread.steps))
        hit = next((at for at in self._hits(thread) if thread.at < at < end), None)
        thread.at = end if hit is None else hit
        self._stop("step" if hit is None else "breakpoint")

    def _run(self, thread: _Thread) -> None:
        """Unless a thread was chosen, the search goes on through those that follow."""
        searched = 0
        while (hit := next((at for at in self._hits(thread) if at > thread.at), None)) is None:
            if self._stays or thread.number + 1 == math.prod(self.trace.grid) or not any(self._breakpoints.values()):
                self._end()
                return
            searched += len(thread.steps) + 20
            self._thread = thread = _Thread(self.trace, thread.number + 1)
            if searched > _MOST_STEPS_SEARCHED:
                self._say("No breakpoint so far. Continue to search on, or type `thread X,Y,Z`.")
                self._stop("pause")
                return
            thread.at = -1
        thread.at = hit
        self._stop("breakpoint")

    def _hits(self, thread: _Thread) -> Iterator[int]:
        files = {file: self._breakpoints_in(file) for file in {each.file for each in thread.steps}}
        visits = Counter[tuple[str, int]]()
        for step in thread.steps:
            if (found := files[step.file].get(step.line)) and not step._resumes and self._holds(found, step):
                visits[key := (step.file, step.line)] += 1
                if found.visit in (None, visits[key]):
                    yield step.number

    def _holds(self, found: _Breakpoint, step: Step) -> bool:
        """A condition that cannot be evaluated stops the thread, as in other debuggers."""
        try:
            return not found.condition or bool(np.any(found.condition.value(step.variables_before, self._read)))
        except TraceError:
            return True

    def _breakpoints_in(self, file: str) -> dict[int, _Breakpoint]:
        """A capture's files lay elsewhere, so their names must do."""
        same = os.path.realpath if os.path.exists(file) else os.path.basename  # noqa: PTH110
        return {
            line: each
            for path, lines in self._breakpoints.items()
            if same(path) == same(file)
            for line, each in lines.items()
        }

    def _stop(self, reason: str) -> None:
        assert self._thread
        self._handles.clear()
        self._events.append(
            ("stopped", {"reason": reason, "threadId": self._thread.number + 1, "allThreadsStopped": True})
        )

    def _end(self) -> None:
        if self._thread:
            self._thread.at = len(self._thread.steps)
        self._events += [("exited", {"exitCode": 0}), ("terminated", {})]

    def _say(self, words: str) -> None:
        self._events.append(("output", {"category": "console", "output": f"{words}\n"}))

    # Looking

    def on_threads(self, _: Message) -> Message:
        """Only the one at hand is listed, since a client would ask for the stack of each."""
        threads = [self._thread.number] if self._thread else []
        return {"threads": [{"id": each + 1, "name": f"thread {unflatten(each, self.trace.grid)}"} for each in threads]}

    def on_stack_trace(self, arguments: Message) -> Message:
        thread, frames = self._select(arguments), list[Message]()
        step: Step | None = thread.step
        while step:
            handle = self._handle((step, thread.variables if step is thread.step else step.variables))
            place = {"source": self._source(step.file), "line": step.line - 1 + self._first_line, "column": 1}
            frames.append({"id": handle, "name": step.function, **place})
            step = step.caller
        start = arguments.get("startFrame") or 0
        return {"stackFrames": frames[start:][: arguments.get("levels") or None], "totalFrames": len(frames)}

    def _source(self, file: str) -> Message:
        name = os.path.basename(file)  # noqa: PTH119
        if os.path.exists(file):  # noqa: PTH110
            return {"name": name, "path": os.path.abspath(file)}  # noqa: PTH100
        self._files += [file] * (file not in self._files)
        return {"name": name, "sourceReference": self._files.index(file) + 1}

    def on_source(self, arguments: Message) -> Message:
        lines = self.trace._replay.before.code.module.lines(self._files[arguments["sourceReference"] - 1])
        return {"content": "\n".join(lines)}

    def on_scopes(self, arguments: Message) -> Message:
        step, variables = self._handles[arguments["frameId"] - 1]
        scopes = {
            "Locals": variables,
            "Assigned by this line": step.values,
            "Thread": {"position": step.thread, "active lanes": np.array(step.lanes)},
            "Buffers after the dispatch": {name: Pointer(name, 0) for name in self.trace.buffers},
        }
        return {
            "scopes": [
                {"name": name, "variablesReference": self._handle(each), "expensive": False}
                for name, each in scopes.items()
            ]
        }

    def on_variables(self, arguments: Message) -> Message:
        whole, start = self._handles[arguments["variablesReference"] - 1], 0
        if isinstance(whole, Pointer):
            whole, start = self._buffer(whole)[max(whole.element, 0) :], max(-whole.element, 0)
        parts = (
            whole.items()
            if isinstance(whole, Mapping)
            else ((f"[{at}]", each) for at, each in enumerate(whole[:_MOST_LISTED], start))
        )
        return {
            "variables": [
                {"name": name, "value": show(each), "variablesReference": self._parts(each)} for name, each in parts
            ]
        }

    def on_evaluate(self, arguments: Message) -> Message:
        text, thread = arguments["expression"].strip(), self._thread
        if match := _WHY.fullmatch(text):
            origin = self.trace.origin(match[1], _numbers(match[2]))
            return {"result": origin.to_text() if origin else "Nothing wrote it.", "variablesReference": 0}
        if match := _THREAD.fullmatch(text):
            position = self.trace._position(_numbers(match[1]))
            self._select({"threadId": 1 + flatten(position, self.trace.grid)})
            self._stays = True
            self._stop("entry")
            return {"result": f"thread {position}", "variablesReference": 0}
        if thread and (match := _ACROSS.fullmatch(text)):
            steps = (each for each in reversed(thread.steps[: thread.at]) if match[1] in each._assigned)
            if not (step := next(steps, None)):
                raise TraceError(f"the thread has not assigned {match[1]} yet")
            value: Any = {str(key): each for key, each in step.across(match[1]).items()}
        else:
            variables = (
                self._handles[arguments["frameId"] - 1][1] if arguments.get("frameId") else thread and thread.variables
            )
            value = Expression(text).value(variables or {}, self._read)
        return {"result": show(value), "variablesReference": self._parts(value)}

    def _buffer(self, pointer: Pointer) -> Any:
        replay, number = self.trace._replay, self.trace._number(pointer.buffer or "")
        return replay.bound[number - 1].array(replay.contents(number, is_after=True)).reshape(-1)

    def _read(self, pointer: Pointer) -> Any:
        if pointer.buffer in self.trace.outputs:
            raise TraceError(
                f"{pointer.buffer} changes during the dispatch: try `why {pointer.buffer}[{pointer.element}]`"
            )
        if not 0 <= pointer.element < len(array := self._buffer(pointer)):
            raise TraceError(f"{pointer} is outside its buffer")
        return _fields(array[pointer.element])

    def _handle(self, value: Any) -> int:
        self._handles.append(value)
        return len(self._handles)

    def _parts(self, value: Any) -> int:
        has_parts = (
            value.buffer in self.trace.buffers
            if isinstance(value, Pointer)
            else isinstance(value := _fields(value), dict | list | np.ndarray)
        )
        return self._handle(value) if has_parts else 0


def _fields(value: Any) -> Any:
    return {name: _fields(value[name]) for name in value.dtype.names or ()} if isinstance(value, np.void) else value


def _numbers(text: str) -> Position:
    numbers = [int(each) for each in text.split(",")]
    return numbers if len(numbers) > 1 else numbers[0]
