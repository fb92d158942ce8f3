"""Declares every operation: LLVM's own, and ours, whose names start with `mtl.`."""

from metalloid.ir.model import Function, Instruction
from metalloid.ir.operations import Effect, Level, Operation, Uniform
from metalloid.ir.types import I64, Type

_NATIVE = Level.SOURCE | Level.MACHINE
_EARLY = Level.SOURCE | Level.SCALAR


def _llvm(
    names: str,
    operands: str,
    effect: Effect = Effect.NONE,
    levels: Level = Level.ANY,
    detail: type | None = None,
    prefix: str = "",
) -> frozenset[Operation]:
    return frozenset(Operation(prefix + name, operands, effect, levels, detail=detail) for name in names.split())


# LLVM's instructions.
DIVISIONS = _llvm("udiv sdiv urem srem", "left right")
SHIFTS = _llvm("shl lshr ashr", "left right")
BINARY = DIVISIONS | SHIFTS | _llvm("add sub mul and or xor fadd fsub fmul fdiv frem", "left right")
CASTS = _llvm("trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp bitcast", "value")
CASTS |= _llvm("ptrtoint ptrtoaddr inttoptr addrspacecast", "value", levels=_NATIVE)
_llvm("icmp fcmp", "left right", detail=str)  # the predicate
_llvm("fneg freeze", "value")
_llvm("select", "condition yes no")
_llvm("extractvalue", "aggregate", detail=tuple)  # the indices
_llvm("insertvalue", "aggregate value", detail=tuple)
_llvm("getelementptr", "pointer *indices", levels=_NATIVE, detail=Type)  # what is indexed
_llvm("alloca", "", Effect.PLACED, _NATIVE, detail=Type)
_llvm("load", "pointer", Effect.ACCESS, _NATIVE)
_llvm("store", "value pointer", Effect.ACCESS, _NATIVE)
_llvm("call", "callee *arguments", Effect.ORDERS, _NATIVE)
_llvm("phi", "*values", Effect.PLACED)  # one for each of its targets, which are the predecessors
_llvm("extractelement insertelement shufflevector", "value *arguments", levels=Level.MACHINE)
_llvm("atomicrmw cmpxchg fence", "*arguments", Effect.ORDERS, Level.MACHINE, detail=str)  # the memory order
_llvm("asm", "*arguments", Effect.ORDERS, Level.MACHINE, detail=tuple)  # its text and its constraints
TERMINATORS = _llvm("br", "*condition", Effect.MARKER)  # detail: a hint from below, or the span of its loop
TERMINATORS |= _llvm("switch", "value *cases", Effect.MARKER, _NATIVE)  # targets: the default, and then the cases'
TERMINATORS |= _llvm("ret unreachable", "*values", Effect.MARKER)
MEMORY_INTRINSICS = _llvm(
    "memcpy memmove memset", "pointer source length is_volatile", Effect.ACCESS, _NATIVE, prefix="llvm."
)
ARITHMETIC_INTRINSICS = _llvm(
    "arithmetic.fence fabs copysign canonicalize sqrt fma fmuladd floor ceil trunc round rint nearbyint roundeven "
    "minnum maxnum minimum maximum is.fpclass fptosi.sat fptoui.sat smin smax umin umax abs scmp ucmp "
    "ctpop ctlz cttz bitreverse bswap fshl fshr uadd.sat usub.sat sadd.sat ssub.sat",
    "value *arguments",
    prefix="llvm.",
)
"""Those that work on each lane by itself."""
FLOAT_TO_INTEGER = frozenset({"fptosi", "fptoui", "llvm.fptosi.sat", "llvm.fptoui.sat"})
FLUSHING = {"fadd", "fsub", "fmul", "fdiv", "frem", "fcmp"} | {
    f"llvm.{name}" for name in ("fma", "fmuladd", "sqrt", "floor", "ceil", "trunc", "minnum", "maxnum", "canonicalize")
}
"""Those that take a denormal float for zero, and give none."""

LIKELY = "likely"
"""The detail of a branch that almost always takes its first target."""
UNROLL_AS_ASKED = '!"llvm.loop.unroll.enable"'
"""The detail of a latch in our headers, whose loop has `#pragma unroll`. Unlike the next two, it survives parsing."""
UNROLL_FULLY, UNROLL_BY_FOUR = '!"llvm.loop.unroll.full"', '!"llvm.loop.unroll.count", i32 4'
"""Details of the branch that closes a loop, as LLVM spells them."""

# They exist only within a pass: see `variables.py`.
_llvm("get", "", Effect.PLACED, Level(0))
_llvm("set", "value", Effect.MARKER, Level(0))


# What the headers call. `include/__metalloid_intrinsics.h` describes them.
def _atomic_feature(atomic: Instruction) -> str | None:
    return "atomics_64" if atomic.type is I64 else "float_atomics" if atomic.update.startswith("f") else None


SIMD_LANE = Operation("mtl.simd_lane", levels=Level.SOURCE)
SIMD_WIDTH = Operation("mtl.simd_width", levels=Level.SOURCE)
HAS_FRAGMENTS = Operation("mtl.has_fragments", levels=Level.SOURCE)
HAS_STAGE = Operation("mtl.has_stage", levels=Level.SOURCE)
STAGE = Operation("mtl.stage", "number", levels=Level.SOURCE)
BLOCK_PRODUCT = Operation(
    "mtl.block_product",
    "pointer left left_stride rows right right_stride columns length factor_type *arguments",
    Effect.ORDERS,
    masked=True,
    uniformity=Uniform.ALWAYS,
)
IS_CHECKED = Operation("mtl.is_checked", levels=Level.SOURCE)
MISSING_CONSTANT = Operation("mtl.missing_constant", "number", levels=_EARLY)
SHUFFLE = Operation("mtl.shuffle", "value index", Effect.LANES, uniformity=Uniform.IF_ANY_OPERAND, feature="permute")
BALLOT = Operation("mtl.ballot", "value", Effect.LANES, masked=True, uniformity=Uniform.ALWAYS, feature="permute")
COMBINE = Operation(
    "mtl.combine",
    "value combiner scan in_quads",
    Effect.LANES,
    masked=True,
    uniformity=lambda each: Uniform.ALWAYS if each.scan == "reduce" and not each.in_quads else Uniform.NEVER,
    feature=lambda each: "quad_reduction" if each.in_quads else "simd_reduction",
    intrinsics="combine_float combine_int",
)
TILE_MULTIPLY = Operation(
    "mtl.tile_multiply",
    "left_factor _ right_factor _ addend _ factor_type",  # A lane has two elements of each matrix.
    Effect.LANES,
    uniformity=Uniform.NEVER,
    feature="simdgroup_matrix",
)
NEEDS_ALL_LANES = Operation("mtl.needs_all_lanes", "", Effect.LANES_MARKER, _EARLY, feature="simdgroup_matrix")
THREADGROUP_BARRIER = Operation("mtl.threadgroup_barrier", "memories", Effect.ORDERS)
SIMDGROUP_BARRIER = Operation("mtl.simdgroup_barrier", "memories", Effect.ORDERS)
FENCE = Operation("mtl.fence", "memories order scope", Effect.ORDERS)
ATOMIC_AT = Operation(
    "mtl.atomic_at",
    "pointer update value expected order",
    Effect.ORDERS,
    Level.SOURCE,
    feature=_atomic_feature,
    intrinsics="atomic_8 atomic_32 atomic_64",
)
FAST_EXP2, FAST_LOG2, FAST_RSQRT, FAST_SIN, FAST_COS = (
    Operation(f"mtl.fast_{name}", "value") for name in ("exp2", "log2", "rsqrt", "sin", "cos")
)
"""Functions of the library, where `Settings.native_functions` names them."""

# Faults. The thread goes on after each.
BAD_SUBSCRIPT = Operation("mtl.bad_subscript", "index length", Effect.MARKER, masked=True)
FAILED_ASSERTION = Operation("mtl.failed_assertion", "", Effect.MARKER, masked=True)
BROKEN_RULE = Operation("mtl.broken_rule", "rule culprit", Effect.MARKER, masked=True)
UNDEFINED_BEHAVIOR = Operation("mtl.undefined_behavior", "", Effect.MARKER, masked=True)

# The dispatch. A back end may give a size its Shape as the detail.
PARAMETER = Operation("mtl.parameter", "number", levels=Level.SOURCE)
"""By its position in the signature."""
ARE_APART = Operation("mtl.are_apart", "number other")
"""Whether the buffers at two positions in the signature share no byte."""
LOCAL_ID = Operation("mtl.local_id", "axis", levels=Level.SOURCE)
THREAD_INDEX = Operation("mtl.thread_index", levels=Level.SOURCE)
"""In the threadgroup."""
GROUP_SIZE = Operation("mtl.group_size", "axis")
"""Of this threadgroup, which may be at the grid's edge."""
FULL_GROUP_SIZE = Operation("mtl.full_group_size", "axis")
GROUP_ID = Operation("mtl.group_id", "axis")
GROUP_COUNT = Operation("mtl.group_count", "axis")
GRID_SIZE = Operation("mtl.grid_size", "axis")
GANG_ORIGIN = Operation("mtl.gang_origin", "axis", detail=tuple)
"""The first lane's position in the threadgroup, or for the axis 3 its index there. The detail is its Shape."""
LANES = Operation("mtl.lanes", detail=tuple)
"""The detail has a constant for each lane."""

# Markers that hold LLVM back.
NEVER = Operation("mtl.never", "", Effect.LANES_MARKER)
"""False, but it keeps an edge in the control-flow graph."""
RECONVERGE = Operation("mtl.reconverge", "", Effect.LANES_MARKER, Level.SOURCE)
PIN = Operation("mtl.pin", "pointer", Effect.MARKER, Level.SOURCE)
"""Keeps a variable in memory."""
OPAQUE = Operation("mtl.opaque", "number *arguments", Effect.PLACED, Level(0))
"""Stands for float arithmetic while LLVM inlines."""

# The order of threads.
ORDER_LANES = Operation("mtl.order_lanes", "", Effect.ORDERS)
"""A SIMD-group's accesses before it happen before those that follow."""
YIELD = Operation("mtl.yield", "", Effect.ORDERS)
"""Lets the threadgroup's other SIMD-groups come this far, where they do not run side by side."""

# Memory, once a pointer is an object and an offset. `passes/lower_pointers.py` tells of their flags.
LOAD = Operation("mtl.load", "object offset", Effect.ACCESS, Level.LOWERED, masked=True)
STORE = Operation("mtl.store", "object offset value", Effect.ACCESS, Level.LOWERED, masked=True)
ATOMIC = Operation(
    "mtl.atomic",
    "object offset value expected",
    Effect.ORDERS,
    Level.LOWERED,
    detail=str,  # one of ATOMICS
    masked=True,
    uniformity=Uniform.NEVER,
)
ACCESSES = frozenset({LOAD, STORE, ATOMIC})
TELLING = frozenset({"logged", "announced", "updating"})
"""Flags by which an observer is told of an access, which change nothing else: see `backends/cpu/emit/backlog.py`."""
LOCAL = Operation("mtl.local", "number", levels=Level.LOWERED)
"""The object that is this local variable, in this call."""
HOST_ADDRESS = Operation("mtl.host_address", "number", levels=Level.LOWERED)
"""Where the buffer lies for the host that is this object: two parameters may share one."""
ARGUMENT = Operation("mtl.argument", "object offset", levels=Level.LOWERED)
"""A member of a `constant T&` parameter, which needs no guard."""

# Calls and loops.
CALL = Operation("mtl.call", "*arguments", Effect.ORDERS, detail=Function, masked=True)
POLL = Operation("mtl.poll", "condition", Effect.MARKER, Level.LOWERED)
"""Looks for a timeout or a signal, if the condition holds. The detail counts the loops around its own."""

# Masks: integers with a bit for each lane.
ENTRY_MASK = Operation("mtl.entry_mask", "", Effect.LANES, Level.MASKED)
"""The lanes that enter the function."""
MASK = Operation("mtl.mask", "condition", levels=Level.MASKED, uniformity=Uniform.ALWAYS)
"""The lanes in which it holds, active or not."""
BLEND = Operation("mtl.blend", "condition yes no", levels=Level.MASKED)
"""Like `select`, with a mask for its condition."""

# Instruments. A mark is an index into a table of the instrument's own.
EVENT = Operation("mtl.event", "condition *payload", Effect.LANES_MARKER, masked=True)
"""Tells the observer of the lanes in which the condition holds. The detail is a number for it.

If it has the flag `halts`, the kernel ends there. If it is `logged`, it goes to the observer's backlog.
"""
DERIVED = Operation("mtl.derived", "value mark *arguments", levels=_EARLY)
"""The value, as the result of a function of the library that counts as one operation."""
DECLARE = Operation("mtl.declare", "pointer", Effect.MARKER, Level.SOURCE)
NOTE = Operation("mtl.note", "mark *payload", Effect.MARKER, _EARLY)
"""Shows the debugger a line that is reached, or the values of a variable."""
INSPECT = Operation("mtl.inspect", "value mark", Effect.MARKER, _EARLY)
"""An argument on which a function of the library makes a demand."""
ONLOOKERS = frozenset({DECLARE, NOTE, INSPECT})
"""They decide nothing: they have no size when calls are inlined, and are no use of a product that could be fused."""
UNDEFINED = Operation("mtl.undefined", "mark", levels=_EARLY)
"""The value of a variable that has just been declared."""
POISON = Operation("mtl.poison", "value condition mark *payload", levels=_EARLY)
"""The value, which is undefined where the condition holds."""
CLEAN = Operation("mtl.clean", "value", levels=_EARLY)
"""The value, whatever its taint."""
SUBSCRIPT = Operation("mtl.subscript", "index length may_be_end", Effect.MARKER, _EARLY)
"""Of an array inside something larger."""
MEMBER = Operation("mtl.member", "element_size length bytes_before bytes_after", levels=_EARLY)
"""Zero, which is added to a pointer that a struct's array decays to."""
COMPONENT = Operation("mtl.component", "pointer length", Effect.MARKER, _EARLY)
"""Follows a store to a part of that vector."""
CLEAR = Operation("mtl.clear", "number", Effect.ORDERS, Level.LOWERED)
"""Zeroes a local variable in all lanes."""

# The CPU back end. The pass that makes each tells more.
PUT = Operation("mtl.put", "value", Effect.ORDERS, detail=int)  # the slot
GET = Operation("mtl.get", "", Effect.ORDERS, detail=int, uniformity=Uniform.NEVER)
ENTER = Operation("mtl.enter", "", Effect.ORDERS, detail=Function, masked=True)
"""A call whose arguments have been put, and whose results are still to get."""
CALLS = frozenset({CALL, ENTER})
PROGRESS = Operation("mtl.progress", "", Effect.MARKER, Level.LOWERED)
"""Notes that the gang has got somewhere new."""
WAIT = Operation("mtl.wait", "changed began", Effect.ORDERS, masked=True)
"""Lets the other gangs run. It takes whether the iteration changed a lane's variables, and the lanes that began it."""
_GROUPED = Level.CANONICAL | Level.MASKED
LOAD_GROUP = Operation("mtl.load_group", "object offset index", Effect.ACCESS, _GROUPED, detail=tuple, masked=True)
"""Gives a struct of neighbouring elements. The detail is an Access."""
STORE_GROUP = Operation(
    "mtl.store_group", "object offset index *payload", Effect.ACCESS, _GROUPED, detail=tuple, masked=True
)
START_WALK = Operation("mtl.start_walk", "", Effect.MARKER, _GROUPED, detail=int)
"""Forgets what a load has read ahead. The detail is the number of its Walk."""
SAVE = Operation("mtl.save", "value", Effect.ORDERS, Level.MASKED, detail=int)  # the offset in the gang's frame
RESTORE = Operation("mtl.restore", "", Effect.ORDERS, Level.MASKED, detail=int)
TILE_PUT = Operation("mtl.tile_put", "first second", Effect.ORDERS, Level.MASKED, detail=tuple)  # the slot
TILE_GET = Operation("mtl.tile_get", "", Effect.ORDERS, Level.MASKED, detail=tuple, uniformity=Uniform.NEVER)
TILE_ACCUMULATE = Operation("mtl.tile_accumulate", "", Effect.ORDERS, Level.MASKED, detail=tuple)
"""The detail has the slots of c, a and b, for c += a * b."""
