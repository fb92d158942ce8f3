"""Plans how lanes with a known pattern of addresses are moved as a few whole vectors."""

from collections.abc import Iterable
from typing import NamedTuple

_MAX_WINDOWS = 8
_MAX_WINDOW_BYTES = 128
_REGISTER_BYTES = 32


class Windows(NamedTuple):
    """Runs of memory of one length. All figures count elements."""

    length: int
    starts: list[int]

    def position(self, element: int) -> int:
        """Where an element is, when the windows are put end to end."""
        number = next(number for number, start in enumerate(self.starts) if start <= element < start + self.length)
        return number * self.length + element - self.starts[number]


def cover(elements: Iterable[int], size: int, exactly: bool) -> Windows | None:
    """The cheapest windows that hold all the elements, and nothing before the first or after the last.

    With `exactly` they hold no others either, as a store needs.
    """
    wanted = sorted(set(elements))
    plans = []
    for length in (1 << power for power in range((_MAX_WINDOW_BYTES // size).bit_length())):
        if length > wanted[-1] - wanted[0] + 1:
            break
        starts: list[int] = []
        for element in wanted:
            if not starts or element >= starts[-1] + length:
                starts.append(min(element, wanted[-1] - length + 1))
        if len(starts) <= _MAX_WINDOWS and not (exactly and len(starts) * length != len(wanted)):
            plans.append(Windows(length, starts))
    return min(plans, key=lambda plan: len(plan.starts) * (1 + plan.length * size / _REGISTER_BYTES), default=None)
