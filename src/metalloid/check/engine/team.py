"""Tries a checked dispatch on all cores. `native/team.h` tells why a clean attempt is as good as a run in order."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.pool import thread_count
from metalloid.backends.outcome import Stop
from metalloid.check.engine import state
from metalloid.check.engine.memory_map import Cluster, MemoryMap
from metalloid.check.engine.workspace import Layout, Workspace, shadow_bytes
from metalloid.check.probes import CheckedBinary, Update
from metalloid.dispatch.model import Dispatch
from metalloid.errors import Error
from metalloid.ir.types import align_up

LEAST_THREADS = 2048
"""A smaller grid is mostly done before the other cores have woken."""
_MOST_COPIED_BYTES = 64 << 20
_WRAPPED_BYTES = 1 << 32
"""In so large a buffer, an index that wraps around could land elsewhere than it was claimed."""
_WIDEST_CELL_SHIFT = 2
"""An atomic operation must cover whole cells."""

_libc = ctypes.CDLL(None)
_JUMPS = {"set_jump": ctypes.c_void_p.from_buffer(_libc["_setjmp"])}
_JUMPS["long_jump"] = ctypes.c_void_p.from_buffer(_libc["_longjmp"])
_Finish = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32)


class Ending(NamedTuple):
    """Of an attempt that found nothing."""

    stop: Stop | None
    """It may have run out of time."""
    checker: state.Checker
    """That of the earliest threadgroup which was then running."""


def suits_team(checked: CheckedBinary, dispatch: Dispatch, memory: MemoryMap) -> bool:
    if math.prod(dispatch.grid) < LEAST_THREADS or dispatch.group_count < 2 or thread_count() < 2:
        return False
    # Footprints name one of a cell's readers, and a kernel that waits may be talking to the host.
    if checked.updates is None or memory.needs_footprints or dispatch.program.traits.may_wait:
        return False
    for cluster in memory.racing:
        if cluster.reach >= _WRAPPED_BYTES:
            return False
        if updates := _updates_of(cluster, checked):
            is_marked = any(each.number in memory.marks for each in cluster.members)
            is_mixed = len({(each.operation, each.size) for each in updates}) > 1
            if is_marked or is_mixed or cluster.reach > _MOST_COPIED_BYTES:
                return False
    return True


def attempt_in_team(
    checked: CheckedBinary,
    launcher: Launcher,
    dispatch: Dispatch,
    memory: MemoryMap,
    shadows: Sequence[int],
    workspace: Workspace,
    layout: Layout,
) -> Ending | None:
    """Gives None, with all memory as it was, if the threadgroups must run in order.

    The layout's last regions are those of `memory.racing`.
    """
    own_count = len(layout.regions) - len(memory.racing)
    if shadow_bytes(length for _, length, _ in layout.regions[:own_count]) > state.OWN_SHADOW_BYTES:
        return None
    try:
        members, cells, saved = workspace.team_memory
    except Error:
        return None
    # A store that the compiler did not foresee would be neither claimed nor undone. So it becomes a fault.
    guarded = replace(dispatch, bindings=[each.if_foreseen() for each in dispatch.bindings])
    marks = [(each, each.copy()) for number, each in memory.marks.items() if memory.bound[number].may_be_written]
    shifts, keys = dispatch.load(_known_shifts), [_alignments(cluster) for cluster in memory.racing]
    while True:
        regions = workspace.lay_out(layout)
        all_claims, offset = (state.Claims * len(keys))(), 0
        for cluster, key, region, claims in zip(memory.racing, keys, regions[own_count:], all_claims, strict=True):
            room = align_up(cluster.reach, state.PAGE_CELLS)
            claims.memory, claims.length, claims.saved = cluster.start, cluster.reach, saved + offset
            claims.cells, claims.pages = cells + offset, cells + offset + room
            offset += room + align_up(room // state.PAGE_CELLS, state.PAGE_CELLS)
            region.shift = claims.needed_shift = shifts.get(key, _WIDEST_CELL_SHIFT)
            region.claims = ctypes.addressof(claims)
            if _updates_of(cluster, checked):
                claims.is_saved = True
                ctypes.memmove(claims.saved, claims.memory, claims.length)
        team = state.Team(members, ctypes.addressof(regions), len(regions), len(dispatch.bindings), **_JUMPS)
        workspace.begin(ctypes.addressof(team))
        outcome = guarded.launch(launcher, workspace.address, more=shadows)
        stop = outcome.stop if outcome else None
        has_failed = bool(team.has_given_up or (outcome and not (stop and stop.reason == "timeout")))
        _Finish(team.finish)(workspace.address, has_failed)
        if not has_failed:
            return Ending(stop, state.Checker.from_address(team.earliest_unfinished or workspace.address))
        for now, before in marks:
            now[...] = before
        triples = zip(keys, regions[own_count:], all_claims, strict=True)
        narrower = {key: claims.needed_shift for key, region, claims in triples if claims.needed_shift < region.shift}
        if not narrower:
            return None
        shifts.update(narrower)


def _updates_of(cluster: Cluster, checked: CheckedBinary) -> list[Update]:
    return [update for update in checked.updates or () for each in cluster.members if each.number == update.object]


def _alignments(cluster: Cluster) -> tuple[tuple[int, int], ...]:
    return tuple((each.number, (each.address - cluster.start) % (1 << _WIDEST_CELL_SHIFT)) for each in cluster.members)


def _known_shifts(_: Dispatch) -> dict[tuple[tuple[int, int], ...], int]:
    """How narrow the kernel's earlier dispatches needed their cells."""
    return {}
