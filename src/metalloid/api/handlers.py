"""The thread on which a queue calls the handlers of its command buffers."""

import threading
from collections import deque
from collections.abc import Callable, Iterable

from metalloid.api.objects import call_soon


class Handlers:
    """The thread lives only while there are some, so that a wait can tell that nothing else is running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due: deque[Callable[[], object]] = deque()
        self._thread: threading.Thread | None = None

    def call(self, handlers: Iterable[Callable[[], object]]) -> threading.Event:
        """After those that came before. The event is set when they have returned."""
        done = threading.Event()
        with self._lock:
            self._due += (*handlers, done.set)
            if not (self._thread and self._thread.is_alive()):  # It is not, in a child of `fork`.
                self._thread = call_soon(self._drain)
        return done

    def is_calling(self) -> bool:
        """Whether the caller is one of the handlers."""
        with self._lock:
            return self._thread is threading.current_thread()

    def _drain(self) -> None:
        try:
            while handler := self._next():
                handler()
        except BaseException:  # It is reported as this thread ends, and another goes on.
            with self._lock:
                self._thread = call_soon(self._drain)
            raise

    def _next(self) -> Callable[[], object] | None:
        with self._lock:
            if self._due:
                return self._due.popleft()
            self._thread = None
            return None
