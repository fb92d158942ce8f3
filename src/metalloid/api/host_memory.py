"""The host's memory, which is what a drop-in's GPU has."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Block:
    def __init__(self, address: int, length: int) -> None:
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (length,), "data": (address, False)}


def view_bytes(address: int, length: int) -> NDArray[Any]:
    """It does not keep the memory alive."""
    return np.asarray(_Block(address, length)) if length else np.empty(0, np.uint8)


def memory_size() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def working_set_size() -> int:
    return memory_size() * 3 // 4
