"""Lets a gang stop at a barrier, a wait or a call, and go on from there later.

Each such operation ends its block, and the next block becomes another way into the function. A value that is needed
after such a point is recomputed if that is cheap, and otherwise saved in the gang's frame.
"""

from metalloid.analysis.uniformity import Uniformity
from metalloid.backends.cpu.predict import MAX_DEPTH, PREDICTABLE
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops, split
from metalloid.ir.model import Block, Function, Instruction, Value
from metalloid.ir.types import VOID, align_up
from metalloid.passes.cse_and_dce import remove_unused

SUSPENDING = frozenset({ops.THREADGROUP_BARRIER, ops.WAIT, ops.ENTER})


def suspend(function: Function, uniformity: Uniformity, start: int) -> int:
    """Saves values from the offset `start` on, and returns where they end."""
    resumptions: dict[Block, Block] = {}
    for block in function.blocks:  # which grows as blocks are split
        for index, instruction in enumerate(block.instructions):
            if instruction.op in SUSPENDING:
                resumptions[block] = split(function, block, index + 1, "resume")
                Builder(block).jump(resumptions[block])
                break
    return _Saver(function, uniformity, resumptions, start).run() if resumptions else start


class _Saver:
    def __init__(self, function: Function, uniformity: Uniformity, resumptions: dict[Block, Block], start: int) -> None:
        self.function = function
        self.uniformity = uniformity
        self.scheduler = Block()
        edges = {block: [] if block in resumptions else block.successors for block in function.blocks}
        edges[self.scheduler] = [function.blocks[0], *resumptions.values()]
        self.graph = Graph(self.scheduler, edges.__getitem__)
        """Control flow as it will be."""
        self.loops = Loops(self.graph)
        self.homes = {each: block for block in self.graph.order for each in block.instructions}
        self.operands = {each: each.operands for each in self.homes}
        """As they were at first."""
        self.revived: dict[Block, dict[Instruction, Instruction]] = {block: {} for block in self.graph.order}
        """What each block gets back at its start."""
        self.slots: dict[Instruction, int] = {}
        self.size = start

    def run(self) -> int:
        for user, block in self.homes.items():
            user.operands = [self.reach(*pair) for pair in zip(user.operands, user.places_of_use(block), strict=True)]
        for block in self.graph.order[1:]:
            phis = block.phis
            rest = [*self.saves(phis), *self.revived[block].values()]
            for instruction in block.instructions[len(phis) :]:
                rest += [instruction, *self.saves([instruction])]
            block.instructions = phis + rest
        remove_unused(self.function)
        return self.size

    def saves(self, values: list[Instruction]) -> list[Instruction]:
        return [Instruction(ops.SAVE, VOID, [each], self.slots[each]) for each in values if each in self.slots]

    def reach(self, value: Value, block: Block) -> Value:
        """The value, or a copy of it that `block` can use."""
        if not isinstance(value, Instruction) or self.graph.dominates(self.homes[value], block):
            return value
        while (loop := self.loops.innermost[block]) and self.graph.dominator[loop.header] is not self.scheduler:
            block = self.graph.dominator[loop.header]
        if value not in self.revived[block]:
            if self.is_recomputed(value):
                copy = value.copy([self.reach(operand, block) for operand in self.operands[value]])
            else:
                copy = Instruction(ops.RESTORE, value.type, detail=self.slot(value))
            self.uniformity.shapes[copy] = self.uniformity[value]
            self.revived[block][value] = copy
        return self.revived[block][value]

    def is_recomputed(self, value: Instruction, depth: int = 0) -> bool:
        """Scalars are restored. An index is recomputed from them, so that its pattern can still be predicted."""
        inputs = [each for each in self.operands[value] if isinstance(each, Instruction)]
        if not inputs:
            return value.op.is_pure
        if value.op not in PREDICTABLE or self.uniformity[value].pattern is not None or depth == MAX_DEPTH:
            return False
        return all(self.is_recomputed(each, depth + 1) for each in inputs if self.uniformity[each].pattern is None)

    def slot(self, value: Instruction) -> int:
        if value not in self.slots:
            size = value.type.size * (self.uniformity.width if self.uniformity[value].pattern is None else 1)
            self.slots[value] = align_up(self.size, min(size, 64))
            self.size = self.slots[value] + size
        return self.slots[value]
