"""Plans the instructions for accesses that lie at known distances in one object, and the tests that those need."""

from collections.abc import Iterator
from typing import NamedTuple

from metalloid.analysis.alignment import Alignment
from metalloid.analysis.sums import Sums
from metalloid.backends.cuda.abi import LEAST_STATUS_BYTES
from metalloid.backends.cuda.emit.frame import Frame
from metalloid.backends.cuda.emit.objects import Extent, ObjectTable, is_local
from metalloid.backends.cuda.memories import constant_parameters
from metalloid.backends.cuda.variant import HUGE_BYTES, VECTOR_BYTES
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.model import FALSE, TRUE, Constant, Instruction, Value, constant
from metalloid.ir.types import DEVICE, I32, I64, pointer

SAFE = "safe"
"""The flag of an access that was shown to be inside its object, and aligned to its size and `alignment`."""
TENTATIVE = "tentative"
"""The flag of a guard that only sets a Boolean variable, which is its detail, if it fails. See `speculation.py`."""


class OffsetFacts:
    """What is known of a function's offsets."""

    def __init__(self, table: ObjectTable, exact: bool = False) -> None:
        function, sizes = table.frame.function, constant_parameters(table.objects)

        def is_size(value: Instruction) -> bool:
            """The sizes and strides among a kernel's arguments are mostly multiples of 16."""
            object_ = value.object if value.op == ops.LOAD else None
            return value.op == ops.ARGUMENT or (isinstance(object_, Constant) and object_.bits in sizes)

        self.small_objects = not table.frame.variant.huge
        self.sums = Sums(ignore_wraps=self.small_objects and not exact)
        self.exact_sums = Sums(ignore_wraps=False)
        self.sure_alignment = Alignment(function)
        self.likely_alignment = Alignment(function, lambda value: 4 * is_size(value))


class Piece(NamedTuple):
    """What one instruction moves. Distances count from the cluster's start."""

    distance: int
    size: int
    members: list[tuple[int, Instruction]]


class Element(NamedTuple):
    """An offset as `(index + shift) * scale + start`, of which the first sum has 32 bits."""

    index: Value  # type: ignore[assignment]
    scale: int
    start: int
    shift: int = 0


class Cluster:
    def __init__(self, accesses: list[Instruction], extent: Extent, offset_facts: OffsetFacts) -> None:
        """The accesses are from the lowest offset up."""
        self.extent = extent
        self.object, self.offset = accesses[0].object, accesses[0].offset
        self.is_safe = all(SAFE in each.flags for each in accesses)
        self._small_objects = offset_facts.small_objects
        terms, self._start = offset_facts.sums[self.offset]
        self._sure_alignment = offset_facts.sure_alignment.of(terms) if extent.is_aligned else 1

        members = [(offset_facts.sums[each.offset].constant - self._start, each) for each in accesses]
        self.singles = [Piece(distance, each.accessed_type.size, [(distance, each)]) for distance, each in members]
        self.span = max(single.distance + single.size for single in self.singles)
        self.element = self._as_element(self.offset)
        # Thread memory is left in single pieces, which LLVM may yet keep in registers.
        widens = extent.is_aligned and not is_local(self.object)
        self.pieces = [*self._merge(min(offset_facts.likely_alignment.of(terms), VECTOR_BYTES) if widens else 1)]

    def _merge(self, widest: int) -> Iterator[Piece]:
        rest = self.singles
        while rest:
            piece, end = rest[0], rest[0].distance
            for count, single in enumerate(rest, 1):
                if single.distance != end or (self._start + end) % single.size:
                    break
                end += single.size
                size = end - piece.distance
                if size > widest:
                    break
                if size.bit_count() == 1 and (self._start + piece.distance) % size == 0:
                    piece = Piece(piece.distance, size, [each.members[0] for each in rest[:count]])
            yield piece
            rest = rest[len(piece.members) :]

    def is_aligned(self, builder: Builder, offset: Value, pieces: list[Piece]) -> Value:
        tests: list[Value] = []
        tested: list[Piece] = []
        for piece in sorted(pieces, key=lambda each: -each.size):
            is_sure = piece.size <= self._sure_alignment and (self._start + piece.distance) % piece.size == 0
            first = piece.members[0][1]
            is_sure |= SAFE in first.flags and piece.size <= first.alignment
            if piece.size == 1 or is_sure or any((piece.distance - each.distance) % piece.size == 0 for each in tested):
                continue
            tested.append(piece)
            low_bits = builder.add(builder.resize(offset, I32), piece.distance % piece.size)
            if not self.extent.is_aligned:
                low_bits = builder.add(low_bits, builder.cast("ptrtoint", self.extent.base, I32))
            tests.append(builder.compare("eq", builder.and_(low_bits, piece.size - 1), 0))
        return builder.all(tests)

    def is_inside(self, builder: Builder, offset: Value, writes: bool) -> Value:
        limit = self.extent.limit(writes)
        if self.span >= HUGE_BYTES // 2:
            return FALSE
        if element := self._as_element(offset):
            return builder.compare(
                "ult", builder.add(element.index, element.shift), self.element_count(builder, element, writes)
            )
        return builder.compare("ult", offset, builder.binary("llvm.usub.sat", limit, self.span - 1))

    def element_count(self, builder: Builder, element: Element, writes: bool) -> Value:
        """How many indices are inside. The GPU's integers have 32 bits, and this is the same for all threads."""
        room, beyond = builder.resize(self.extent.limit(writes), I32), element.start + self.span - element.scale
        room = builder.binary("llvm.usub.sat", room, beyond) if beyond > 0 else builder.sub(room, beyond)
        return builder.binary("udiv", room, element.scale)

    def start_or_refuge(
        self, builder: Builder, is_safe: Value, writes: bool, frame: Frame, doubt: Value
    ) -> Value | None:
        """Its address if it is safe, or else one that can bear its accesses. None if no such place is known."""
        base, limit, element = self.extent.base, self.extent.limit(writes), self.element
        if self.is_safe:
            return builder.offset(base, self.offset)
        widest = max(piece.size for piece in self.pieces)
        is_regular = self.is_aligned(builder, self.offset, self.pieces) is TRUE
        if element and (isinstance(self.offset, Constant) or element.scale % widest or not is_regular):
            element = None
        refuge = element.start if element else self._start % widest
        if not self.extent.is_aligned or any((refuge + each.distance) % each.size for each in self.pieces):
            return None
        if is_tested_once := isinstance(self.object, Constant) and not isinstance(limit, Constant):
            frame.speculate_only_if(doubt, frame.prologue.compare("uge", limit, refuge + self.span))
        elif base.type is pointer(DEVICE) and refuge + self.span <= LEAST_STATUS_BYTES and not writes:
            has_room = builder.compare("uge", limit, refuge + self.span)
            # A start that is less aligned than was hoped may lie below the refuge, and fit where that does not.
            stays = builder.or_(has_room, is_safe) if refuge and not is_regular else has_room
            base = builder.select(stays, base, frame.status)
        elif not (isinstance(limit, Constant) and refuge + self.span <= limit.bits):
            return None
        if not element:
            return builder.offset(base, builder.select(is_safe, self.offset, refuge))
        last = builder.binary(
            "sub" if is_tested_once else "llvm.usub.sat", self.element_count(builder, element, writes), 1
        )
        index = builder.resize(builder.binary("llvm.umin", builder.add(element.index, element.shift), last), I64)
        return builder.offset(base, builder.add(builder.mul(index, element.scale), refuge))

    def _as_element(self, offset: Value) -> Element | None:
        def split(value: Value, op: str, neutral: int) -> tuple[Value, int]:
            if isinstance(value, Instruction) and value.op == op and isinstance(value.right, Constant):
                return value.left, value.right.signed
            return value, neutral

        if not self._small_objects or self.span >= HUGE_BYTES // 2:
            return None
        if isinstance(offset, Constant):
            return Element(constant(I32, 0), 1, offset.bits) if offset.bits < HUGE_BYTES // 2 else None
        scaled, start = split(offset, "add", 0)
        wide, scale = split(scaled, "mul", 1)
        if not (isinstance(wide, Instruction) and wide.op in ("zext", "sext") and wide.value.type is I32):
            return None
        if not (0 < scale < HUGE_BYTES // 2 and abs(start) < HUGE_BYTES // 2):
            return None
        if not 0 <= start < scale and isinstance(self.extent.readable, Constant):
            return None  # LLVM can more often prove the plain test.
        # A sum that wraps is outside either way, unless it comes down into a buffer of over 2^30 elements.
        if wide.op == "sext" and (scale > 1 or start >= 0):
            return Element(wide.value, scale, start % scale, start // scale)
        return Element(wide.value, scale, start) if start >= 0 else None
