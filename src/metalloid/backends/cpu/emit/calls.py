"""Emits calls as jumps, with frames in the arena. So a gang can be suspended inside one, and no stack can overflow."""

from collections import defaultdict

from metalloid.backends.cpu.emit.gang import Gang
from metalloid.backends.cpu.emit.scheduler import Scheduler
from metalloid.ir.builder import Builder
from metalloid.ir.model import Block, Function, Instruction, Value, constant
from metalloid.ir.types import I32, I64, PTR


class Calls:
    def __init__(self, gang: Gang, scheduler: Scheduler) -> None:
        self.gang = gang
        self.scheduler = scheduler
        self.mask = gang.prologue.variable(gang.mask_type, "call_mask")
        self.returns: dict[Function, Block] = defaultdict(lambda: gang.add_block("return"))
        self.resumptions: dict[Function, list[Block]] = defaultdict(list)

    def depth(self) -> Value:
        return self.gang.builder.load(I32, self.scheduler.depth)

    def frame(self, offset: int) -> Value:
        """An address in the running callee's frame."""
        builder, places = self.gang.builder, self.gang.layout
        start = builder.mul(builder.resize(builder.sub(self.depth(), 1), I64), places.frame_bytes)
        return builder.offset(builder.load(PTR, self.gang.own_part), builder.add(start, places.first_frame + offset))

    def slot(self, number: int) -> Value:
        return self.gang.scratch(self.gang.layout.call_slots + 8 * self.gang.width * number)

    def call(self, call: Instruction, entry: Block, resumption: Block) -> None:
        gang, builder, resumptions = self.gang, self.gang.builder, self.resumptions[call.detail]
        self.scheduler.poll(call.site)  # recursion can run for ever with no loop
        deeper = builder.add(self.depth(), 1)
        self.scheduler.check_depth(deeper, call.site)
        builder.store(deeper, self.scheduler.depth)
        builder.store(constant(I32, len(resumptions)), self.frame(gang.layout.frame_return))
        builder.store(gang.scalar(call.mask), self.mask)
        builder.jump(entry)
        resumptions.append(resumption)

    def close(self) -> None:
        builder = self.gang.builder
        for callee, block in self.returns.items():
            if not self.resumptions[callee]:
                Builder(block).append("unreachable")
                continue
            builder.block = block
            caller = builder.load(I32, self.frame(self.gang.layout.frame_return))
            builder.store(builder.sub(self.depth(), 1), self.scheduler.depth)
            first, *others = self.resumptions[callee]
            builder.switch(caller, first, dict(enumerate(others, 1)))
