"""What the checker and the profiler share in running a dispatch with an observer: see `native/observer.h`."""

import ctypes
from functools import cache
from pathlib import Path
from typing import NamedTuple

from metalloid.backends.cpu.image import Image, build_image
from metalloid.backends.cpu.machine import host_machine
from metalloid.backends.cpu.variant import Dim3


class Launch(NamedTuple):
    """The first arguments of a Launcher."""

    grid: Dim3
    threadgroup: Dim3
    objects: list[int]
    threadgroup_lengths: list[int]
    timeout: float | None

    @property
    def groups(self) -> Dim3:
        x, y, z = (-(-threads // size) for threads, size in zip(self.grid, self.threadgroup, strict=True))
        return x, y, z


def start_observer(source: Path, address: int) -> None:
    """Has the entry of that C file ready the observer at `address` for a dispatch."""
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_image(source).address)(address)


@cache
def _image(source: Path) -> Image:
    return Image(build_image(source, host_machine()))
