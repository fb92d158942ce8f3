"""Cuts a long widened kernel into functions of bounded size, since LLVM's time grows faster than a function does.

Each is a region of the control flow with one entry, so its values still dominate their uses. It returns the number
of the region that comes next, and the kernel becomes a loop that calls them. Values pass between regions through
slots in memory. No loop is cut that fits in a function, and a short kernel is left whole.
"""

from collections import Counter, defaultdict
from collections.abc import Callable

from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops, remove_unreachable_blocks, split
from metalloid.ir.model import Argument, Block, Function, Instruction, Module, Value, constant
from metalloid.ir.types import I1, I32, PTR, Type, Vector, align_up, integer
from metalloid.passes.llvm import FLUSHES_FLOATS

REGION_SIZE = 1500
"""In instructions."""
_REGIONS_IN_LOOP = 3
"""A loop or a kernel that is no longer than so many regions stays in one piece."""
_FINISHED = 0
_CACHE_LINE = 64


def outline_regions(module: Module, find_slots: Callable[[Builder], Value]) -> int:
    """Returns how many bytes of slots it needs. `find_slots` builds their address, which must start a cache line."""
    kernel = module.kernel
    if sum(len(block.instructions) for block in kernel.blocks) <= _REGIONS_IN_LOOP * REGION_SIZE:
        return 0
    remove_unreachable_blocks(kernel)
    for block in list(kernel.blocks):
        _cut_long_block(kernel, block)
    outliner = _Outliner(kernel, _find_regions(Graph(kernel.blocks[0])))
    module.functions += outliner.outline()
    outliner.call_in_turn(find_slots)
    return align_up(outliner.slot_bytes, _CACHE_LINE)


def _cut_long_block(function: Function, block: Block) -> None:
    step = REGION_SIZE // 2
    for index in reversed(range(len(block.phis) + step, len(block.instructions) - step, step)):
        tail = split(function, block, index)
        Builder(block).jump(tail)


def _find_regions(graph: Graph) -> dict[Block, Block]:
    """Gives each block the entry of its region."""
    weights = {block: len(block.instructions) for block in graph.order}
    dominated = dict(weights)
    for block in graph.order[:0:-1]:
        dominated[graph.dominator[block]] += dominated[block]
    whole_loops: dict[Block, Block] = {}
    for loop in Loops(graph).all:
        weight = sum(weights[block] for block in loop.blocks)
        if loop.header not in whole_loops and weight <= _REGIONS_IN_LOOP * REGION_SIZE:
            whole_loops |= dict.fromkeys(loop.blocks, loop.header)
            weights |= dict.fromkeys(loop.blocks, 0) | {loop.header: weight}

    entries: dict[Block, Block] = {}
    filled = Counter[Block]()
    for block in graph.order:
        entry = entries.get(graph.dominator[block], block)
        if whole_loops.get(block, block) is block:
            outside = (each for each in graph.predecessors[block] if whole_loops.get(each) is not block)
            # A cut in a short arm of a branch would need another where the arms meet.
            room = REGION_SIZE if dominated[block] >= REGION_SIZE // 4 else (_REGIONS_IN_LOOP + 1) * REGION_SIZE
            if filled[entry] + weights[block] > room or any(entries.get(each) is not entry for each in outside):
                entry = block
        entries[block] = entry
        filled[entry] += weights[block]
    return entries


def _in_memory(type_: Type) -> Type:
    return integer(type_.count) if isinstance(type_, Vector) and type_.element is I1 else type_


class _Outliner:
    def __init__(self, kernel: Function, entries: dict[Block, Block]) -> None:
        self.kernel = kernel
        self.entries = entries
        self.slots = Argument(PTR, "slots")
        self.slots.is_unaliased = True
        self.slot_bytes = 0
        self.functions: dict[Block, Function] = {}
        for block, entry in entries.items():
            if block is entry:
                self.functions[entry] = Function(f"region.{len(self.functions)}", I32, (*kernel.arguments, self.slots))
                self.functions[entry].attributes += ["noinline", "nounwind", FLUSHES_FLOATS]
                self.functions[entry].add_block("entry")
            self.functions[entry].blocks.append(block)
        self.numbers = {entry: number for number, entry in enumerate(self.functions, _FINISHED + 1)}
        self.incoming = {phi: self.reserve(phi.type) for entry in self.functions for phi in entry.phis}
        """Where a phi at a region's entry finds what another region has for it."""

    def reserve(self, type_: Type) -> int:
        size = _in_memory(type_).size
        start = align_up(self.slot_bytes, min(1 << (size - 1).bit_length(), _CACHE_LINE))
        self.slot_bytes = start + size
        return start

    def load(self, builder: Builder, type_: Type, slot: int) -> Value:
        return builder.bitcast(builder.load(_in_memory(type_), builder.offset(self.slots, slot)), type_)

    def store(self, builder: Builder, value: Value, slot: int) -> None:
        builder.store(builder.bitcast(value, _in_memory(value.type)), builder.offset(self.slots, slot))

    def outline(self) -> list[Function]:
        # All exits come first, because they read the phis that entering changes.
        for entry, function in self.functions.items():
            for block in function.blocks[1:]:
                self.leave(function, block, entry)
        for entry, function in self.functions.items():
            self.enter(function, entry)
        self.pass_values()
        return list(self.functions.values())

    def leave(self, function: Function, block: Block, entry: Block) -> None:
        if block.terminator.op == "ret":
            block.terminator.operands = [constant(I32, _FINISHED)]
        for target in dict.fromkeys(block.successors):
            if self.entries[target] is not entry:
                builder = Builder(function.add_block("exit"))
                for phi in target.phis:
                    self.store(builder, phi.incoming(block), self.incoming[phi])
                builder.append("ret").operands = [constant(I32, self.numbers[target])]
                block.terminator.retarget(target, builder.block)

    def enter(self, function: Function, entry: Block) -> None:
        builder = Builder(function.blocks[0])
        for phi in entry.phis:
            inside = [pair for pair in zip(phi.targets, phi.operands, strict=True) if self.entries[pair[0]] is entry]
            phi.targets, phi.operands = [block for block, _ in inside], [value for _, value in inside]
            phi.add_incoming(builder.block, self.load(builder, phi.type, self.incoming[phi]))
        builder.jump(entry)

    def pass_values(self) -> None:
        """A value is stored where it is made, and loaded where another region uses it. A variable lives in its slot."""
        functions = self.functions.values()
        homes = {each: function for function in functions for each in function.instructions()}
        slots = {each: self.reserve(each.detail) for each in homes if each.op == "alloca"}
        wanted = defaultdict[tuple[Block, Instruction], list[tuple[Instruction, int, Instruction]]](list)
        for function in functions:
            for block in function.blocks:
                for user in block.instructions:
                    for index, value in enumerate(user.operands):
                        if isinstance(value, Instruction) and (homes[value] is not function or value.op == "alloca"):
                            if value not in slots:
                                slots[value] = self.reserve(value.type)
                            place = user.targets[index] if user.op == "phi" else block
                            wanted[place, place.terminator if user.op == "phi" else user].append((user, index, value))

        for block in (block for function in functions for block in function.blocks):
            builder, phis, instructions = Builder(block), block.phis, block.instructions
            block.instructions = list(phis)
            for phi in filter(slots.__contains__, phis):
                self.store(builder, phi, slots[phi])
            fetched: dict[Value, Value] = {}
            for instruction in (each for each in instructions[len(phis) :] if each.op != "alloca"):
                for user, index, value in wanted.get((block, instruction), ()):
                    if value.op == "alloca":
                        fetched[value] = builder.offset(self.slots, slots[value])
                    elif value not in fetched:
                        fetched[value] = self.load(builder, value.type, slots[value])
                    user.operands[index] = fetched[value]
                block.instructions.append(instruction)
                if instruction in slots:
                    self.store(builder, instruction, slots[instruction])

    def call_in_turn(self, find_slots: Callable[[Builder], Value]) -> None:
        self.kernel.blocks = []
        start, choose, finished = map(self.kernel.add_block, ("start", "choose", "finished"))
        arguments = (*self.kernel.arguments, find_slots(Builder(start)))
        Builder(start).jump(choose)
        Builder(finished).append("ret")
        following = Builder(choose).phi([(start, constant(I32, _FINISHED + 1))])
        cases = {number: self.kernel.add_block("call") for number in self.numbers.values()}
        for entry, function in self.functions.items():
            builder = Builder(cases[self.numbers[entry]])
            following.add_incoming(builder.block, builder.append("call", I32, function, *arguments))
            builder.jump(choose)
        Builder(choose).switch(following, finished, cases)
