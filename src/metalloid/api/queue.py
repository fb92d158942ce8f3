"""Queues, which run their command buffers in the order in which those were enqueued."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Protocol

from metalloid.api.device import Device, DeviceObject
from metalloid.api.handlers import Handlers
from metalloid.api.residency import ResidencySet


class Work(Protocol):
    def run(self, afterwards: deque[Callable[[], object]]) -> bool:
        """Goes as far as it can, and tells whether that was the end. The queue calls `afterwards` without its lock."""


class Queue(DeviceObject):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.pending: deque[Work] = deque()
        self.residency_sets: set[ResidencySet] = set()
        self.handlers = Handlers()
        self._running = threading.Lock()

    def advance(self) -> None:
        """Runs all that can run. Waking another queue waits until this one's lock is free, or two could deadlock."""
        afterwards: deque[Callable[[], object]] = deque()
        with self._running:
            while self.pending and self.pending[0].run(afterwards):
                self.pending.popleft()
        _call_all(afterwards)


def _call_all(actions: deque[Callable[[], object]]) -> None:
    """Even if one of them raises. Each is let go first, or its error's traceback would be in a cycle with it."""
    try:
        while actions:
            actions.popleft()()
    finally:
        if actions:
            _call_all(actions)
