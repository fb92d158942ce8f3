"""The threads of queues."""

import os
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from weakref import WeakSet

_IDLE_SECONDS = 1.0

_workers: WeakSet["Worker"] = WeakSet()
_this_thread = threading.local()


def is_worker() -> bool:
    return hasattr(_this_thread, "worker")


class Worker:
    """Does jobs in order, on a thread that lives while more keep coming."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._has_thread: bool
        self._start_afresh()
        _workers.add(self)

    @property
    def is_idle(self) -> bool:
        return not self._unfinished

    @property
    def is_calling(self) -> bool:
        return getattr(_this_thread, "worker", None) is self

    def submit(self, job: Callable[[], object]) -> None:
        with self._lock:
            self._unfinished += 1
            self._jobs.put(job)
            if not self._has_thread:
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._has_thread = True

    def marker(self) -> threading.Event | None:
        """What is set once the jobs so far are done. There is none if they are, or if one of them asks."""
        if self.is_idle or self.is_calling:
            return None
        self.submit((done := threading.Event()).set)
        return done

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()  # A finaliser may submit a job at any moment.
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._unfinished, self._has_thread = 0, False

    def _serve(self) -> None:
        _this_thread.worker = self
        while self._do_next():
            pass

    def _do_next(self) -> bool:
        try:
            job = self._jobs.get(timeout=_IDLE_SECONDS)
        except Empty:
            with self._lock:
                self._has_thread = self._unfinished > 0
                return self._has_thread
        try:
            job()
        except BaseException:
            threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), threading.current_thread())))
        with self._lock:
            self._unfinished -= 1
        return True


def _forget_threads() -> None:
    for worker in _workers:
        worker._start_afresh()


os.register_at_fork(after_in_child=_forget_threads)
