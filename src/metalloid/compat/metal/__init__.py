"""Stands in for the compute part of PyObjC's `Metal`. The modules `foundation`, `objc` and `libdispatch` go with it."""

from typing import Any, NewType

from metalloid.api import device, enums, leaks
from metalloid.api.counters import DONT_SAMPLE
from metalloid.api.queue import settle
from metalloid.api.signatures import INTERFACES
from metalloid.compat.metal import foundation, proxies, python_host, structs  # noqa: F401
from metalloid.compat.metal.objects import UNSUPPORTED


def MTLCreateSystemDefaultDevice() -> Any:
    return proxies.proxy_of(device.default_device())


def MTLCopyAllDevices() -> foundation.NSArray:
    return foundation.NSArray(map(proxies.proxy_of, device.all_devices()))


def live_buffers() -> leaks.LiveBuffers:
    """The buffers that something still refers to, oldest first, each with the line that made it."""
    settle()
    return leaks.live_buffers()


_names: dict[str, Any] = {name: proxies.CLASSES[name] for name, each in INTERFACES.items() if not each.is_protocol}
_names |= structs.CLASSES | {name: value for name, value in vars(structs).items() if name.startswith("MTL")}
_names |= {f"MTL{enum}": NewType(f"MTL{enum}", int) for enum in enums.VALUES}
_names |= enums.CONSTANTS | enums.STRINGS | {"MTLCounterDontSample": DONT_SAMPLE}
# As in PyObjC, a framework has the names of those below it too.
_names |= {name: getattr(foundation, name) for name in foundation.__all__}
globals().update(_names)
__all__ = ["MTLCopyAllDevices", "MTLCreateSystemDefaultDevice", "live_buffers"]
__all__ += list(_names)


def __getattr__(name: str) -> Any:
    raise AttributeError(f"module 'Metal' has no attribute {name!r}: {UNSUPPORTED}")
