"""What the instruments share in running a dispatch with an observer: see `native/observer.h`."""

import ctypes
from pathlib import Path

from metalloid.backends.cpu.abi import Observer
from metalloid.backends.cpu.image import Image, build_image
from metalloid.backends.cpu.machine import host_machine

OBSERVER_WORDS = ctypes.sizeof(Observer) // 8
"""Those with which each observer's state starts."""

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_images: dict[Path, Image] = {}


def start_observer(source: Path, address: int) -> None:
    """Has the entry of that C file ready the observer at `address` for a dispatch."""
    # Threads may load it at once. All must use the one that is kept, since the others are unmapped.
    image = _images.get(source) or _images.setdefault(source, Image(build_image(source, host_machine())))
    _Entry(image.address)(address)
