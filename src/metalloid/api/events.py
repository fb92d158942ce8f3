"""Events, by which command buffers wait for each other and for the CPU; and fences."""

import threading
from collections.abc import Callable

from metalloid.api.device import Device, DeviceObject
from metalloid.api.objects import Object, call_soon


class Fence(DeviceObject):
    """A queue runs its encoders in order, so there is nothing to wait for."""


class EventListener(Object):
    pass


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

    def when(self, value: int, action: Callable[[], object]) -> None:
        with self._change:
            self._waiting.append((value, action))
        self.wake()

    def wake(self) -> None:
        """Runs what has waited for the value so far. The caller may hold no queue's lock."""
        with self._change:
            due = [action for value, action in self._waiting if value <= self.value]
            self._waiting = [each for each in self._waiting if each[0] > self.value]
        for action in due:
            action()


class SharedEvent(Event):
    @property
    def signaled_value(self) -> int:
        return self.value

    @signaled_value.setter
    def signaled_value(self, value: int) -> None:
        self.raise_to(value)
        self.wake()

    def wait(self, value: int, milliseconds: int) -> bool:
        with self._change:
            return self._change.wait_for(lambda: self.value >= value, min(milliseconds / 1000, threading.TIMEOUT_MAX))

    def notify(self, value: int, block: Callable[..., object]) -> None:
        self.when(value, lambda: call_soon(block, self, value))
