"""Mirrors the C declarations of `native/`, for the code that fills or reads their structs."""

from enum import IntEnum
from functools import cache
from struct import Struct

# abi.h: sizes and offsets in bytes.
OBJECT_BYTES = 24
OBJECT_BASE, OBJECT_READABLE, OBJECT_WRITABLE = 0, 8, 16
DISPATCH_GRID, DISPATCH_THREADGROUP, DISPATCH_GROUPS, DISPATCH_MAX_DEPTH, DISPATCH_PARAMETERS = 0, 12, 24, 36, 40
WORKER_ATTENTION, WORKER_STOPPED, WORKER_ARENA, WORKER_DISPATCH = 0, 4, 8, 16
WORKER_ATTEND, WORKER_WAIT, WORKER_OVERFLOW, WORKER_FAULT, WORKER_OBSERVER = 24, 32, 40, 48, 56

# lanes.h
ACCESS_WRITES, ACCESS_SILENT, ACCESS_UPDATES = 1, 2, 4

# observer.h
OBSERVER_GANG, OBSERVER_BEGIN_GROUP, OBSERVER_PASS_BARRIER = 0, 8, 16
OBSERVER_EVENT, OBSERVER_ACCESS, OBSERVER_ATOMIC = 24, 32, 40
READS_ATOMICALLY, WRITES_ATOMICALLY, ACQUIRES, RELEASES, ACCUMULATES = 1, 2, 4, 8, 16

# system.h
LIBC_FUNCTIONS = (
    *("mmap", "mprotect", "munmap", "pthread_create", "pthread_self"),
    *("pthread_mutex_init", "pthread_mutex_lock", "pthread_mutex_unlock"),
    *("pthread_cond_init", "pthread_cond_wait", "pthread_cond_signal", "pthread_cond_broadcast"),
    *("sched_yield", "usleep", "clock_gettime", "getpid"),
)
PYTHON_FUNCTIONS = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals", "PyBytes_FromStringAndSize")
SYSTEM = Struct(f"={len(LIBC_FUNCTIONS) + len(PYTHON_FUNCTIONS)}Q Q 3i 4x")

# job.h
NO_DEADLINE = 2**64 - 1
ALL_GROUPS = (0, 2**64 - 1)
SHAPE = Struct("=Q 10I")
"""The end of a Request and the start of its Dispatch, which depend only on the geometry."""


class StopCode(IntEnum):
    NONE = 0
    TIMEOUT = 1
    DEADLOCK = 2
    STACK_OVERFLOW = 3
    OUT_OF_MEMORY = 4
    RAISED = 5
    FORKED = 6


@cache
def request_layout(object_words: int) -> Struct:
    """A Request, and the Dispatch that follows it."""
    return Struct(f"=5Q {SHAPE.size}s {object_words}Q")


# pool.c and fault_table.h
REPORT_HEAD = Struct("=2I 8x")
FAULT_RECORD = Struct("=2I Q q 3Q")
