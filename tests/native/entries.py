"""Entry points written in C, which stand in for generated code."""

from functools import cache

import numpy as np

from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.image import compile_c, link
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import host_machine
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.program import Site
from metalloid.ir.signature import Place

SITES = tuple(Site(Place("entry.c", line, 1)) for line in range(200))

_TEMPLATE = """
#include "abi.h"
#define BUFFER(Type, i) ((Type *)worker->dispatch->parameters[i].base)
#define POLL(site) if (worker->attention && (worker->attend(worker, site), worker->stopped)) return
#define WAIT(site, stalled) if (worker->wait(worker, site, stalled), worker->stopped) return
[[gnu::section(".text.entry")]] void mtl_entry(Worker *worker, u64 first, u64 end) {
    for (u64 group = first; group < end; group++) { %s }
}
"""


@cache
def image(body, machine=None):
    machine = machine or host_machine()
    return link(compile_c((_TEMPLATE % body).encode(), machine), machine)


def launcher(body, arena_bytes=64, machine=None):
    """Runs `body` once for each threadgroup."""
    variant = Variant(16, 16, (16, 1, 1), whole_rows=True, packed=True)
    return Launcher(Binary(image(body, machine), variant, arena_bytes, 0, False, SITES, ("null", "first", "second")))


def run(launch, groups, *arrays, timeout=None):
    objects = [word for array in arrays for word in (array.ctypes.data, array.nbytes, array.nbytes)]
    return launch((groups, 1, 1), (1, 1, 1), objects, [], timeout)


def visits(groups):
    """How often a fresh dispatch runs each of its threadgroups."""
    counts = np.zeros(groups, np.uint32)
    assert run(launcher("BUFFER(_Atomic u32, 0)[group]++;"), groups, counts) is None
    return counts
