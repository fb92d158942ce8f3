"""Finds a back end by the name of a device, or by that of a machine. Only those in use are imported."""

import re
from importlib import import_module

from metalloid.backends.device import Device, DeviceOptions, KernelCode
from metalloid.errors import Error
from metalloid.wording import shown

BACK_ENDS = {
    "cpu": ("metalloid.backends.cpu.device", "Cpu"),
    "cuda": ("metalloid.backends.cuda.device", "Cuda"),
}


def _back_end(name: str) -> type[Device]:
    module, class_name = BACK_ENDS[name]
    kind: type[Device] = getattr(import_module(module), class_name)
    return kind


def open_device(name: object, code: KernelCode, options: DeviceOptions) -> Device:
    kind, colon, index = name.partition(":") if isinstance(name, str) else ("", "", "")
    if kind not in BACK_ENDS or (colon and not (_back_end(kind).is_numbered and re.fullmatch("[0-9]{1,4}", index))):
        choices = ", ".join(map(repr, BACK_ENDS))
        raise Error(f"there is no device {shown(name)}: choose {choices}, or 'cuda:1' for the second NVIDIA GPU")
    return _back_end(kind)(code, options, int(index or 0))


def device_for(machine: str, code: KernelCode, options: DeviceOptions) -> Device:
    """One that can generate code for the machine, which need not be at hand."""
    known: list[str] = []
    for kind in map(_back_end, BACK_ENDS):
        known += kind.machines
        if machine in known:
            return kind(code, options, None)
    raise Error(f"there is no machine {shown(machine)}: choose from {', '.join(known)}")
