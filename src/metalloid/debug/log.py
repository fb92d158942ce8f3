"""The traced kernel, and the logs that it writes. See `native/log.h`."""

import ctypes
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import host_machine
from metalloid.backends.cpu.observer import start_observer
from metalloid.backends.cpu.variant import Variant
from metalloid.debug import state
from metalloid.debug.jobs import CompileTraced
from metalloid.debug.state import Kind
from metalloid.dispatch.model import Dispatch

NATIVE = Path(__file__).with_name("native")
_WORDS_A_RECORD = 8
_WORD = (1 << 64) - 1
_SEARCHED = 4096


class TracedCode:
    def __init__(self, dispatch: Dispatch, variant: Variant) -> None:
        self.compiled = compiled = dispatch.code.compile(CompileTraced(variant, host_machine()))
        self.launcher, self.probes, self.width = Launcher(compiled.binary), compiled.probes, variant.width
        starts = accumulate((len(each.edges) for each in self.probes), initial=0)
        rows = [
            (each.kind, each.words, each.size, each.replaces, each.nodes.start, len(each.nodes), start, len(each.edges))
            for each, start in zip(self.probes, starts, strict=False)
        ]
        self.table = np.array(rows, state.Probe)
        self.edges = np.array([tuple(edge) for each in self.probes for edge in each.edges], state.Edge)

    def of_kinds(self, *kinds: Kind) -> NDArray[np.bool_]:
        return np.isin(self.table["kind"], kinds)


class Log:
    """What some threadgroups did, or only one SIMD-group of each."""

    def __init__(self, code: TracedCode, dispatch: Dispatch, groups: range, gang: int | None, room: int) -> None:
        """It runs them on the dispatch's memory. `room` counts records, and only what is used takes memory."""
        self.code, self.width = code, code.width
        self.records: NDArray[Any] = np.empty(room, state.Record)
        words = np.empty(room * _WORDS_A_RECORD, np.uint64)
        recorder = state.Recorder(record_room=room, word_room=len(words), only_gang=-1 if gang is None else gang)
        recorder.log = state.Log(code.table.ctypes.data, self.records.ctypes.data, words.ctypes.data, 0, 0, code.width)
        start_observer(NATIVE / "recorder.c", ctypes.addressof(recorder))
        outcome = dispatch.launch(code.launcher, ctypes.addressof(recorder), (groups.start, groups.stop))
        self.records.resize(recorder.log.record_count, refcheck=False)
        words.resize(recorder.log.word_count + 1, refcheck=False)
        self.native, self.deepest = recorder.log, recorder.deepest
        self.is_cut = bool(recorder.is_full or (outcome and outcome.stop and outcome.stop.reason == "timeout"))
        self.native.records, self.native.words = self.records.ctypes.data, words.ctypes.data
        self._words = words.data

    def of_lane(self, gang: int, lane: int, probes: NDArray[np.bool_]) -> NDArray[Any]:
        records = self.records
        has_lane = records["mask"] >> np.uint64(lane) & 1 > 0
        return records.compress(probes[records["probe"]] & (records["gang"] == gang) & has_lane)

    def words(self, count: int, regular: int, start: int, lane: int) -> list[int]:
        """What one lane brought to a record."""
        words, found = self._words, []
        for number in range(count):
            if regular >> number & 1:
                found.append(words[start] + lane * words[start + 1] & _WORD)
                start += 2
            else:
                found.append(words[start + lane])
                start += self.width
        return found

    def words_at(self, at: int, lane: int) -> list[int]:
        number, _, _, regular, _, start = self.records[at].item()
        return self.words(self.code.probes[number].words, regular, start, lane)

    def latest(self, kind: Kind, before: int, gang: int | None = None) -> int:
        """The position of the last such record."""
        for end in range(before + 1, 0, -_SEARCHED):
            some = self.records[(start := max(end - _SEARCHED, 0)) : end]
            fits = (self.code.table["kind"][some["probe"]] == kind) & ((some["gang"] == gang) | (gang is None))
            if fits.any():
                return start + int(fits.nonzero()[0][-1])
        return 0


def lanes_of(mask: int) -> Iterable[int]:
    return (lane for lane in range(mask.bit_length()) if mask >> lane & 1)
