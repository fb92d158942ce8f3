"""Reads a small table by permuting registers, where the index is too narrow to leave it, as in `levels[q & 15]`.

With AVX-512 that is several times as fast as a gather, and its guard is one scalar test.
"""

from collections.abc import Callable, Sequence

from metalloid.backends.cpu.abi import WORD
from metalloid.backends.cpu.emit.gang import Gang
from metalloid.backends.cpu.passes.group_accesses import Access
from metalloid.ir.model import Constant, Instruction, Value, constant
from metalloid.ir.types import I32, I64, align_up, integer, vector

_REGISTER_BYTES = 64
_LANES = _REGISTER_BYTES // WORD
_MAX_BYTES = 4 * _REGISTER_BYTES
_MAX_DEPTH = 4


def table_bytes(gang: Gang, access: Access, base: Value, index: Value) -> int:
    """How far the load can reach, in whole words, or 0 if it is no lookup in a small table."""
    fits = gang.register_bytes == _REGISTER_BYTES and gang.width >= _LANES and gang.is_uniform(base)
    is_one_element = access.deltas == (0,) and access.size <= WORD and not access.reach
    if not (fits and is_one_element and access.scale > 0 and access.scale % access.size == 0):
        return 0
    most = _most(index)
    if gang.is_uniform(index) or most >> (index.type.bits - access.is_signed):
        return 0
    length = align_up(most * access.scale + access.size, WORD)
    return length if length <= _MAX_BYTES else 0


def look_up(
    gang: Gang,
    access: Access,
    memory: Value,
    limit: Value,
    base: Value,
    index: Value,
    length: int,
    otherwise: Callable[[], Sequence[Value]],
) -> Sequence[Value]:
    """`length` is what `table_bytes` gave."""
    builder = gang.builder

    def permute() -> list[Value]:
        words = length // WORD
        table = builder.load(vector(I32, words), builder.offset(memory, gang.scalar(base)), alignment=1)
        offsets = builder.mul(builder.resize(gang.vector(index), I32), access.scale)
        picks = builder.binary("lshr", offsets, 2)
        found = gang.join([_pick(gang, table, words, part) for part in gang.split(picks, _LANES)])
        if access.scale % WORD:
            found = builder.binary("lshr", found, builder.mul(builder.and_(offsets, WORD - 1), 8))
        return [builder.resize(found, integer(8 * access.size))]

    end = builder.binary("llvm.usub.sat", limit, constant(I64, length - 1))
    return gang.choose(builder.compare("ult", gang.scalar(base), end), permute, otherwise)


def _pick(gang: Gang, table: Value, words: int, picks: Value, first: int = 0) -> Value:
    """One instruction chooses among two registers."""
    builder = gang.builder
    low, high = (
        builder.shuffle(table, [min(word, words - 1) for word in range(start, start + _LANES)])
        for start in (first, first + _LANES)
    )
    found = builder.append("llvm.x86.avx512.vpermi2var.d.512", picks.type, low, picks, high)
    if words <= (rest := first + 2 * _LANES):
        return found
    return builder.select(builder.compare("ult", picks, rest), found, _pick(gang, table, words, picks, rest))


def _most(value: Value, depth: int = 0) -> int:
    """No active lane holds more, as an unsigned number."""
    if isinstance(value, Constant):
        return value.bits
    every = (1 << value.type.bits) - 1
    if not isinstance(value, Instruction) or depth == _MAX_DEPTH:
        return every
    if value.op in ("zext", "trunc", "and", "llvm.umin"):
        return min(every, *(_most(each, depth + 1) for each in value.operands))
    if value.op in ("lshr", "urem") and isinstance(by := value.right, Constant):
        return _most(value.left, depth + 1) >> by.bits if value.op == "lshr" else (by.bits - 1) & every
    return every
