"""What a command buffer holds. A command is plain data, and keeps its resources alive until it has run."""

import struct
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import numpy as np

import metalloid
from metalloid.api.buffer import Buffer
from metalloid.api.enums import VALUES
from metalloid.api.objects import Bytes
from metalloid.api.resource import Allocation, Resource
from metalloid.api.texture import Texture
from metalloid.runtime.call import Call

Block = metalloid.Concurrency | None
INDIRECT_SIZE = struct.Struct("=3I")


class Command(Protocol):
    def run(self, block: Block) -> None:
        """It is given the block in which it runs, if its pass is concurrent."""


class Pass(NamedTuple):
    """The commands of one encoder."""

    commands: list[Command]
    is_concurrent: bool

    def run(self, block: Block) -> None:
        with metalloid.concurrent() if self.is_concurrent and not block else nullcontext(block) as inner:
            for command in self.commands:
                command.run(inner)


class Dispatch(NamedTuple):
    call: Call
    resources: Sequence[Resource | None]

    def run(self, block: Block) -> None:
        self.call.run()


class IndirectDispatch(NamedTuple):
    dispatch: Dispatch
    buffer: Buffer
    offset: int

    def run(self, block: Block) -> None:
        size, call = self.buffer.part(self.offset, INDIRECT_SIZE.size), self.dispatch.call
        if block:
            block.indirect(size)
        call._replace(options=call.options | {"threadgroups": INDIRECT_SIZE.unpack(size.data)}).run()


class Barrier(NamedTuple):
    scope: int = 0
    resource: Resource | None = None

    def run(self, block: Block) -> None:
        if block and self.scope & VALUES["BarrierScope"]["Buffers"]:
            block.barrier(scope="buffers")
        if block and self.scope & VALUES["BarrierScope"]["Textures"]:
            block.barrier(scope="textures")
        if block and isinstance(self.resource, Buffer | Texture):
            block.barrier(self.resource.image if isinstance(self.resource, Texture) else self.resource.memory)


class Copy(NamedTuple):
    source: Bytes
    destination: Bytes
    resources: Sequence[Resource]

    def run(self, block: Block) -> None:
        np.copyto(self.destination, self.source)


class Use(NamedTuple):
    allocation: Allocation
    usage: int

    def run(self, block: Block) -> None:
        """All memory is resident, and the CPU and the kernels share one copy of it."""
