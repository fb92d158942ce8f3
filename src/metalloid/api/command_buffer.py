"""Command buffers. One runs on the thread that commits it, unless it has to wait for an event or for its turn."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import metalloid
from metalloid.api.commands import Pass
from metalloid.api.device import DeviceObject
from metalloid.api.enums import VALUES
from metalloid.api.events import Event
from metalloid.api.objects import Failure, Object
from metalloid.api.queue import Queue
from metalloid.api.residency import ResidencySet

Handler = Callable[["CommandBuffer"], object]

_STATUS = VALUES["CommandBufferStatus"]
_SECONDS_BETWEEN_LOOKS = 0.05


class _EventStep(NamedTuple):
    event: Event
    value: int
    waits: bool


class CommandBufferDescriptor(Object):
    retained_references = True
    error_options = 0


class CommandBuffer(DeviceObject):
    def __init__(self, queue: Queue, descriptor: CommandBufferDescriptor | None = None) -> None:
        super().__init__(queue.device)
        self.queue, self.retained_references = queue, descriptor is None or descriptor.retained_references
        self.status = _STATUS["NotEnqueued"]
        self.error: Failure | None = None
        self.start_time = self.end_time = 0.0
        self._is_encoding = False
        self._steps: deque[Pass | _EventStep] = deque()
        self._scheduled_handlers: list[Handler] = []
        self._completed_handlers: list[Handler] = []
        self._finished = threading.Event()
        self._handled: threading.Event | None = None

    @classmethod
    def unretained(cls, queue: Queue) -> Self:
        command_buffer = cls(queue)
        command_buffer.retained_references = False
        return command_buffer

    def use_residency_set(self, residents: ResidencySet) -> None:
        self._check_uncommitted("use a residency set")

    def signal(self, event: Event, value: int) -> None:
        self._check_idle("encode an event")
        self._steps.append(_EventStep(event, value, waits=False))

    def wait_for(self, event: Event, value: int) -> None:
        self._check_idle("encode an event")
        self._steps.append(_EventStep(event, value, waits=True))

    def add_scheduled_handler(self, handler: Handler) -> None:
        self._check_uncommitted("add a handler")
        self._scheduled_handlers.append(handler)

    def add_completed_handler(self, handler: Handler) -> None:
        self._check_uncommitted("add a handler")
        self._completed_handlers.append(handler)

    def enqueue(self) -> None:
        if self.status == _STATUS["NotEnqueued"]:
            self.status = _STATUS["Enqueued"]
            self.queue.pending.append(self)

    def commit(self) -> None:
        self._check_idle("commit it")
        self.enqueue()
        self.status = _STATUS["Committed"]
        self.queue.advance()

    def wait_until_scheduled(self) -> None:
        if self.status < _STATUS["Scheduled"]:
            self.wait_until_completed()

    def wait_until_completed(self) -> None:
        """That includes its handlers."""
        if self.status == _STATUS["NotEnqueued"]:
            raise metalloid.DispatchError("the command buffer was never committed, so this would wait for ever")
        while not self._finished.wait(_SECONDS_BETWEEN_LOOKS):
            if threading.active_count() == 1 and not self._finished.is_set():
                raise metalloid.KernelTimeout(
                    "this would wait for ever: the command buffer, or one before it in its queue, "
                    "is not committed or waits for an event that nothing signals"
                )
        if self._handled and not self.queue.handlers.is_calling():
            self._handled.wait()

    def begin_pass(self) -> None:
        self._check_idle("make an encoder")
        self._is_encoding = True

    def end_pass(self, commands: Pass) -> None:
        self._steps.append(commands)
        self._is_encoding = False

    def run(self, afterwards: deque[Callable[[], object]]) -> bool:
        if self.status < _STATUS["Committed"]:
            return False
        if self.status == _STATUS["Committed"]:
            self.status, self.start_time = _STATUS["Scheduled"], time.monotonic()
            self._handle(self._scheduled_handlers)
        while self._steps:
            if not self._take(self._steps[0], afterwards):
                return False
            self._steps.popleft()
        self.status, self.end_time = _STATUS["Error" if self.error else "Completed"], time.monotonic()
        self._handle(self._completed_handlers)
        self._finished.set()
        return True

    def _take(self, step: Pass | _EventStep, afterwards: deque[Callable[[], object]]) -> bool:
        if not isinstance(step, _EventStep):
            self._attempt(step, afterwards)
        elif not step.waits:
            step.event.raise_to(step.value)
            afterwards.append(step.event.wake)
        elif step.event.value < step.value:
            afterwards.append(partial(step.event.when, step.value, self.queue.advance))
            return False
        return True

    def _attempt(self, step: Pass, afterwards: deque[Callable[[], object]]) -> None:
        """A kernel's failure is the buffer's error. A misuse, at which Metal's validation aborts, is raised too."""
        if self.error:
            return
        try:
            step.run(None)
        except metalloid.KernelError as error:
            self._fail("Timeout" if isinstance(error, metalloid.KernelTimeout) else "StackOverflow", error)
            print(f"Execution of the command buffer was aborted due to an error: {error}", file=sys.stderr)
        except BaseException as error:
            self._fail("Internal", error)
            afterwards.append(partial(_raise, [error]))

    def _fail(self, code: str, error: BaseException) -> None:
        self.error = Failure("CommandBufferError", code, str(error))

    def _handle(self, handlers: list[Handler]) -> None:
        if handlers:
            self._handled = self.queue.handlers.call([partial(handler, self) for handler in handlers])
            handlers.clear()

    def _check_idle(self, action: str) -> None:
        self._check_uncommitted(action)
        if self._is_encoding:
            raise metalloid.DispatchError(f"cannot {action}: the command buffer has an open encoder; call endEncoding")

    def _check_uncommitted(self, action: str) -> None:
        if self.status >= _STATUS["Committed"]:
            raise metalloid.DispatchError(f"cannot {action}: the command buffer is already committed; make a new one")


def _raise(errors: list[BaseException]) -> None:
    """No variable holds the error, which would make a cycle with its traceback and keep the buffers alive."""
    raise errors.pop()
