"""Surveys a simplified kernel: what a dispatch must know of it, and what keeps it from running."""

from metalloid.analysis.addresses import stores_addresses
from metalloid.analysis.chasing import chases_loads
from metalloid.analysis.intervals import Intervals, conflict
from metalloid.analysis.invariants import reread_inputs
from metalloid.analysis.provenance import ANYWHERE, Provenance, writes
from metalloid.analysis.sizes import size_arguments
from metalloid.analysis.thread_dependence import Depends, thread_dependence
from metalloid.analysis.transposing import transposes
from metalloid.analysis.waiting import waiting_loops
from metalloid.errors import LimitError
from metalloid.ir import ops
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.mangling import unmangled
from metalloid.ir.model import Function, Instruction, Module
from metalloid.ir.program import Settings, Site, Traits
from metalloid.ir.signature import MissingConstants, Signature, Translation
from metalloid.ir.types import BFLOAT, CONSTANT, THREADGROUP, Pointer, align_up
from metalloid.ir.unsupported import Unsupported

_SEES_LANES = {ops.SIMD_LANE, ops.SIMDGROUP_BARRIER, ops.ORDER_LANES, ops.YIELD, ops.NEEDS_ALL_LANES}
_MANY_WORDS = 8
_ROLES_OF_THE_GRID = {"buffer", "texture", "sampler", "thread_position_in_grid", "threads_per_grid", "grid_size"}
_OF_THE_THREADGROUP = {ops.THREAD_INDEX, ops.GROUP_SIZE, ops.GROUP_COUNT, ops.THREADGROUP_BARRIER}
_TILE_SUMS, _TILE_LOADS = 16, 8
_SHORT_KERNEL, _SMALL_ARRAYS = 400, 512
"""In instructions, and in bytes."""


def check_complete(module: Module, translation: Translation, settings: Settings) -> None:
    missing = set()
    for instruction in module.instructions():
        if instruction.op == ops.MISSING_CONSTANT:
            missing.add(instruction.number)
        elif instruction.op == ops.NEEDS_ALL_LANES and settings.simd_width != 32:
            line = (site.place.file, site.place.line) if (site := instruction.site) else None
            raise LimitError(
                f"GPUs whose SIMD-groups are {settings.simd_width} wide have no simdgroup_matrix", line=line
            )
        for operand in instruction.operands:
            if isinstance(operand, Function) and not operand.blocks:
                raise Unsupported(f"'{unmangled(operand.name)}' is declared but not defined", instruction.site)
    if missing:
        needed = [each for each in translation.constants if each.index in missing]
        names = ", ".join(f"{each.name} ({each.type}, index {each.index})" for each in needed)
        error = MissingConstants(
            f"{translation.signature.name} needs a value for the function constant{'s' * (len(needed) > 1)} {names}: "
            f"pass constants={{{', '.join(f'{each.name!r}: ...' for each in needed)}}}"
        )
        error.constants = needed
        raise error


def find_traits(module: Module, signature: Signature) -> Traits:
    used = {instruction.op for instruction in module.instructions()}
    static_bytes = 0
    for variable in module.globals:
        if variable.space == THREADGROUP:
            static_bytes = align_up(static_bytes, variable.alignment) + variable.size
    may_wait, has_register_tiles = any(waiting_loops(module)), _has_register_tiles(module.kernel)
    lock_step = may_wait or _sees_lanes(module) or (_shows_order(module) and not has_register_tiles)
    sees_threadgroup = lock_step or static_bytes > 0 or _sees_threadgroup(module, signature)
    return Traits(
        static_threadgroup_bytes=static_bytes,
        written_parameters=frozenset(_written_parameters(module, signature)),
        lock_step=lock_step,
        has_barriers=ops.THREADGROUP_BARRIER in used,
        follows_rows=_follows_rows(module.kernel),
        has_register_tiles=has_register_tiles,
        passes_many_words=any(len(each.arguments) >= _MANY_WORDS for each in module.functions),
        waits_for_loads=_waits_for_loads(module),
        takes_any_threadgroup=not sees_threadgroup and _streams(module, signature),
        transposes=not sees_threadgroup and transposes(module.kernel),
        stores_addresses=stores_addresses(module, signature),
        features=tuple(_features(module).items()),
        may_wait=may_wait,
        size_arguments=size_arguments(module.kernel, signature),
        reread_inputs=reread_inputs(module.kernel, signature),
        used_parameters=frozenset(each.number for each in module.instructions() if each.op == ops.PARAMETER),
    )


def _sees_lanes(module: Module) -> bool:
    return any(
        each.op.crosses_lanes or each.op in _SEES_LANES or "volatile" in each.flags for each in module.instructions()
    )


def _sees_threadgroup(module: Module, signature: Signature) -> bool:
    has_own_role = any(each.role not in _ROLES_OF_THE_GRID for each in signature.parameters)
    return has_own_role or any(each.op in _OF_THE_THREADGROUP for each in module.instructions())


def _streams(module: Module, signature: Signature) -> bool:
    """The loops of a kernel with textures mostly go over a filter's taps."""
    has_textures = any(each.role == "texture" for each in signature.parameters)
    return len(module.functions) == 1 and (has_textures or not Loops(Graph(module.kernel.blocks[0])).all)


def _shows_order(module: Module) -> bool:
    """Whether its results may tell in which order the threads of a threadgroup ran."""
    used = {operand for each in module.instructions() for operand in each.operands}
    atomics = [each for each in module.instructions() if each.op == ops.ATOMIC_AT and each.update != "load"]
    if any(each in used or each.update in ("xchg", "cmpxchg", "fadd") for each in atomics):
        return True
    return any(map(_reuses_threadgroup_memory, module.functions))


def _reuses_threadgroup_memory(function: Function) -> bool:
    """Whether it reads and writes one array with no barrier between, as kernels do that count on lock step."""
    intervals = Intervals(function)
    return any(
        later.space == THREADGROUP and earlier.writes != later.writes and conflict(earlier, later)
        for instruction, before in intervals.touched().items()
        for later in intervals.touches(instruction)
        for earlier in before
    )


def _follows_rows(kernel: Function) -> bool:
    depends, loops = thread_dependence(kernel), Loops(Graph(kernel.blocks[0]))
    blocks = [block for block, loop in loops.innermost.items() if loop] or kernel.blocks
    addresses = [each.pointer for block in blocks for each in block.instructions if each.op in ("load", "store")]
    varying = [depends[address] for address in addresses if depends[address]]
    followers = sum(each & ~Depends.POSITION == Depends.LOADED_FOR_ROW for each in varying)
    return followers > 0 and 4 * followers >= len(varying)


def _has_register_tiles(kernel: Function) -> bool:
    loops = (loop for loop in Loops(Graph(kernel.blocks[0])).all if len(loop.header.phis) >= _TILE_SUMS)
    return any(
        sum(each.op == "load" for block in loop.blocks for each in block.instructions) >= _TILE_LOADS for loop in loops
    )


def _waits_for_loads(module: Module) -> bool:
    instructions = list(module.instructions())
    thread_bytes = sum(each.detail.size for each in instructions if each.op == "alloca")
    if len(instructions) > _SHORT_KERNEL or thread_bytes > _SMALL_ARRAYS:
        return False
    loops = Loops(Graph(module.kernel.blocks[0])).all
    return any(thread_bytes or chases_loads(loop.blocks) for loop in loops)


def _features(module: Module) -> dict[str, Site | None]:
    features: dict[str, Site | None] = {}
    for instruction in module.instructions():
        if feature := _feature(instruction):
            features.setdefault(feature, instruction.site)
    return features


def _feature(instruction: Instruction) -> str | None:
    feature = instruction.op.feature
    feature = feature(instruction) if callable(feature) else feature
    return feature or ("bfloat" if instruction.type is BFLOAT else None)


def _written_parameters(module: Module, signature: Signature) -> set[int]:
    buffers = {number: each for number, each in enumerate(signature.parameters) if each.role == "buffer"}
    written: set[int] = set()
    for function in module.functions:
        provenance = Provenance(function)
        for target in (each.pointer for each in function.instructions() if writes(each)):
            written |= provenance.parameters(target)
            assert isinstance(target.type, Pointer)
            if ANYWHERE in provenance[target] and target.type.space not in (THREADGROUP, CONSTANT):
                written |= {n for n, each in buffers.items() if each.address_space == "device" and not each.is_const}
    return written & buffers.keys()
