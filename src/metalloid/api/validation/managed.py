"""Managed resources, of which a GPU with memory of its own has a second copy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from metalloid.api.device import default_device
from metalloid.api.objects import Bytes
from metalloid.api.validation.accesses import Access, Storage, differences, host_places, minus, span, union, verdict
from metalloid.api.validation.host_races import HostAccess
from metalloid.check.dispatch import Verdict
from metalloid.check.engine.footprints import Runs
from metalloid.check.finding import Related

_MOST_WRITES = 64


class Copies:
    def __init__(self) -> None:
        self._on_gpu: WeakKeyDictionary[Storage, Bytes] = WeakKeyDictionary()
        self.unsynchronised: list[Access] = []
        """The GPU's writes that the host's copy lacks."""

    def announce(self, storage: Storage, start: int, end: int) -> None:
        """The host's bytes at these addresses have become the GPU's."""
        if storage.is_buffer and storage not in self._on_gpu:
            self._on_gpu[storage] = storage.memory.copy()
        elif storage.is_buffer:
            self._on_gpu[storage][start - storage.start : end - storage.start] = storage.part(start, end)
        self.agree(span(start, end))

    def forget(self, storage: Storage, runs: Runs) -> None:
        """The host writes these texels through Metal, which copies them."""
        self._on_gpu.pop(storage, None)
        self.agree(runs)

    def agree(self, runs: Runs) -> None:
        rests = (replace(each, runs=minus(each.runs, runs)) for each in self.unsynchronised)
        self.unsynchronised = [each for each in rests if len(each.runs.starts)]

    def unannounced(self, storages: Iterable[Storage]) -> dict[Storage, Runs]:
        """Before a pass."""
        known = (each for each in storages if each in self._on_gpu)
        return {each: differences(each.start, each.memory, self._on_gpu[each]) for each in known}

    def follow(self, accesses: list[Access], stale: dict[Storage, Runs]) -> Iterator[Verdict]:
        """Takes those of one command, and removes from `stale` what it has overwritten."""
        for access in (each for each in accesses if each.storage.is_managed):
            storage, runs = access.storage, stale.get(access.storage)
            if runs and access.reads and (part := access.meeting(runs)):
                yield _stale(
                    f"the GPU reads {part.subject}, which is managed, and the host changed it with no didModifyRange",
                    part.places(", which the host changed"),
                    part,
                    "call didModifyRange for all that the host writes, before the commit",
                )
            if access.writes:
                self.unsynchronised = [*self.unsynchronised[-_MOST_WRITES:], access]
                stale[storage] = minus(runs, access.runs) if runs else union(())

    def settle(self, stale: dict[Storage, Runs]) -> None:
        """After a pass, the GPU's copy has all but what is still stale."""
        for storage, runs in stale.items():
            if (old := self._on_gpu.get(storage)) is not None:
                rest = minus(span(storage.start, storage.end), runs)
                for start, end in zip(rest.starts.tolist(), rest.ends.tolist(), strict=True):
                    old[start - storage.start : end - storage.start] = storage.part(start, end)


def stale_read(own: HostAccess, write: Access) -> Verdict:
    return _stale(
        f"the host reads {write.subject}, which is managed, and the GPU wrote it with no synchronizeResource after",
        host_places(own.place, "the host reads it here") + write.places(),
        write,
        "encode synchronizeResource in a blit encoder after the write, and wait for that",
    )


def _stale(message: str, places: list[Related], access: Access, hint: str) -> Verdict:
    device = resource.device if (resource := access.storage.resource()) else default_device()
    is_hidden = device.has_unified_memory
    notes = (f"{device.name} shares the host's memory, but a GPU with its own would give old values",) * is_hidden
    severity = "warning" if is_hidden else "error"
    return verdict("stale-copy", message, places, access.actor, severity=severity, notes=notes, hint=hint)
