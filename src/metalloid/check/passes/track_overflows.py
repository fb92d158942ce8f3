"""Follows the overflow of an `int` to a branch or an output. `track_wraps` follows it to an address.

Hashes overflow on purpose, so a bitwise operation, a shift or a remainder ends the search. So does memory.
"""

from metalloid.check.passes.context import Additions, Context, candidates
from metalloid.check.passes.taint import highest
from metalloid.check.passes.track_wraps import Magnitudes, overflows
from metalloid.check.probes import WRAP_ORIGINS, Action, Origin, Probe
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import postorder
from metalloid.ir.model import Constant, Function, Instruction, Value, constant
from metalloid.ir.types import I1, I32, Float

_CLEAN = constant(I32, 0)
_ARITHMETIC = ("add", "sub", "mul")
_CARRIERS = {
    *_ARITHMETIC,
    "sdiv",
    "sext",
    "zext",
    "phi",
    "select",
    "icmp",
    "fcmp",
    "llvm.smin",
    "llvm.smax",
    "llvm.abs",
}


def track_overflows(function: Function, context: Context) -> None:
    additions, magnitude, users = Additions(function), Magnitudes(), function.users()

    def may_overflow(each: Instruction) -> bool:
        if each.op not in _ARITHMETIC or each.type is not I32 or not context.written.is_signed(each):
            return False
        is_step = each.op != "mul" and isinstance(each.right, Constant) and abs(each.right.signed) == 1
        is_counter = is_step and isinstance(each.left, Instruction) and each.left.op == "phi"
        return magnitude(each) >= I32.bits and not is_counter

    def carries(user: Instruction) -> bool:
        is_logic = user.type is I1 and user.op in ("and", "or", "xor")
        return (
            user.op in _CARRIERS
            or is_logic
            or (user.op.is_pure and isinstance(user.type, Float) and user.op != "bitcast")
        )

    sources = set(filter(may_overflow, function.instructions()))
    everything: list[Instruction | None] = postorder(
        None, lambda each: sources if each is None else [user for user in users[each] if carries(user)]
    )
    reached = set(everything)
    known: dict[Value, Value] = {}

    def origin(value: Value) -> Value:
        if isinstance(value, Instruction) and value in reached and value not in known:
            known[value] = derive(additions.after(value), value)
        return known.get(value, _CLEAN)

    def derive(builder: Builder, each: Instruction) -> Value:
        if each.op == "phi":
            known[each] = phi = builder.append("phi", I32)
            for block, value in zip(each.targets, each.operands, strict=True):
                phi.add_incoming(block, origin(value))
            return phi
        if each.op == "select":
            chosen = builder.select(each.condition, origin(each.yes), origin(each.no))
            return highest(builder, chosen, origin(each.condition))
        inherited = highest(builder, *map(origin, each.operands))
        if each not in sources:
            return inherited
        own = constant(I32, context.number(Origin(str(each.op), each.site, "int"), WRAP_ORIGINS))
        is_first = builder.and_(overflows(builder, each, signed=True), builder.compare("eq", inherited, 0))
        return builder.select(is_first, own, inherited)

    for sink in list(function.instructions()):
        if sink.op == "br" and sink.operands:
            value, subject = sink.condition, "overflow to branch"
        elif sink.op in (ops.STORE, ops.ATOMIC) and _is_output(sink, context):
            value, subject = sink.value, "overflow to output"
        else:
            continue
        if (number := origin(value)) is not _CLEAN:
            builder = additions.before(sink)
            context.event(
                builder, Action.ORIGIN_SINK, Probe(subject, sink.site), builder.compare("ne", number, 0), number
            )
    additions.apply()


def _is_output(store: Instruction, context: Context) -> bool:
    objects = candidates(store.object)
    return "silent" not in store.flags and (
        "external" in store.flags if objects is None else objects <= {*context.watch.written}
    )
