"""Estimates a kernel's registers from the values that are live at once, and lists what must stay in memory."""

from collections.abc import Iterator, Sequence

from metalloid.ir.model import Block, Instruction, Value
from metalloid.ir.signature import Place
from metalloid.ir.types import I1, VOID
from metalloid.profile.passes.mark_library import is_hidden
from metalloid.profile.passes.survey import Survey
from metalloid.profile.plan import Footprint

RESERVED_BYTES = 32
"""For the masks of control flow, addresses in flight and gaps between aligned registers. It is calibrated on the
limits that people report from hardware: `tests/profile/test_register_calibration.py` has them."""


def find_footprint(surveys: Sequence[Survey], place: Place) -> Footprint:
    """A caller saves its registers around a call, so the largest function decides."""
    register_bytes, busiest = max(
        (peak for survey in surveys for peak in _Liveness(survey).peaks()), default=(0, place)
    )
    variables = [
        (each.name or "a temporary", each.detail.size, survey.places[each])
        for survey in surveys
        for each in survey.function.instructions()
        if each.op == "alloca" and any(not is_hidden(user) for user in survey.users[each])
    ]
    return Footprint(register_bytes + RESERVED_BYTES, busiest, tuple(sorted(variables, key=lambda each: -each[1])))


class _Liveness:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._holders: dict[Value, frozenset[Value]] = {}
        self.entering: dict[Block, set[Value]] = {block: set() for block in survey.graph.order}
        """What is live on the way into each block, without its phis."""

    def holders(self, value: Value) -> frozenset[Value]:
        """The values whose registers a use of this one reads."""
        if value not in self._holders:
            found = frozenset({value})
            if self.survey.is_uniform(value) or (isinstance(value, Instruction) and value.op == "alloca"):
                found = frozenset()
            elif isinstance(value, Instruction) and value in self.survey.folded and not _narrows(value):
                found = frozenset[Value]().union(*map(self.holders, value.operands))
            self._holders[value] = found
        return self._holders[value]

    def peaks(self) -> Iterator[tuple[int, Place]]:
        order, changed = self.survey.graph.order, True
        peaks: dict[Block, tuple[int, Place]] = {}
        while changed:
            changed = False
            for block in reversed(order):
                live, peaks[block] = self._walk(block)
                changed |= live != self.entering[block]
                self.entering[block] = live
        yield from peaks.values()

    def _walk(self, block: Block) -> tuple[set[Value], tuple[int, Place]]:
        live: set[Value] = set()
        for successor in block.successors:
            live = live.union(self.entering[successor], *(self.holders(phi.incoming(block)) for phi in successor.phis))
        total = sum(map(self._bytes, live))
        peak = total, self.survey.places[block.terminator]
        for instruction in reversed(block.instructions):
            is_held = instruction in self.holders(instruction)
            if instruction in live:
                live.remove(instruction)
                total -= self._bytes(instruction)
            if is_held and instruction.op != "phi":
                fresh = frozenset[Value]().union(*map(self.holders, instruction.operands)) - live
                live |= fresh
                total += sum(map(self._bytes, fresh))
                if total > peak[0]:
                    peak = total, self.survey.places[instruction]
        return live, peak

    def _bytes(self, value: Value) -> int:
        """Registers come in halves. A condition mostly lives in the mask, or is worked out again where it is used."""
        if value.type is I1 or value.type is VOID:
            return 0
        if isinstance(value, Instruction) and is_hidden(value) and all(map(is_hidden, self.survey.users[value])):
            return 0
        return max(value.type.size, 2)


def _narrows(cast: Instruction) -> bool:
    return cast.op in ("trunc", "extractvalue")
