"""What all encoders have in common."""

from metalloid.api.command_buffer import CommandBuffer
from metalloid.api.commands import Command, Fencing, Pass, Use
from metalloid.api.counters import timestamps
from metalloid.api.device import DeviceObject
from metalloid.api.events import Fence
from metalloid.api.objects import Slots
from metalloid.api.resource import Allocation
from metalloid.errors import DispatchError


class Encoder(DeviceObject):
    def __init__(
        self, command_buffer: CommandBuffer, is_concurrent: bool = False, attachments: Slots | None = None
    ) -> None:
        super().__init__(command_buffer.device)
        command_buffer.begin_pass()
        self._command_buffer: CommandBuffer | None = command_buffer
        self._is_concurrent = is_concurrent
        first, self._last = timestamps(attachments) if attachments else ([], [])
        self._commands: list[Command] = [*first]

    def end_encoding(self) -> None:
        self._check_open().end_pass(Pass([*self._commands, *self._last], self._is_concurrent))
        self._command_buffer, self._commands = None, []

    def use(self, allocation: Allocation, usage: int = 0) -> None:
        self._encode(Use(allocation, usage))

    def update_fence(self, fence: Fence) -> None:
        self._encode(Fencing(fence, waits=False))

    def wait_for_fence(self, fence: Fence) -> None:
        self._encode(Fencing(fence, waits=True))

    def sample_counters(self, *arguments: object) -> None:
        cure = "use its descriptor's sampleBufferAttachments"
        raise DispatchError(f"{self.device.name} samples counters only at the ends of a pass: {cure}")

    def _encode(self, command: Command) -> None:
        self._check_open()
        self._commands.append(command)

    def _check_open(self) -> CommandBuffer:
        if self._command_buffer is None:
            raise DispatchError("endEncoding has already been called: make a new encoder")
        return self._command_buffer
