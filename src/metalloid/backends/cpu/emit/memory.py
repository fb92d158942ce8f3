"""Widens loads and stores, with their guards.

Where the lanes' addresses follow a pattern, a few scalar tests lead to whole vectors. A load then ignores the mask,
since all its lanes are in bounds. Other addresses are gathered. What is left goes to `lanes.c`, which also reports
the faults.

An access that is flagged `observed` is shown to the observer first, and the faults of a `silent` one go unreported.
A `sparse` store may be left out where it would write only zeros.
"""

import struct
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from metalloid.backends.cpu import abi
from metalloid.backends.cpu.emit.gang import Gang
from metalloid.backends.cpu.emit.gathers import Gather, may_gather
from metalloid.backends.cpu.emit.objects import ObjectTable
from metalloid.backends.cpu.emit.windows import Windows, cover
from metalloid.backends.cpu.layout import SCRATCH_DATA, SCRATCH_GANG, SCRATCH_INDICES, SCRATCH_OBJECTS, WORD
from metalloid.backends.cpu.passes.group_accesses import Access
from metalloid.backends.cpu.predict import Predictor
from metalloid.ir.model import FALSE, TRUE, Constant, Instruction, Value, constant
from metalloid.ir.types import I32, I64, PTR, VOID, Struct, Type, integer, vector

_CHUNK = 8
"""Shuffles are planned for this many lanes at a time: LLVM does badly with larger ones."""
_MAX_ROWS = 8

_NO_INDEX, _SIGNED_INDEX, _UNSIGNED_INDEX, _WIDE_INDEX = range(4)
_FLAGS = {"silent": abi.ACCESS_SILENT, "update": abi.ACCESS_UPDATES}


class _Run(NamedTuple):
    """Neighbouring lanes whose addresses follow a pattern."""

    lanes: range
    offset: Value
    """Of the first lane."""
    steps: tuple[int, ...]
    """Each lane's distance from that, in elements."""
    windows: list[Windows]
    """One plan for each chunk. There are none if the lanes all have one address, or follow each other."""


class Transfer:
    """One load or store. `local_address` gives where a local variable starts."""

    def __init__(
        self, gang: Gang, table: ObjectTable, instruction: Instruction, local_address: Callable[[int], Value]
    ) -> None:
        self.gang = gang
        self.builder = gang.builder
        self.table = table
        self.instruction = instruction
        self.local_address = local_address
        self.access: Access = instruction.detail
        self.object, self.base, self.index, *self.values, mask = instruction.operands
        self.mask = gang.scalar(mask)
        self.writes = instruction.op == "mtl.store"
        self.element = integer(8 * self.access.size)
        """All elements move as integers."""
        self.deltas = [delta // self.access.size for delta in self.access.deltas]

    def load(self) -> list[Value]:
        gang, type_ = self.gang, self.instruction.type
        assert isinstance(type_, Struct)
        is_uniform = gang.is_uniform(self.instruction)
        elements = self._emit()
        return [
            self.builder.bitcast(bits, field if is_uniform else gang.lanes_of(field))
            for bits, field in zip(elements, type_.fields, strict=True)
        ]

    def store(self) -> None:
        if "sparse" in self.instruction.flags:
            builder, values = self.builder, [*map(self._bits, self.values)]
            is_set = builder.compare("ne", reduce(builder.or_, values), 0)
            self.gang.only_if(builder.compare("ne", self.gang.mask_of(is_set), 0), self._emit)
        else:
            self._emit()
        if "silent" not in self.instruction.flags:
            self.gang.note_progress()

    def _emit(self) -> Sequence[Value]:
        gang = self.gang
        if isinstance(self.object, Instruction) and self.object.op == "mtl.local":
            if gang.is_uniform(self.base) and gang.is_uniform(self.index):
                return self._thread_memory(self.object.fixed(0))
            size = self.table.objects.locals[self.object.fixed(0)].size
            return self._gather(self.local_address(self.object.fixed(0)), constant(I64, size), is_interleaved=True)
        if not gang.is_uniform(self.object):
            return self._lane_by_lane()
        conditions: list[Value] = []
        runs = self._find_runs(conditions)
        extent = self.table.extent(gang.scalar(self.object))
        if runs is None:
            return self._gather(extent.base, extent.limit(self.writes))
        conditions.append(self._may_skip_guard(runs, extent.limit(self.writes)))
        return gang.choose(self.builder.all(conditions), lambda: self._move(extent.base, runs), self._lane_by_lane)

    def _gather(self, memory: Value, limit: Value, is_interleaved: bool = False) -> Sequence[Value]:
        gang, access = self.gang, self.access
        is_special = {"observed", "volatile"} & {*self.instruction.flags} or (is_interleaved and access.size != WORD)
        if is_special or (not self.writes and gang.is_uniform(self.instruction)) or not may_gather(gang, access):
            return self._lane_by_lane()
        gather = Gather(gang, access, self.base, self.index, self.mask, limit)

        def move() -> list[Value]:
            if is_interleaved:
                gather.interleave()
            return gather.store(memory, [*map(self._bits, self.values)]) if self.writes else gather.load(memory)

        return gang.choose(gather.is_possible(WORD if is_interleaved else 1), move, self._lane_by_lane)

    def _move(self, memory: Value, runs: list[_Run]) -> list[Value]:
        if "observed" in self.instruction.flags:
            self._hand_over_values()
            for run in runs:
                pattern = [step * self.access.size for step in run.steps]
                self.gang.observe(abi.OBSERVER_ACCESS, *self._describe(_NO_INDEX, pattern, run.lanes), run.offset)
        return (self._store_runs if self.writes else self._load_runs)(memory, runs)

    def _find_runs(self, conditions: list[Value]) -> list[_Run] | None:
        """Tries the whole gang, and then each row of the threadgroup in it."""
        width, row = self.gang.width, self.gang.variant.row
        for length in (width, row) if width > row >= max(width // _MAX_ROWS, 2) else (width,):
            runs, conditions[:] = [], []
            for start in range(0, width, length):
                if (run := self._find_run(range(start, start + length), conditions)) is None:
                    break
                runs.append(run)
            else:
                return runs
        return None

    def _find_run(self, lanes: range, conditions: list[Value]) -> _Run | None:
        builder, access = self.builder, self.access
        predictor = Predictor(builder, self.gang.divergence, self.gang.scalar, lanes)
        base, index = predictor.predict(self.base), predictor.predict(self.index)
        if base is None or index is None:
            return None
        still = (0,) * len(lanes)
        distances = [a + access.scale * b for a, b in zip(base.pattern or still, index.pattern or still, strict=True)]
        if any(distance % access.size or abs(distance) >> 31 for distance in distances):
            return None
        steps = tuple(distance // access.size for distance in distances)
        if (windows := self._plan(steps)) is None:
            return None
        conditions += index.conditions
        if index.pattern and self.index.type is not I64:
            conditions.append(predictor.no_wrap(index, access.is_signed))
        scaled = builder.mul(builder.resize(index.first, I64, access.is_signed), access.scale)
        return _Run(lanes, builder.add(base.first, scaled), steps, windows)

    def _plan(self, steps: tuple[int, ...]) -> list[Windows] | None:
        if not any(steps) and (len(steps) == self.gang.width or not self.writes):
            return []
        if steps == tuple(range(len(steps))):
            return []
        if self.writes and len({step + delta for step in steps for delta in self.deltas}) < len(steps) * len(
            self.deltas
        ):
            return None
        plans = []
        for start in range(0, len(steps), _CHUNK):
            elements = (step + delta for step in steps[start : start + _CHUNK] for delta in self.deltas)
            if (plan := cover(elements, self.access.size, exactly=self.writes)) is None:
                return None
            plans.append(plan)
        return plans

    def _may_skip_guard(self, runs: list[_Run], limit: Value) -> Value:
        """Whether every lane, idle or not, is in bounds, and whole vectors will do no harm."""
        builder, gang, size = self.builder, self.gang, self.access.size
        all_active = builder.compare("eq", self.mask, -1)
        one_address = len(runs) == 1 and not any(runs[0].steps)
        can_mask = (size >= WORD or self.table.is_unshared(self.object)) and not any(run.windows for run in runs)
        needs_all = self.writes and not one_address and not can_mask
        shape = gang.divergence[self.base]
        is_trusted = not gang.variant.guards and "private" not in self.instruction.flags
        if (is_trusted and (one_address or needs_all)) or (
            self.access.scale == 0
            and shape.low + min(shape.steps) >= 0
            and shape.high + max(shape.steps) + self.access.span <= self.table.sure_size(self.object, self.writes)
        ):
            return all_active if needs_all else TRUE
        tests = []
        for run in runs:
            lowest, span = min(run.steps) * size, (max(run.steps) - min(run.steps)) * size + self.access.span
            end = builder.binary("llvm.usub.sat", limit, span - 1)
            tests.append(builder.compare("ult", builder.add(run.offset, lowest), end))
        in_bounds = builder.or_(builder.all(tests), all_active if is_trusted else FALSE)
        return builder.and_(in_bounds, all_active if needs_all else TRUE)

    def _read(self, type_: Type, start: Value, distance: int) -> Value:
        load = self.builder.load(type_, self.builder.offset(start, distance * self.access.size), alignment=1)
        load.flags = self._flags()
        return load

    def _write(self, value: Value, start: Value, distance: int) -> None:
        store = self.builder.store(value, self.builder.offset(start, distance * self.access.size), alignment=1)
        store.flags = self._flags()

    def _flags(self) -> tuple[str, ...]:
        return ("volatile",) if "volatile" in self.instruction.flags else ()

    def _load_runs(self, memory: Value, runs: list[_Run]) -> list[Value]:
        gang, builder = self.gang, self.builder
        parts: list[list[Value]] = []
        for run in runs:
            start, count = builder.offset(memory, run.offset), len(run.lanes)
            if not any(run.steps):
                scalars = [self._read(self.element, start, delta) for delta in self.deltas]
                if gang.is_uniform(self.instruction):
                    return scalars
                parts.append([gang.splat(scalar, count) for scalar in scalars])
            elif not run.windows:
                parts.append([self._read(vector(self.element, count), start, delta) for delta in self.deltas])
            else:
                chunks = []
                for number, plan in enumerate(run.windows):
                    loaded = [self._read(vector(self.element, plan.length), start, at) for at in plan.starts]
                    whole = gang.join(_padded(loaded))
                    steps = run.steps[number * _CHUNK : (number + 1) * _CHUNK]
                    chunks.append([builder.shuffle(whole, [plan.position(s + d) for s in steps]) for d in self.deltas])
                parts.append([gang.join(column) for column in zip(*chunks, strict=True)])
        return [gang.join(column) for column in zip(*parts, strict=True)]

    def _store_runs(self, memory: Value, runs: list[_Run]) -> list[Value]:
        gang, builder = self.gang, self.builder
        for run in runs:
            start = builder.offset(memory, run.offset)
            for number, plan in enumerate(run.windows):
                lanes = run.lanes[number * _CHUNK : (number + 1) * _CHUNK]
                steps = run.steps[number * _CHUNK : (number + 1) * _CHUNK]
                whole = gang.join(_padded([builder.shuffle(self._bits(value), lanes) for value in self.values]))
                sources = [step + delta for delta in self.deltas for step in steps]
                for at in plan.starts:
                    self._write(builder.shuffle(whole, [sources.index(at + n) for n in range(plan.length)]), start, at)
            for value, delta in zip(self.values, self.deltas, strict=True) if not run.windows else ():
                if any(run.steps):
                    self._store_row(builder.shuffle(self._bits(value), run.lanes), run.lanes, start, delta)
                elif gang.is_uniform(value):
                    self._write(gang.scalar(value), start, delta)
                else:
                    self._write(gang.lane(value, self._last_lane()), start, delta)
        return []

    def _store_row(self, row: Value, lanes: range, start: Value, delta: int) -> None:
        builder, is_unshared = self.builder, self.table.is_unshared(self.object)

        def store_active_lanes() -> None:
            active = builder.shuffle(builder.bitcast(self.mask, self.gang.lanes_of(integer(1))), lanes)
            if is_unshared:  # only this thread runs the threadgroup, so it may write back what idle lanes found
                self._write(builder.select(active, row, self._read(row.type, start, delta)), start, delta)
            else:
                builder.append("llvm.masked.store", VOID, row, builder.offset(start, delta * self.access.size), active)

        all_active = builder.compare("eq", self.mask, -1) if is_unshared or self.access.size >= WORD else TRUE
        self.gang.either(all_active, lambda: self._write(row, start, delta), store_active_lanes, likely=not is_unshared)

    def _last_lane(self) -> Value:
        idle = self.builder.append("llvm.ctlz", self.mask.type, self.mask, TRUE)
        return self.builder.sub(constant(self.mask.type, self.gang.width - 1), idle)

    def _bits(self, value: Value) -> Value:
        return self.builder.bitcast(self.gang.vector(value), self.gang.lanes_of(self.element))

    def _thread_memory(self, local: int) -> Sequence[Value]:
        """All lanes have one offset, so their words lie side by side."""
        gang, builder, size = self.gang, self.builder, self.access.size
        index = builder.resize(gang.scalar(self.index), I64, self.access.is_signed)
        offset = builder.add(gang.scalar(self.base), builder.mul(index, self.access.scale))
        end = max(self.table.objects.locals[local].size - size + 1, 0)
        is_aligned = builder.compare("eq", builder.and_(offset, min(size, WORD) - 1), 0)

        def move() -> list[Value]:
            words = gang.lanes_of(I32)
            first = builder.offset(self.local_address(local), builder.mul(builder.and_(offset, -WORD), gang.width))
            rows = [builder.offset(first, number * words.size) for number in range(-(-size // WORD))]
            held = [builder.load(words, row) for row in rows]
            shift = gang.splat(
                builder.mul(builder.and_(builder.resize(offset, I32), WORD - size if size < WORD else 0), 8)
            )
            if not self.writes:
                low = builder.resize(builder.binary("lshr", held[0], shift), self.element)
                if size <= WORD:
                    return [low]
                return [builder.or_(low, builder.binary("shl", builder.resize(held[1], I64), 32))]
            for number, row in enumerate(rows):
                word = builder.resize(builder.binary("lshr", self._bits(self.values[0]), 32 * number), I32)
                if size < WORD:
                    others = builder.not_(builder.binary("shl", constant(words, (1 << 8 * size) - 1), shift))
                    word = builder.or_(builder.and_(held[0], others), builder.binary("shl", word, shift))
                builder.store(gang.blend(self.mask, word, held[number]), row)
            return []

        return gang.choose(builder.and_(builder.compare("ult", offset, end), is_aligned), move, self._lane_by_lane)

    def _lane_by_lane(self) -> list[Value]:
        gang, builder, access = self.gang, self.builder, self.access
        index_kind = _NO_INDEX
        if access.scale:
            is_wide = self.index.type.bits > 32
            index_kind = _WIDE_INDEX if is_wide else _SIGNED_INDEX if access.is_signed else _UNSIGNED_INDEX
            indices = builder.resize(gang.vector(self.index), I64 if is_wide else I32, access.is_signed)
            builder.store(indices, gang.scratch(SCRATCH_INDICES))
        if not gang.is_uniform(self.object):
            builder.store(gang.vector(self.object), gang.scratch(SCRATCH_OBJECTS))
        if not isinstance(self.object, Constant):
            builder.store(builder.load(PTR, gang.own_part), gang.scratch(SCRATCH_GANG))
        self._hand_over_values()

        pattern = gang.divergence[self.base].pattern or ()
        arguments = (*self._describe(index_kind, pattern, range(gang.width)), gang.scalar(self.base))
        if "observed" in self.instruction.flags:
            gang.observe(abi.OBSERVER_ACCESS, *arguments)
        gang.call("mtl_store" if self.writes else "mtl_load", VOID, gang.worker, *arguments)
        if self.writes:
            return []
        if not gang.is_uniform(self.instruction):
            return [builder.load(gang.lanes_of(self.element), address) for address in self._data()]
        first = builder.mul(builder.resize(gang.first_lane(self.mask), I64), access.size)
        return [builder.load(self.element, builder.offset(address, first)) for address in self._data()]

    def _data(self) -> list[Value]:
        """Where each element's lanes lie in the scratch area."""
        size = self.access.size * self.gang.width
        return [self.gang.scratch(SCRATCH_DATA + number * size) for number in range(len(self.deltas))]

    def _hand_over_values(self) -> None:
        for value, address in zip(self.values, self._data(), strict=False):
            self.builder.store(self.gang.vector(value), address)

    def _describe(self, index_kind: int, pattern: Sequence[int], lanes: range) -> tuple[Value, Value, Value]:
        """The Access of `lanes.h`, the mask and the object."""
        gang, access, flags = self.gang, self.access, self.instruction.flags
        objects_vary = not gang.is_uniform(self.object)
        gang.observed_accesses += "observed" in flags
        words = [access.size, len(access.deltas), index_kind, access.scale, objects_vary]
        words.append(abi.ACCESS_WRITES * self.writes | sum(_FLAGS.get(flag, 0) for flag in flags))
        words += [gang.observed_accesses, lanes.start, len(lanes)]
        words += ([0] * lanes.start + [*pattern] + [0] * gang.width)[: gang.width]
        for delta, site in zip(access.deltas, access.sites, strict=True):
            words += [delta, gang.site(site).bits]
        return (
            gang.table(struct.pack(f"<{len(words)}i", *words)),
            self.builder.and_(
                self.builder.resize(self.mask, I64),
                (1 << lanes.stop) - (1 << lanes.start) if len(lanes) < gang.width else -1,
            ),
            constant(I32, 0) if objects_vary else gang.scalar(self.object),
        )


def _padded(parts: list[Value]) -> list[Value]:
    """Repeats the last until their number is a power of two."""
    return parts + parts[-1:] * ((1 << (len(parts) - 1).bit_length()) - len(parts))
