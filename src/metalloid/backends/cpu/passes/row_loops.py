"""Finds the plain loops in which each thread walks along a row of its own, by a gather or a scatter a step."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from metalloid.analysis.provenance import scaled_indices, space_of
from metalloid.analysis.thread_dependence import Depends, thread_dependence
from metalloid.backends.cpu.predict import is_clamped
from metalloid.ir.cfg import Graph, Loops, split_predecessors
from metalloid.ir.model import Block, Constant, Function, Instruction, Value
from metalloid.ir.types import CONSTANT, GENERIC

_LARGEST_BODY, _SMALL_BODY = 200, 48
_PLAIN = ("phi", "br", "load", "store")


class RowLoop(NamedTuple):
    function: Function
    dominator: Block
    body: Block
    """The loop's only block."""
    steps: Mapping[Value, int | None]
    """By how much each of its values grows in an iteration, where that is a constant."""
    depends: Mapping[Value, Depends]

    @property
    def accesses(self) -> list[Instruction]:
        return [each for each in self.body.instructions if each.op in ("load", "store")]

    @property
    def changing(self) -> list[Instruction]:
        invariants = {*_invariants(self.body)}
        return [each for each in self.body.instructions if each not in invariants]

    @property
    def is_small(self) -> bool:
        return len(self.body.instructions) <= _SMALL_BODY

    @property
    def is_window(self) -> bool:
        """Whether it goes over what lies around the thread's position, so that the lanes stay side by side."""
        starts = (phi.incoming(self.dominator) for phi in self.body.phis if self.steps[phi])
        return any(is_clamped(start) and self.depends[start] in Depends.POSITION for start in starts)

    @property
    def writes(self) -> bool:
        return any(each.op == "store" for each in self.body.instructions)

    def walks_along_row(self, access: Instruction) -> bool:
        is_own = bool(self.depends[access.pointer]) and space_of(access.pointer) != GENERIC
        return is_own and self.steps.get(access.pointer) == access.accessed_type.size

    def hoist_invariants(self) -> Block:
        """Gives the block that they are in. LLVM cannot count iterations while the loop's bound is read inside it."""
        before, invariants = (
            split_predecessors(self.function, [self.dominator], self.body, "preheader"),
            _invariants(self.body),
        )
        self.body.instructions = [each for each in self.body.instructions if each not in invariants]
        before.instructions[-1:-1] = invariants
        return before

    def is_invariant(self, value: Value) -> bool:
        return value not in self.body.instructions or value in _invariants(self.body)


def row_loops(function: Function) -> Iterator[RowLoop]:
    """The function may be changed between them, but not their own blocks."""
    graph = Graph(function.blocks[0])
    bodies = [loop.header for loop in Loops(graph).all if len(loop.blocks) == 1 and _is_plain(loop.header)]
    bodies = [body for body in bodies if len(graph.predecessors[body]) == 2]
    depends = thread_dependence(function) if bodies else {}
    for body in bodies:
        dominator = next(each for each in function.blocks if each is not body and body in each.successors)
        loop = RowLoop(function, dominator, body, _steps(body), depends)
        if any(depends[each.pointer] and loop.steps.get(each.pointer) for each in loop.accesses) and not loop.is_window:
            yield loop


def _is_plain(body: Block) -> bool:
    is_plain = all(
        (each.op.is_pure or each.op in _PLAIN) and "volatile" not in each.flags for each in body.instructions
    )
    return is_plain and len(body.instructions) <= _LARGEST_BODY


def _invariants(body: Block) -> list[Instruction]:
    writes = any(each.op == "store" for each in body.instructions)
    varying, found = set[Value](body.phis), []
    for each in body.instructions[len(body.phis) : -1]:
        may_be_overwritten = writes and each.op == "load" and space_of(each.pointer) != CONSTANT
        if each.op == "store" or may_be_overwritten or not varying.isdisjoint(each.operands):
            varying.add(each)
        else:
            found.append(each)
    return found


def _steps(body: Block) -> dict[Value, int | None]:
    steps: dict[Value, int | None] = {}
    for phi in body.phis:
        following = phi.incoming(body)
        is_advanced = isinstance(following, Instruction) and following.operands[:1] == [phi]
        steps[phi] = None
        if isinstance(following, Instruction) and is_advanced and isinstance(by := following.operands[-1], Constant):
            is_offset = following.op == "getelementptr" and len(following.operands) == 2
            if is_offset or following.op == "add":
                steps[phi] = by.signed * (following.detail.size if is_offset else 1)
    for instruction in body.instructions[len(body.phis) : -1]:
        operands = [steps.get(operand, 0) for operand in instruction.operands]
        known = [step for step in operands if step is not None]
        steps[instruction] = _step(instruction, known) if len(known) == len(operands) else None
    return steps


def _step(instruction: Instruction, operands: list[int]) -> int | None:
    if not any(operands):
        return 0
    if instruction.op in ("add", "zext", "sext", "trunc", "addrspacecast") or "disjoint" in instruction.flags:
        return sum(operands)
    if instruction.op != "getelementptr":
        return None
    return operands[0] + sum(
        by * scale for by, (_, scale) in zip(operands[1:], scaled_indices(instruction), strict=True)
    )
