"""The ways of bad values, from the operation that made each to the places where it came to matter."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from metalloid.check.engine.state import UNKNOWN_GROUP, Record
from metalloid.check.explain.trace_context import TraceContext, line_of
from metalloid.check.explain.words import first_of_each, grouped
from metalloid.check.finding import Finding, Remark, Severity
from metalloid.check.probes import NON_FINITE_TAGS, SUSPECT_TAGS, Origin, Probe
from metalloid.ir.program import Site

_MOST_SINKS = 2
_UNKNOWN = Origin("unknown", None)


@dataclass(frozen=True)
class Flow:
    context: TraceContext
    origin: Origin
    is_non_finite: bool
    """Or else undefined."""
    sinks: list[tuple[Probe, Record]]

    @property
    def payload(self) -> list[int]:
        """What the origin noted, if it noted anything."""
        record = self.sinks[0][1]
        return [] if record.other_group == UNKNOWN_GROUP else list(record.origin_payload)

    @property
    def tag(self) -> int:
        return int(self.sinks[0][1].other)

    @property
    def source(self) -> Origin | None:
        """Of the NaN or the infinity that a suspect value was made from."""
        tag = self.payload[0] & 0xFF if self.payload and self.tag in SUSPECT_TAGS else 0
        return self.context.checked.origins.get(tag) if tag in NON_FINITE_TAGS else None

    @property
    def maker(self) -> str:
        record = self.sinks[0][1]
        return self.context.thread(record.other_group, record.other_thread) if self.payload else "a thread"

    def finding(
        self,
        kind: str,
        message: str,
        *,
        label: str,
        hint: str = "",
        site: Site | None = None,
        severity: Severity = "error",
        others: Iterable[Remark] = (),
    ) -> Finding:
        """It stands at the origin, unless `site` is given, and shows the first sinks."""
        site = site or self.origin.site or self.sinks[0][0].site
        sinks = first_of_each(self.sinks, lambda pair: line_of(pair[0].site))[:_MOST_SINKS]
        remarks = [*others, *((probe.site, self._arrival(probe, record)) for probe, record in sinks)]
        return self.context.finding(
            kind,
            site,
            message,
            severity=severity,
            count=max(record.count for _, record in self.sinks),
            label=label,
            others=[remark for remark in remarks if remark[0] != site],
            notes=[text for place, text in remarks if place == site],
            hint=hint,
        )

    def _arrival(self, probe: Probe, record: Record) -> str:
        thread = self.context.culprit(record)
        if probe.subject == "output":
            return (
                f"{thread} writes the result to {self.context.memory_object(record.payload[0]).part(record.payload[1])}"
            )
        return f"in {thread}, the result decides {'a branch' if probe.subject == 'branch' else 'an address'}"


def as_float(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits % 2**32))[0])


def spelled(number: float) -> str:
    return f"{number:g}".replace("nan", "NaN").replace("inf", "infinity")


def flows(context: TraceContext) -> list[Flow]:
    def origin(record: Record) -> Origin:
        return context.checked.origins.get(record.other, _UNKNOWN)

    def cause(sink: tuple[Probe, Record]) -> tuple[bool, object]:
        made = origin(sink[1])
        return sink[1].other in NON_FINITE_TAGS, (made.cause, made.name, line_of(made.site or sink[0].site))

    causes = grouped(context.probed("branch", "address", "output"), cause)
    return [Flow(context, origin(sinks[0][1]), is_non_finite, sinks) for (is_non_finite, _), sinks in causes.items()]
