"""Prints what a kernel has logged with `os_log`. `include/functions/logging.h` writes the records.

The first word counts the words that follow. A record is its size, the size of its texts, its type, the
threadgroup's z, y and x; three texts that end in zeros; and three words for each value.
"""

import re
import struct
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import numpy as np
from numpy.typing import NDArray

_CAPACITY = 1 << 20
_HEAD_WORDS = 6
_TYPES = ("debug: ", "info: ", "", "error: ", "fault: ")
_CONVERSION = re.compile(r"%([-+ #0]*)(\d{0,3}|\*)(?:\.(\d{0,3}|\*))?(?:v([234]))?(hh|hl|h|ll|l|z|t|j)?([a-zA-Z%])")
_LENGTH_BITS = {"hh": 8, "h": 16, "hl": 32, None: 32}


listener: ContextVar[Callable[[str, str, int, str], None] | None] = ContextVar("listener", default=None)
"""Takes each message's subsystem, category, type and text, in place of standard error."""


class Log:
    def __init__(self) -> None:
        self.words = np.zeros(_CAPACITY, np.uint32)

    def finish(self) -> None:
        """Prints the messages in order of their threadgroups, so that each run prints the same."""
        records, start = [], 1
        while start < _CAPACITY and (size := int(self.words[start])) >= _HEAD_WORDS:
            records.append(self.words[start : start + size])
            start += size
        records.sort(key=lambda record: record[3:_HEAD_WORDS].tolist())
        lines = [_line(record) for record in records]
        if 1 + int(self.words[0]) > _CAPACITY:
            lines.append(f"os_log: the log of {4 * _CAPACITY >> 20} MiB is full, and further messages were dropped\n")
        sys.stderr.write("".join(lines))


def _line(record: NDArray[np.uint32]) -> str:
    end = _HEAD_WORDS + int(record[1])
    subsystem, category, text, *_ = (record[_HEAD_WORDS:end].tobytes() + bytes(2)).decode(errors="replace").split("\0")
    values = _values(record[end:].tolist())
    message = _CONVERSION.sub(lambda match: _convert(match, values), text).removesuffix("\n")
    if hear := listener.get():
        hear(subsystem, category, int(record[2]) % len(_TYPES), message)
        return ""
    origin = f"[{subsystem}:{category}] " if subsystem or category else ""
    return origin + _TYPES[record[2] % len(_TYPES)] + message + "\n"


def _values(words: list[int]) -> Iterator[int | float]:
    for size, low, high in zip(words[::3], words[1::3], words[2::3], strict=False):
        yield low | high << 32 if size else struct.unpack("=f", struct.pack("=I", low))[0]


def _convert(match: re.Match[str], values: Iterator[int | float]) -> str:
    """As `printf` would, but a value that does not fit its conversion is shown as such."""
    flags, width, precision, count, length, letter = match.groups()
    if letter == "%":
        return "%"
    width, precision = (str(int(next(values, 0)) % 1000) if part == "*" else part for part in (width, precision))
    options = f"%{flags}{width}" + f".{precision}" * (precision is not None)
    parts = [_convert_one(options, length, letter, next(values, None)) for _ in range(int(count or 1))]
    return ",".join(parts)


def _convert_one(options: str, length: str | None, letter: str, value: int | float | None) -> str:
    if value is None:
        return "<missing>"
    if isinstance(value, float) and letter in "aA":
        return re.sub(r"\.?0*p", "p", value.hex())
    if isinstance(value, float) and letter in "eEfFgG":
        return (options + letter) % value
    if isinstance(value, int) and letter in "cdiouxXp":
        bits = 64 if letter == "p" else 8 if letter == "c" else _LENGTH_BITS.get(length, 64)
        value %= 1 << bits
        value -= (letter in "di" and value >> bits - 1) << bits
        return (options + letter) % value if letter != "p" else hex(value)
    return f"<{value if isinstance(value, float) else value - (value >> 63 << 64)} is no %{letter}>"
