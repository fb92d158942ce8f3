"""What the instrumenting passes share: the tables that they fill, and what they know of objects."""

from collections import defaultdict
from functools import cached_property

from metalloid.analysis.provenance import candidates
from metalloid.check.passes.written import Written
from metalloid.check.probes import ACTIONS, Action, Origin, Probe, Watch
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.model import FALSE, Block, Constant, Function, Instruction, Value, constant, is_constant
from metalloid.ir.types import I32, THREADGROUP, VOID, Float, integer
from metalloid.passes.lower_pointers import Objects

_ABSORBING = {"and": 0, "or": -1, "umin": 0, "umax": -1}
_HALTING = (Action.REPORT, Action.TAINT_SINK, Action.ORIGIN_SINK, Action.NEVER_ENDS)
_LOGGED = (Action.BARRIER, Action.BEYOND_BARRIER, Action.SIMD_BARRIER, Action.SIMD_FUNCTION, Action.WHOLE_SIMD_FUNCTION)
_NOT_SCREENED = (Action.NOTE, Action.FENCE, Action.MAY_RELEASE)
"""These only explain a finding, or excuse what would be one."""


class Context:
    def __init__(self, objects: Objects, watch: Watch, marks: list[Origin], written: Written) -> None:
        self.objects = objects
        self.watch = watch
        self.marks = marks
        self.written = written
        self.probes: dict[Probe, int] = {}
        self.origins: dict[int, Origin] = {}
        self._numbers: dict[Origin, int] = {}
        self._used: dict[range, int] = defaultdict(int)
        self.threadgroup = threadgroup_objects(objects)

    def event(self, builder: Builder, action: Action, probe: Probe, condition: Value, *payload: Value) -> None:
        screens = self.watch.screens
        if screens and action in _HALTING:
            self.halt(builder, condition)
        elif condition is not FALSE and not (screens and action in _NOT_SCREENED):
            number = self.probes.setdefault(probe, len(self.probes))
            bits = (as_bits(builder, word) for word in payload)
            event = builder.append(ops.EVENT, VOID, condition, *bits, detail=number * ACTIONS + action)
            event.flags = ("logged",) * (screens and action in _LOGGED)

    def halt(self, builder: Builder, condition: Value) -> None:
        """Ends a screening run, which leaves the dispatch to the full build."""
        if condition is not FALSE:
            builder.append(ops.EVENT, VOID, condition, detail=0).flags = ("halts",)

    def note(self, builder: Builder, origin: int, condition: Value, *payload: Value) -> None:
        self.event(builder, Action.NOTE, Probe("note", None), condition, constant(I32, origin), *payload)

    def number(self, origin: Origin, numbers: range) -> int:
        """The last of the numbers is for all origins that find no room."""
        if origin not in self._numbers:
            is_last = self._used[numbers] == len(numbers) - 1
            number = self._numbers[origin] = numbers[self._used[numbers]]
            self.origins[number] = Origin("unknown", None) if is_last else origin
            self._used[numbers] += not is_last
        return self._numbers[origin]

    def marked(self, marker: Instruction) -> Origin:
        origin = self.marks[marker.mark]
        has_own_site = marker.site and (not origin.site or marker.site.place == origin.site.place)
        return origin._replace(site=marker.site) if has_own_site else origin


def threadgroup_objects(objects: Objects) -> set[int]:
    parameters, variables = enumerate(objects.signature.parameters, 1), enumerate(objects.globals, objects.first_global)
    numbers = {number for number, each in parameters if each.role == "threadgroup"}
    return numbers | {number for number, each in variables if each.space == THREADGROUP}


def as_bits(builder: Builder, value: Value) -> Value:
    return builder.bitcast(value, integer(value.type.bits)) if isinstance(value.type, Float) else value


def replaces_all(atomic: Instruction) -> bool:
    """Whether what it leaves does not depend on what was there."""
    is_absorbing = isinstance(atomic.value, Constant) and atomic.value.signed == _ABSORBING.get(atomic.detail)
    return is_absorbing or atomic.detail in ("store", "xchg")


def changes_nothing(write: Instruction) -> bool:
    """Kernels also read an atomic by adding zero, or by swapping a value for itself."""
    adds_zero = write.detail in ("add", "sub", "or", "xor", "umax") and is_constant(write.value, 0)
    return write.detail == "load" or adds_zero or (write.detail == "cmpxchg" and write.value is write.expected)


def may_alias(first: Instruction, second: Instruction) -> bool:
    """Whether two accesses may be of one object."""
    left, right = candidates(first.object), candidates(second.object)
    return left is None or right is None or bool(left & right)


def inherit_sites(function: Function) -> None:
    """LLVM forgets the line of an instruction that it moves out of a branch. That of the one before is close."""
    site = None
    for instruction in function.instructions():
        site = instruction.site = instruction.site or site


class Additions:
    """Code to go around a function's instructions, which can be built in any order."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._before: dict[Instruction, Builder] = {}
        self._after: dict[Instruction, Builder] = {}

    def before(self, instruction: Instruction) -> Builder:
        return self._before.get(instruction) or self._before.setdefault(instruction, Builder(Block(), instruction.site))

    def after(self, instruction: Instruction) -> Builder:
        """Only phis may follow a phi."""
        return self._after.get(instruction) or self._after.setdefault(instruction, Builder(Block(), instruction.site))

    def past_phis(self, phi: Instruction) -> Builder:
        """Where any code may use it."""
        return self.before(self._past_phis[phi])

    @cached_property
    def _past_phis(self) -> dict[Instruction, Instruction]:
        return {phi: block.instructions[len(block.phis)] for block in self.function.blocks for phi in block.phis}

    def apply(self) -> None:
        for block in self.function.blocks:
            instructions, block.instructions = block.instructions, []
            for instruction in instructions:
                block.instructions += (
                    self._before[instruction].block.instructions if instruction in self._before else ()
                )
                block.instructions.append(instruction)
                block.instructions += self._after[instruction].block.instructions if instruction in self._after else ()
