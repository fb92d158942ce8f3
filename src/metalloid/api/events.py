"""Events, by which command buffers wait for each other and for the CPU; and fences."""

import threading
from collections.abc import Callable

from metalloid.api import monitor
from metalloid.api.device import Device, DeviceObject
from metalloid.api.objects import Object, call_soon


class Fence(DeviceObject):
    """A queue runs its encoders in order, so there is nothing to wait for."""


class EventListener(Object):
    """Its blocks are called on threads of their own, whatever queue it was given."""

    def on_queue(self, queue: object) -> "EventListener":
        return self


class Event(DeviceObject):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.value = 0
        self._change = threading.Condition()
        self._waiting: list[tuple[int, Callable[[], object]]] = []

    def raise_to(self, value: int) -> None:
        with self._change:
            self.value = max(self.value, value)
            self._change.notify_all()
            due = [action for awaited, action in self._waiting if awaited <= self.value]
            self._waiting = [each for each in self._waiting if each[0] > self.value]
        for action in due:
            action()

    def when(self, value: int, action: Callable[[], object]) -> None:
        with self._change:
            self._waiting.append((value, action))
        self.raise_to(0)


class SharedEvent(Event):
    @property
    def signaled_value(self) -> int:
        return self._seen(self.value)

    @signaled_value.setter
    def signaled_value(self, value: int) -> None:
        self.raise_to(value)

    def wait(self, value: int, milliseconds: int) -> bool:
        with self._change:
            has_come = self._change.wait_for(
                lambda: self.value >= value, min(milliseconds / 1000, threading.TIMEOUT_MAX)
            )
        self._seen(value * has_come)
        return has_come

    def notify(self, value: int, block: Callable[..., object]) -> None:
        self.when(value, lambda: call_soon(block, self, self._seen(value)))

    def _seen(self, value: int) -> int:
        if session := monitor.session():
            session.observe(self, value)
        return value
