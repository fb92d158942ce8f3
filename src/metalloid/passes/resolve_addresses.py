"""Finds the object of each pointer that is made from an address.

As an integer, a pointer into a buffer is the host's address of that byte. So is one in memory, if its bits can be seen
there. Nothing is ever translated on the way out, and so data cannot be taken for an address.

Afterwards `inttoptr`, and a pointer that is loaded or stored, stand for the packed form of `lower_pointers`.
"""

from metalloid.analysis.addresses import is_low_bits, shows_pointers
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite, rewriting
from metalloid.ir.model import Constant, Instruction, Module, Value, constant
from metalloid.ir.program import packed_pointer
from metalloid.ir.signature import Signature
from metalloid.ir.types import DEVICE, I32, I64, Pointer, pointer
from metalloid.passes.cse_and_dce import remove_unused

_LOWEST_ADDRESS = 1 << 12


def resolve_addresses(module: Module, signature: Signature) -> None:
    """Aggregates must be split."""
    in_memory_too = shows_pointers(module, signature)
    for function in module.functions:
        if in_memory_too:
            rewrite(function, _move_as_integer)
        if any(each.op == "inttoptr" for each in function.instructions()):
            rewrite(function, _skip_round_trip)
            remove_unused(function)
            _resolve(function, signature)


def _move_as_integer(builder: Builder, access: Instruction) -> Value | None:
    if access.op == "load" and isinstance(access.type, Pointer):
        address = builder.copy(access)
        address.type = I64
        return builder.append("inttoptr", access.type, address)
    if access.op == "store" and isinstance(access.value.type, Pointer):
        access.value = builder.append("ptrtoint", I64, access.value)
    return KEEP


def _skip_round_trip(builder: Builder, cast: Instruction) -> Value | None:
    if cast.op == "ptrtoint" and isinstance(made := cast.value, Instruction) and made.op == "inttoptr":
        return builder.resize(made.value, cast.type)
    return KEEP


@rewriting
def _resolve(builder: Builder, cast: Instruction, signature: Signature) -> Value | None:
    if cast.op != "inttoptr":
        return KEEP
    address = builder.resize(cast.value, I64)
    if source := _source(address):
        return builder.cast("addrspacecast", builder.offset(source.value, builder.sub(address, source)), cast.type)
    if (table := signature.address_map) is None:
        packed = _in_nearest_buffer(builder, signature, address)
    else:
        packed = _look_up(builder, _parameter(builder, table), len(signature.parameters), address)
    found = builder.append("inttoptr", cast.type, packed)
    # Any other number becomes a pointer that leads nowhere, and keeps its bits.
    is_genuine = builder.compare("eq", builder.append("ptrtoint", I64, found), address)
    return builder.select(is_genuine, found, builder.offset(constant(cast.type, 0), address))


def _source(address: Value) -> Instruction | None:
    """The cast that it comes from, if it has only been moved or rounded since. It then keeps that pointer's bounds."""
    while isinstance(address, Instruction) and address.op in ("add", "sub", "or", "and"):
        left, right = address.operands
        if address.op in ("add", "or") and _is_distance(left):
            left, right = right, left
        if not (isinstance(right, Constant) and right.signed < 0 if address.op == "and" else _is_distance(right)):
            return None
        address = left
    return address if isinstance(address, Instruction) and address.op == "ptrtoint" else None


def _is_distance(value: Value) -> bool:
    if isinstance(value, Instruction) and value.op in ("mul", "shl", "add", "sub"):
        left, right = value.operands
        return isinstance(right, Constant) and right.signed < 32 ** (1 + (value.op != "shl")) and _is_distance(left)
    return isinstance(value, Constant) or (
        isinstance(value, Instruction) and (value.op in ("zext", "sext") or is_low_bits(value))
    )


def _parameter(builder: Builder, position: int) -> Value:
    return builder.append(ops.PARAMETER, pointer(DEVICE), constant(I32, position))


def _look_up(builder: Builder, table: Value, objects: int, address: Value) -> Value:
    """A binary search, of as many steps in every lane. `runtime/binding/address_map.py` describes the table."""
    rows = builder.offset(table, 8 * (1 + objects))
    first_step = builder.load(I64, rows)
    before, search, after = builder.block, *map(builder.function.add_block, ("search", "found"))
    builder.jump(search)
    builder.block = search
    row, step = builder.phi([(before, constant(I64, 0))]), builder.phi([(before, first_step)])
    tried = builder.add(row, step)
    best = builder.select(builder.compare("uge", address, builder.load(I64, builder.offset(rows, tried))), tried, row)
    row.add_incoming(search, best)
    step.add_incoming(search, half := builder.binary("lshr", step, 1))
    builder.branch(builder.compare("uge", half, 16), search, after)
    builder.block = after
    return builder.add(address, builder.load(I64, builder.offset(rows, builder.add(best, 8))))


def _in_nearest_buffer(builder: Builder, signature: Signature, address: Value) -> Value:
    """For a kernel that takes no addresses from the host. Of buffers that start alike, it prefers one it may write."""
    packed = address
    least: Value = constant(I64, -1)
    buffers = [(not each.is_const, at) for at, each in enumerate(signature.parameters) if each.role == "buffer"]
    for _, position in sorted(buffers):
        distance = builder.sub(address, builder.append("ptrtoint", I64, _parameter(builder, position)))
        is_nearer = builder.compare("ule", distance, least)
        packed = builder.select(is_nearer, builder.add(distance, packed_pointer(position)), packed)
        least = builder.select(is_nearer, distance, least)
    return builder.select(builder.compare("slt", address, _LOWEST_ADDRESS), address, packed)
