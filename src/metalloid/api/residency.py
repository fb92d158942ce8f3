"""Residency sets. All memory is resident here, so a set only keeps its members alive."""

from weakref import WeakSet

from metalloid.api.device import Device, DeviceObject
from metalloid.api.objects import Object
from metalloid.api.resource import Allocation


class ResidencySetDescriptor(Object):
    initial_capacity = 0


class ResidencySet(DeviceObject):
    def __init__(self, device: Device, descriptor: ResidencySetDescriptor) -> None:
        super().__init__(device)
        self.label = descriptor.label
        self.members: dict[Allocation, None] = {}
        all_sets.add(self)

    @property
    def allocation_count(self) -> int:
        return len(self.members)

    @property
    def allocated_size(self) -> int:
        return sum(each.allocated_size for each in self.members)

    def add(self, allocation: Allocation) -> None:
        self.members[allocation] = None

    def remove(self, allocation: Allocation) -> None:
        self.members.pop(allocation, None)


all_sets: WeakSet[ResidencySet] = WeakSet()
