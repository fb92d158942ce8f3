"""Notices the host's own loads and stores, through whatever pointer, by taking the rights to pages away.

The handler of SIGSEGV is Python. That is safe because the fault is no interruption: it comes from a load or a store of
a buffer's bytes, and the interpreter keeps nothing of its own on such a page.
"""

import ctypes
import mmap
import platform
import signal
import threading
from typing import NamedTuple

from metalloid.api import host
from metalloid.api.host_memory import view_bytes
from metalloid.api.objects import Bytes
from metalloid.dispatch.origin import HostPlace

PAGE = mmap.PAGESIZE
NOTHING, READING, ALL = 0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE

_SA_SIGINFO, _CODE_IN_SIGINFO, _ADDRESS_IN_SIGINFO = 4, 8, 16
_COUNTER_IN_CONTEXT = 440 if platform.machine() == "aarch64" else 168
_MOST_FRAMES = 64
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_libc = ctypes.PyDLL(None)
_libc.mprotect.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


class Touch(NamedTuple):
    address: int
    place: HostPlace | None
    before: tuple[int, Bytes] | None
    """For a store: an address, and what lay from there on."""


class Guard:
    """Sees the first load and the first store in each range. Those then go through."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._ranges: dict[range, int] = {}
        self._touches: list[Touch] = []
        self._own, self._previous = _Action(_Handler(self._on_fault), flags=_SA_SIGINFO), _Action()
        self._rounds, self._stranger = 0, (0, 0)

    def protect(self, start: int, end: int, rights: int) -> None:
        if not self._ranges:
            _libc.sigaction(signal.SIGSEGV, ctypes.byref(self._own), ctypes.byref(replaced := _Action()))
            if bytes(replaced)[:8] != bytes(self._own)[:8]:
                self._previous = replaced
        self._ranges[range(start, end)] = rights
        _libc.mprotect(start, end - start, rights)

    def lift(self) -> list[Touch]:
        """The handler stays, since another thread's fault may be on its way."""
        for pages in self._ranges:
            _libc.mprotect(pages.start, len(pages), ALL)
        touches, self._touches, self._ranges = self._touches, [], {}
        self._rounds += 1
        return touches

    def _on_fault(self, _: int, information: int, context: int) -> None:
        if ctypes.c_int.from_address(information + _CODE_IN_SIGINFO).value <= 0:  # It was sent, and will not recur.
            _libc.sigaction(signal.SIGSEGV, ctypes.byref(self._previous), None)
            signal.pthread_kill(threading.get_ident(), signal.SIGSEGV)
            return
        address = ctypes.c_uint64.from_address(information + _ADDRESS_IN_SIGINFO).value
        with self.lock:
            closed = [each for each, rights in self._ranges.items() if address in each and rights != ALL]
            if not closed:
                # It is tried again. If it recurs with nothing changed, it is a crash of the program's.
                if self._stranger == (address, self._rounds):
                    _libc.sigaction(signal.SIGSEGV, ctypes.byref(self._previous), None)
                self._stranger = address, self._rounds
                return
            pages = min(closed, key=self._ranges.__getitem__)
            rights = self._ranges[pages] = READING if self._ranges[pages] == NOTHING else ALL
            _libc.mprotect(pages.start, len(pages), rights)  # A store to a page that was shut faults once more.
            before = (pages.start, view_bytes(pages.start, len(pages)).copy()) if rights == ALL else None
            self._touches.append(Touch(address, host.current.culprit(_stack(context)), before))
            self._rounds += 1


def _stack(context: int) -> list[int]:
    """Return addresses, from the instruction that faulted outwards."""
    counter = ctypes.c_uint64.from_address(context + _COUNTER_IN_CONTEXT).value
    room = (ctypes.c_uint64 * _MOST_FRAMES)()
    frames = room[: _libc.backtrace(room, _MOST_FRAMES)]
    return [counter + 1, *(frames[frames.index(counter) + 1 :] if counter in frames else ())]
