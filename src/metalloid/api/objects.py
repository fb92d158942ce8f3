"""What all of Metal's objects have in common, and the values that their methods take."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metalloid.api.enums import DOMAINS, VALUES
from metalloid.errors import Error

Bytes = NDArray[np.uint8]
Pointer = Callable[[int], Bytes]
"""Gives the first so many bytes at an address of the program's, without a copy."""
Dim3 = tuple[int, int, int]
Range = tuple[int, int]


class Object:
    label: str | None = None
    face: Any = None
    """Where the host language notes what stands for this object."""

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), face=None)
        return twin


class Slots(Object):
    """An array of descriptors, each of which is made when it is first asked for."""

    element: Callable[[], Object]

    def __init__(self) -> None:
        self.elements: defaultdict[int, Object] = defaultdict(type(self).element)

    def put(self, element: Object | None, index: int) -> None:
        self.elements[index] = element.__copy__() if element else type(self).element()


class Failure(Error):
    """What Metal gives a program as an `NSError`. It is made of an enumeration and the name of one of its members."""

    def __init__(self, enum: str, code: str, text: str) -> None:
        super().__init__(text)
        self.domain, self.code, self.text = DOMAINS[enum], VALUES[enum][code], text


def call_soon(block: Callable[..., object], *arguments: object) -> threading.Thread:
    """Metal calls blocks on threads of its own, so a caller may hold a lock that its block takes."""
    thread = threading.Thread(target=block, args=arguments, name="Metal block", daemon=False)
    thread.start()
    return thread
