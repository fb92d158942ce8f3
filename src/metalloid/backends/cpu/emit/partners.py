"""Moves words whose index is the lane's own, xor a number that all lanes share, as in sorting networks and FFTs.

Those are one row of memory in another order, so they need no gather or scatter.
"""

from metalloid.backends.cpu.emit.gang import Gang
from metalloid.ir.model import Instruction, Value
from metalloid.ir.types import I32

_KEEP_ROWS = ("xor", "add", "and", "zext", "sext", "trunc")


def partner_distance(gang: Gang, index: Value, depth: int = 3) -> Value | None:
    """What each lane's number is xor-ed with, if the index looks like such a one. The offsets may still differ."""
    if not isinstance(index, Instruction) or index.op not in _KEEP_ROWS or not depth:
        return None
    varying = [each for each in index.operands if not gang.is_uniform(each)]
    if len(varying) != 1:
        return None
    if index.op == "xor" and gang.uniformity[varying[0]].pattern == tuple(range(gang.width)):
        shared = next(filter(gang.is_uniform, index.operands))
        return gang.builder.and_(gang.builder.resize(gang.scalar(shared), I32), gang.width - 1)
    return partner_distance(gang, varying[0], depth - 1)


def exchange(gang: Gang, lanes: Value, distance: Value) -> Value:
    """Gives each lane what its partner holds."""
    builder = gang.builder
    for bit in (1 << power for power in range(gang.width.bit_length() - 1)):
        swapped = builder.shuffle(lanes, [lane ^ bit for lane in range(gang.width)])
        lanes = builder.select(builder.compare("ne", builder.and_(distance, bit), 0), swapped, lanes)
    return lanes
