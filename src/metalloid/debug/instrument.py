"""The debugger as an instrument, and `metalloid.tracing`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.debug.jobs import CompileTraced
from metalloid.debug.replay import Replay
from metalloid.debug.trace import Trace
from metalloid.dispatch.gathering import Gathering, gathering
from metalloid.dispatch.instrument import Instrument, Observation, Role
from metalloid.dispatch.model import Dispatch
from metalloid.driver.specialisation import Specialisation


@contextmanager
def tracing() -> Iterator[list[Trace]]:
    """Gives a list that gains a trace for each dispatch of this process inside the block.

    Their origins lead on into the earlier dispatches. Each keeps a copy of its buffers.
    """
    traces: list[Trace] = []
    with gathering(TraceInstrument(), partial(_gather, traces)):
        yield traces


def own_block() -> tuple[Gathering, list[Trace]]:
    """For one dispatch."""
    traces: list[Trace] = []
    return Gathering(TraceInstrument(), partial(_gather, traces)), traces


def _gather(traces: list[Trace], observation: Observation) -> None:
    traces.append(Trace(observation.data, traces[-1] if traces else None))


@dataclass(frozen=True)
class TraceInstrument(Instrument):
    process: int = field(default_factory=os.getpid)

    role = Role.STANDS_IN

    @staticmethod
    def typical_job(code: Specialisation, variant: Variant, machine: Machine) -> tuple[Specialisation, CompileTraced]:
        return code, CompileTraced(variant, machine)

    def joined(self, other: "TraceInstrument") -> "TraceInstrument":
        return self if self.process == os.getpid() else other

    def run(self, dispatch: Dispatch) -> Observation:
        """A replay cannot leave its process. Captures can."""
        replay = Replay(dispatch)
        return Observation(replay if self.process == os.getpid() else None, outcome=replay.outcome)
