"""Tells the checker of fences and SIMD-group functions, and of the faults that need no analysis."""

from metalloid.check.passes.context import Context
from metalloid.check.probes import Action, Probe
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import TRUE, Block, Function, Instruction, Value, constant
from metalloid.ir.types import I32, I64, VOID
from metalloid.passes.lower_pointers import unpack

_SYNCHRONISING = {
    "mtl.simdgroup_barrier": Action.SIMD_BARRIER,
    "mtl.fence": Action.FENCE,
}
_FAULTS = ("mtl.bad_subscript", "mtl.failed_assertion", "mtl.undefined_behavior")
_SIMD_FUNCTIONS = ("mtl.shuffle", "mtl.ballot", "mtl.combine_float", "mtl.combine_int")
_MATRIX_FUNCTIONS = ("mtl.needs_all_lanes", "mtl.tile_multiply")


def watch_operations(function: Function, context: Context) -> None:
    """Accesses must be flagged already."""
    synchronised: Block | None = None
    """The block, if no access has been observed in it since its last SIMD-group function."""

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        nonlocal synchronised
        op, operands = instruction.op, instruction.operands
        probe = Probe(op.removeprefix("mtl."), instruction.site)
        if "observed" in instruction.flags or op == "mtl.call":
            synchronised = None
        if op in _SYNCHRONISING:
            context.event(builder, _SYNCHRONISING[op], probe, TRUE, *operands)
        elif op in _MATRIX_FUNCTIONS or (
            op in _SIMD_FUNCTIONS and context.watch.races and synchronised is not builder.block
        ):
            is_whole = op in _MATRIX_FUNCTIONS
            action = Action.WHOLE_SIMD_FUNCTION if is_whole else Action.SIMD_FUNCTION
            context.event(builder, action, probe._replace(subject="matrix" if is_whole else "simd"), TRUE)
            builder.append("mtl.simdgroup_barrier", VOID, constant(I32, 0))  # no access may be merged across it
            synchronised = builder.block
        elif op in _FAULTS:
            context.event(builder, Action.REPORT, probe, TRUE, *operands)
        elif op == "mtl.subscript":
            is_beyond = builder.compare("uge", operands[0], instruction.fixed(1) + instruction.fixed(2))
            context.event(builder, Action.REPORT, probe, is_beyond, operands[0], constant(I64, instruction.fixed(1)))
        elif op == "mtl.component" and context.watch.races:
            builder.append("mtl.simdgroup_barrier", VOID, constant(I32, 0))
            context.event(builder, Action.COMPONENT, probe, TRUE, *unpack(builder, operands[0]), operands[1])
        return DROP if op in (*_FAULTS, "mtl.subscript", "mtl.component", "mtl.needs_all_lanes") else KEEP

    rewrite(function, rule)
