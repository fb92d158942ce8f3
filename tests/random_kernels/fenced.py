"""Buffers beside a page that cannot be touched, so that even a read beyond their end shows."""

import ctypes
import mmap
import weakref

import numpy as np

from tests.random_kernels.layout import rounded_up

_FILLER = 77
_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_libc.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t


class Fenced:
    """One end of `array` touches such a page, at `address` if that is free. At the other is a margin, in which a stray
    write shows."""

    def __init__(self, data: np.ndarray, at_end: bool, address: int) -> None:
        size, page = rounded_up(len(data) + 512, mmap.PAGESIZE), mmap.PAGESIZE
        start = _libc.mmap(address - page - size * at_end, size + 2 * page, 0, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0)
        assert _libc.mprotect(start + page, size, mmap.PROT_READ | mmap.PROT_WRITE) == 0
        memory = (ctypes.c_uint8 * size).from_address(start + page)
        weakref.finalize(memory, _libc.munmap, start, size + 2 * page)
        usable = np.frombuffer(memory, np.uint8)
        usable[:] = _FILLER
        before, after = np.split(usable, [size - len(data) if at_end else len(data)])
        self.array, self._margin = (after, before) if at_end else (before, after)
        self.array[:] = data

    def is_intact(self) -> bool:
        return bool((self._margin == _FILLER).all())
