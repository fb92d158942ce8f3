"""What an instrument is: the checker, the profiler and coverage are three."""

from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

if TYPE_CHECKING:
    from metalloid.backends.cpu.machine import Machine
    from metalloid.backends.cpu.variant import Variant
    from metalloid.backends.outcome import Outcome
    from metalloid.dispatch.model import Dispatch
    from metalloid.driver.specialisation import Specialisation
    from metalloid.errors import LimitError
    from metalloid.ir.job import Job


class Role(IntEnum):
    """Of the instruments that want a dispatch, the highest runs it on the real buffers, and the others on copies."""

    FOLLOWS = 0
    """It only ever gets copies. If all do, a plain run makes the outputs."""
    STANDS_IN = 1
    """Its run gives the outputs, warnings and errors of a plain one."""
    JUDGES = 2
    """It gives the outputs, and reports faults in its own way. `str` of its data has them in words."""


class Observation(NamedTuple):
    """What an instrument saw of one dispatch. The data and the subject may travel between processes."""

    data: Any
    """None if there is nothing to gather."""
    subject: Any = None
    """What many dispatches have in common. It has a `key`, and travels only once."""
    outcome: "Outcome | None" = None


class Instrument(Protocol):
    """A small value that holds the options of one block. Child processes get a pickle of it."""

    role: ClassVar[Role]

    def run(self, dispatch: "Dispatch") -> Observation:
        """Runs a dispatch, whose grid may be empty."""

    @staticmethod
    def typical_job(
        code: "Specialisation", variant: "Variant", machine: "Machine"
    ) -> "tuple[Specialisation, Job[object]]":
        """What it compiles for typical arguments, and of which code, so that the stages can be shown."""
        raise TypeError("it compiles nothing")

    def joined(self, other: Self) -> Self:
        """One run serves all the blocks of an instrument, so it must see what any of them asks for."""
        return self

    def refuse(self, dispatch: "Dispatch", error: "LimitError") -> Observation:
        """For a dispatch over its target's limits, whose grid is left empty. Unless there is data, the call raises."""
        return Observation(None)
