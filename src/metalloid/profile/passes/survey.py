"""Looks at a function as a GPU's compiler would: what is uniform, repeated, loop-invariant or part of an address.

It decides only where each instruction is charged. The code that runs stays as it is, so it gives the outputs of a
plain run even where buffers overlap.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import NamedTuple

from metalloid.analysis.provenance import ANYWHERE, Provenance, scaled_indices
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loop, Loops, add_preheaders
from metalloid.ir.model import Block, Constant, Function, Global, Instruction, Value
from metalloid.ir.signature import Place, Signature
from metalloid.ir.types import CONSTANT, DEVICE, THREADGROUP, Pointer
from metalloid.profile.passes.mark_library import is_hidden
from metalloid.profile.plan import Space

_POSITIONS = frozenset({ops.LOCAL_ID, ops.GROUP_ID, ops.GROUP_SIZE, ops.THREAD_INDEX, ops.SIMD_LANE})

# A GPU's instructions convert, negate and pick their operands as they read them.
_MODIFIERS = frozenset(
    {"zext", "sext", "trunc", "bitcast", "addrspacecast", "ptrtoint", "ptrtoaddr", "inttoptr", "freeze"}
    | {"fpext", "fneg", "llvm.fabs", "llvm.canonicalize", "llvm.arithmetic.fence", "extractvalue", "insertvalue"}
)
_SPACES = {DEVICE: Space.DEVICE, CONSTANT: Space.CONSTANT, THREADGROUP: Space.THREADGROUP}
_MAX_DEPTH = 24


class Address(NamedTuple):
    base: Hashable
    """Equal for pointers that differ only by a constant."""
    offset: int


class Survey:
    def __init__(self, function: Function, signature: Signature, written: Collection[int]) -> None:
        add_preheaders(function)
        function.blocks = Graph(function.blocks[0]).order
        self.function, self._signature, self._written = function, signature, written
        self.graph = Graph(function.blocks[0])
        self.loops = Loops(self.graph)
        self.provenance = Provenance(function)
        self.users = function.users()
        self.places: dict[Instruction, Place] = {}
        place = signature.place
        for instruction in function.instructions():
            # LLVM forgets the line of an instruction that it moves. That of the one before is close.
            if site := instruction.site:
                place = next((each for each in (site.place, *site.callers) if each.line), place)
            self.places[instruction] = place
        self.uniform: set[Value] = set()
        """The same in the whole dispatch. A GPU computes them once, and keeps them out of the threads' registers."""
        self.blocks = {each: block for block in self.graph.order for each in block.instructions}
        self.homes: dict[Instruction, Block] = {}
        """The block in which each would run, which for a loop-invariant one is not its own."""
        self.twins: dict[Value, Value] = {}
        """For each that repeats an earlier one, that one."""
        self._known: dict[Hashable, list[Instruction]] = defaultdict(list)
        for block in self.graph.order:
            for instruction in block.instructions:
                self._place(instruction, block)
        self.folded: set[Value] = set()
        """Those that are only a part of the instructions that use them."""
        for block in reversed(self.graph.order):
            self.folded.update(each for each in reversed(block.instructions) if self._folds(each))

    def is_uniform(self, value: Value) -> bool:
        return value in self.uniform or isinstance(value, Constant | Global | Function)

    def space(self, pointer: Value) -> Space | None:
        """None if it may be one of several."""
        spaces = {self._origin_space(origin) for origin in self.provenance[pointer]}
        return next(iter(spaces)) if len(spaces) == 1 and None not in spaces else declared_space(pointer)

    def object_name(self, pointer: Value) -> str | None:
        origins = self.provenance[pointer]
        if len(origins) != 1 or ANYWHERE in origins:
            return None
        positions = self.provenance.parameters(pointer)
        return self._signature.parameters[min(positions)].name if positions else next(iter(origins)).name

    def address(self, pointer: Value) -> Address:
        terms: dict[Value, int] = defaultdict(int)
        offset = self._flatten(pointer, 1, terms, 0)
        return Address(frozenset(terms.items()), offset)

    def _flatten(self, value: Value, factor: int, terms: dict[Value, int], depth: int) -> int:
        """Adds `factor` times the value to `terms`, but for its constant part, which it returns."""
        value = self.twins.get(value, value)
        if isinstance(value, Constant):
            return factor * value.signed
        if isinstance(value, Instruction) and depth < _MAX_DEPTH and value.operands:
            first, last = value.operands[0], value.operands[-1]
            if value.op in ("zext", "sext", "addrspacecast"):
                return self._flatten(first, factor, terms, depth + 1)
            if _is_sum(value):
                return sum(self._flatten(each, factor, terms, depth + 4) for each in (first, last))
            if value.op in ("mul", "shl") and isinstance(last, Constant):
                scale = last.signed if value.op == "mul" else 1 << last.bits % 64
                return self._flatten(first, factor * scale, terms, depth + 1)
            if value.op == "getelementptr":
                parts = [(first, 1), *scaled_indices(value)]
                return sum(self._flatten(each, factor * scale, terms, depth + 1) for each, scale in parts)
        terms[value] += factor
        return 0

    def _origin_space(self, origin: Value) -> Space | None:
        if isinstance(origin, Global):
            return Space.THREADGROUP if origin.space == THREADGROUP else Space.CONSTANT
        if not isinstance(origin, Instruction):
            return None
        return Space.THREAD if origin.op == "alloca" else parameter_space(self._signature, origin.number)

    def _is_steady_load(self, load: Instruction) -> bool:
        """Whether it reads what no thread changes."""
        if load.op != "load" or "volatile" in load.flags:
            return False
        pointer = load.pointer
        if (space := self.space(pointer)) is not Space.DEVICE:
            return space is Space.CONSTANT
        return ANYWHERE not in self.provenance[pointer] and all(
            position not in self._written and self._signature.parameters[position].role == "buffer"
            for position in self.provenance.parameters(pointer)
        )

    def _place(self, instruction: Instruction, block: Block) -> None:
        self.homes[instruction] = block
        is_load = self._is_steady_load(instruction)
        if not is_load and not instruction.op.is_pure:
            return
        operands = [self.twins.get(each, each) for each in instruction.operands]
        may_be_uniform = self.space(operands[0]) is Space.CONSTANT if is_load else instruction.op not in _POSITIONS
        if may_be_uniform and all(map(self.is_uniform, operands)):
            self.uniform.add(instruction)
        loop = self.loops.innermost[block]
        while loop and self._can_leave(block, loop, operands):
            self.homes[instruction] = block = self.graph.dominator[loop.header]
            loop = self.loops.innermost[block]
        inputs = (self.address(operands[0]),) if is_load else operands
        earlier = self._known[instruction.op, instruction.type, instruction.detail, is_hidden(instruction), *inputs]
        if twin := next((each for each in earlier if self.graph.dominates(self.homes[each], block)), None):
            self.twins[instruction] = twin
        else:
            earlier.append(instruction)

    def _can_leave(self, block: Block, loop: Loop, operands: list[Value]) -> bool:
        is_invariant = not any(isinstance(each, Instruction) and self.homes[each] in loop.blocks for each in operands)
        return is_invariant and all(self.graph.dominates(block, latch) for latch in loop.latches)

    def _folds(self, instruction: Instruction) -> bool:
        if instruction.op in _MODIFIERS:
            return True
        if instruction.op == "getelementptr":
            # An access takes a base and one index.
            variable = [each for each in instruction.indices if not self.is_uniform(each)]
            base = instruction.pointer
            is_indexed = isinstance(base, Instruction) and base.op == "getelementptr" and not self.is_uniform(base)
            return not variable or (len(variable) == 1 and not is_indexed and not self._is_carried(instruction))
        is_step = _is_sum(instruction) and isinstance(instruction.right, Constant)
        return is_step and self._only_indexes(instruction)

    def _is_carried(self, pointer: Instruction) -> bool:
        return any(user.op == "phi" for user in self.users[pointer])

    def _only_indexes(self, value: Value) -> bool:
        return all(
            user.op == "getelementptr" or (user.op in ("zext", "sext") and self._only_indexes(user))
            for user in self.users[value]
        )


def parameter_space(signature: Signature, position: int) -> Space:
    parameter = signature.parameters[position]
    if parameter.role == "threadgroup":
        return Space.THREADGROUP
    return Space.DEVICE if parameter.role == "indirect" or parameter.address_space == "device" else Space.CONSTANT


def declared_space(pointer: Value) -> Space | None:
    """What its type says, or said before a method made it generic."""
    assert isinstance(pointer.type, Pointer)
    is_derived = isinstance(pointer, Instruction) and pointer.op in ("getelementptr", "addrspacecast")
    if isinstance(pointer, Instruction) and is_derived and pointer.type.space not in _SPACES:
        return declared_space(pointer.operands[0])
    return _SPACES.get(pointer.type.space)


def _is_sum(instruction: Instruction) -> bool:
    return instruction.op == "add" or (instruction.op == "or" and "disjoint" in instruction.flags)
