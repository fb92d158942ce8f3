"""Mirrors `backends/cpu/native/pool.c`. Do not edit: `python -m tests.native.bindings` writes it."""

# fmt: off
from ctypes import Structure, c_int64, c_uint32, c_uint64
from enum import IntEnum


class Stop(IntEnum):
    NONE = 0
    TIMEOUT = 1
    DEADLOCK = 2
    STACK_OVERFLOW = 3
    OUT_OF_MEMORY = 4
    RAISED = 5
    FORKED = 6


class FaultRecord(Structure):
    _fields_ = (("site", c_uint32), ("kind", c_uint32), ("object", c_uint64), ("offset", c_int64), ("size", c_uint64),
                ("limit", c_uint64), ("count", c_uint64))


class FaultTable(Structure):
    _fields_ = (("length", c_uint64), ("records", FaultRecord * 64))


class Report(Structure):
    _fields_ = (("stop", c_uint32), ("stop_site", c_uint32), ("faults", FaultTable))
